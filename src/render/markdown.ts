import { commandLine } from '../text/text.ts';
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

/** Room for what a block's pieces need beyond their items: a longer fence or number, or "(continued)". */
const SLACK = 64;

/**
 * The document as whole pieces of Markdown of at most `maxChars` each. Nothing is dropped: a block that is too large
 * continues in the next part. Leave room in `maxChars` for whatever is added to a part.
 */
export function markdownParts(document: Document, maxChars: number, options: Printing = {}): string[] {
  const size = (block: Block) => markdown([block], options).length;

  function fit(block: Block, room: number): Block[] {
    if (size(block) <= room) return [block];
    const regroup = <T>(items: T[], make: (items: T[], offset: number) => Block): Block[] => {
      const frame = size(make([], items.length));
      const added = (item: T) => size(make([item], items.length)) - frame;
      return pack(items, added, room - frame - SLACK).map(({ group, offset }) => make(group, offset));
    };
    switch (block.kind) {
      case 'code':
        return regroup(block.lines, (lines) => ({ ...block, lines }));
      case 'table':
        return regroup(block.rows, (rows) => ({ ...block, rows }));
      case 'fold': {
        const pieces = block.blocks.flatMap((inner) => fit(inner, room - size({ ...block, blocks: [] }) - 2 * SLACK));
        const summary = (offset: number) => (offset ? `${block.summary} (continued)` : block.summary);
        return regroup(pieces, (blocks, offset) => ({ ...block, summary: summary(offset), blocks }));
      }
      case 'list': {
        const [only] = block.items;
        if (only && block.items.length === 1) {
          // What hung under the item follows it instead.
          const head: Block = { ...block, items: [{ ...only, blocks: [] }] };
          const text: Block[] = size(head) <= room ? [head] : fit({ kind: 'paragraph', text: only.text }, room);
          return [...text, ...(only.blocks ?? []).flatMap((inner) => fit(inner, room))];
        }
        return regroup(block.items, (items, offset) => ({
          ...block,
          items,
          start: block.start && block.start + offset,
        })).flatMap((list) => (list.kind === 'list' && list.items.length === 1 ? fit(list, room) : [list]));
      }
      case 'alert': {
        const pieces = block.paragraphs.flatMap((text) => fit({ kind: 'paragraph', text }, room - 2 * SLACK));
        const paragraphs = pieces.flatMap((piece) => ('text' in piece ? [piece.text] : []));
        return regroup(paragraphs, (paragraphs) => ({ ...block, paragraphs }));
      }
      default:
        return regroup(block.text, (text) => ({ ...block, text }));
    }
  }

  const blocks = document.flatMap((block) => fit(block, maxChars));
  return pack(blocks, size, maxChars).map(({ group }) => markdown(group, options));
}

/** Fills each group in turn, counting a separator after each item. */
function pack<T>(items: T[], size: (item: T) => number, room: number) {
  const groups: { group: T[]; offset: number }[] = [];
  let left = -1;
  for (const [offset, item] of items.entries()) {
    const needed = size(item) + 4;
    if (needed > left) {
      groups.push({ group: [], offset });
      left = room;
    }
    groups.at(-1)?.group.push(item);
    left -= needed;
  }
  return groups;
}
