import { commandLine } from '../text/shell.ts';
import type { Inline, Printing, Span } from './document.ts';
import { visible } from './visible.ts';

export const inComment = (target: string[]): string => commandLine(['/unstick', ...target]);

/**
 * Text that is safe between backticks, and a run of them that it cannot close. GitHub's parser gives up on very long
 * runs. An HTML comment would do nothing there, but in the raw body it could pass for stored state.
 */
export function literal(lines: string[], shortest: number): { lines: string[]; ticks: string } {
  const safe = lines.map((line) =>
    visible(line.length > 4000 ? `${line.slice(0, 4000)}…` : line)
      .replace(/`{9,}/g, '````````…')
      .replaceAll('<!--', '<! --'),
  );
  const runs = safe.join('\n').match(/`+/g) ?? [];
  return { lines: safe, ticks: '`'.repeat(runs.reduce((longest, run) => Math.max(longest, run.length + 1), shortest)) };
}

function codeSpan(text: string, inTable: boolean): string {
  const { lines, ticks } = literal([text], 1);
  const content = lines.join('').trim() || '""';
  // A pipe ends a cell even inside a code span, and parsers disagree about one that follows a backslash.
  const cell = inTable ? content.replaceAll('\\|', '\\ |').replaceAll('|', '\\|') : content;
  return ticks.length > 1 ? `${ticks} ${cell} ${ticks}` : `${ticks}${cell}${ticks}`;
}

/** Escaping does not stop GitHub from linking these; only code does. */
const linkable = /@|#\d|gh-\d|:\/\/|www\./i;

/**
 * Joins neighbours of one kind, since two code spans that touch would be read as one with a stray delimiter. Our own
 * words are checked too: sentences in a run record come back from the cluster, where anyone with rights can edit them.
 */
function normalised(spans: Inline, { request = inComment }: Printing): Inline {
  const merge = (spans: Inline) => {
    const merged: Inline = [];
    for (const span of spans) {
      const last = merged.at(-1);
      if (typeof span === 'string' && typeof last === 'string') merged.splice(-1, 1, last + span);
      else if (isCode(span) && isCode(last)) merged.splice(-1, 1, { code: last.code + span.code });
      else if (span !== '') merged.push(span);
    }
    return merged;
  };
  const resolved = merge(spans).flatMap((span): Inline => {
    if (typeof span !== 'string') return ['request' in span ? { code: request(span.request) } : span];
    return span.split(/(\s+)/).map((word) => (linkable.test(word) ? { code: word } : word));
  });
  return merge(resolved);
}

const isCode = (span?: Span): span is { code: string } => typeof span === 'object' && 'code' in span;

const escaped = (words: string): string => visible(words).replace(/[\\`*_[\]<>~|&$#!]/g, '\\$&');

export function markdownInline(spans: Inline, options: Printing, inTable = false): string {
  const print = (span: Span): string => {
    if (typeof span === 'string') return escaped(span);
    if ('code' in span) return codeSpan(span.code, inTable);
    if ('strong' in span) return `**${markdownInline(span.strong, options, inTable)}**`;
    if ('issue' in span) return `#${span.issue}`;
    return markdownInline([span], options, inTable);
  };
  // What starts a line must not start a list or a rule.
  return normalised(spans, options)
    .map(print)
    .join('')
    .trim()
    .replace(/^(\d+)([.)])(?= |$)/, '$1\\$2')
    .replace(/^[-+=:]/, '\\$&');
}
