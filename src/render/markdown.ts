import { commandLine } from '../text/shell.ts';
import {
  type Block,
  checkbox,
  type Document,
  type Inline,
  type ListItem,
  type Printing,
  type Span,
  visible,
} from './document.ts';

/** GitHub's Markdown. Foreign text only ever appears inside code, where it cannot mention, link or break out. */
export const markdown = (document: Document, options: Printing = {}): string =>
  document.map((block) => printBlock(block, options)).join('\n\n');

function printBlock(block: Block, options: Printing): string {
  const line = (text: Inline) => markdownInline(text, options);
  switch (block.kind) {
    case 'title':
      return `### ${line(block.text)}`;
    case 'heading':
      return `#### ${line(block.text)}`;
    case 'paragraph':
      return line(block.text);
    case 'list': {
      const { start } = block;
      return block.items.map((item, at) => printItem(item, start ? `${start + at}. ` : '- ', options)).join('\n');
    }
    case 'table': {
      const row = (cells: Inline[]) => `| ${cells.map((cell) => markdownInline(cell, options, true)).join(' | ')} |`;
      const rule = `|${'---|'.repeat(block.head.length)}`;
      return [row(block.head.map((name) => [name])), rule, ...block.rows.map(row)].join('\n');
    }
    case 'code': {
      const { lines, ticks } = literal(block.lines, 3);
      return [ticks, ...lines, ticks].join('\n');
    }
    case 'fold': {
      const summary = block.summary.replace(/[^\w ,.:()'-]/g, ' ');
      return `<details><summary>${summary}</summary>\n\n${markdown(block.blocks, options)}\n\n</details>`;
    }
    case 'alert':
      return `> [!${block.level.toUpperCase()}]\n${block.paragraphs.map((text) => `> ${line(text)}`).join('\n>\n')}`;
  }
}

function printItem({ text, blocks = [], checked }: ListItem, marker: string, options: Printing): string {
  // A blank line would space out the whole list, and code and bullets need none before them.
  const below = blocks.map((block) => {
    const tight = block.kind === 'code' || (block.kind === 'list' && !block.start);
    return `${tight ? '\n' : '\n\n'}${printBlock(block, options)}`;
  });
  const body = `${checkbox(checked)}${markdownInline(text, options) || '…'}${below.join('')}`;
  return marker + body.replace(/\n(?=[^\n])/g, `\n${' '.repeat(marker.length)}`);
}

export const inComment = (target: string[]): string => commandLine(['/unstick', ...target]);

/**
 * Text that is safe between backticks, and a run of them that it cannot close. GitHub's parser gives up on very long
 * runs. An HTML comment would do nothing there, but in the raw body it could pass for stored state.
 */
function literal(lines: string[], shortest: number): { lines: string[]; ticks: string } {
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
