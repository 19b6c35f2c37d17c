import { unique } from '../collections.ts';
import { parseComment } from '../syntax/comment.ts';
import { verbs } from '../syntax/comment-table.ts';
import { flag } from '../syntax/words.ts';
import { Problem, t } from '../text/text.ts';
import { prose } from './prose.ts';
import type { Command } from './request.ts';

const otherCommand = new RegExp(`^\`*/unstick\\s+(${verbs.join('|')})\\b`, 'i');

/**
 * The request in an issue's body: the issue form's answers, or a `/unstick TARGET` line. `flags` are added to it.
 * What is hidden, quoted or fenced does not count, since whoever labels the issue vouches only for what it asks.
 */
export function requestInBody(body: string, flags: string[] = []): Command<'plan'> | undefined {
  const { lines } = prose(body.replace(/<!--[\s\S]*?(-->|$)/g, ''));
  const [target, cluster] = [answer(lines, 'Target'), answer(lines, 'Cluster')];
  const commands = unique(lines.map((line) => line.trim())).filter((line) => /^`*\/unstick\s+[^\s`]/i.test(line));
  const asked = target
    ? [`/unstick ${target.replace(/^\/?unstick\s+/i, '')}`]
    : commands.filter((line) => !otherCommand.test(line));
  if (asked.length > 1) {
    throw new Problem(t`This issue has several ${'/unstick'} lines. Keep one, or post the one you mean as a comment.`);
  }
  if (!asked[0]) return undefined;
  const line = asked[0].startsWith('`') ? asked[0].replace(/^`+|(?<!`)`+$/g, '') : asked[0];
  const command = parseComment(line, [...flag('--cluster', cluster), ...flags]);
  return command?.kind === 'plan' ? command : undefined;
}

/** GitHub writes each field of a form as a heading with its label, and the answer below. */
function answer(lines: string[], label: string): string | undefined {
  const headings = lines.flatMap((line, at) =>
    line.trim().toLowerCase() === `### ${label.toLowerCase()}` ? [at] : [],
  );
  const [heading, repeated] = headings;
  if (repeated !== undefined) {
    throw new Problem(t`This issue has two ${label} headings. Keep one, then comment ${'/unstick'}.`);
  }
  if (heading === undefined) return undefined;
  const text = lines.slice(heading + 1).find((line) => line.trim());
  if (!text || /^(#|_No response_$|None$)/.test(text.trim())) return undefined;
  // A backtick inside quotes is part of a name.
  return text.replace(/('[^']*'|"[^"]*")|`/g, '$1').trim();
}
