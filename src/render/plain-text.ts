import { stripVTControlCharacters } from 'node:util';
import { commandLine } from '../text/text.ts';
import { type Block, checkbox, type Document, type Inline, type Printing, type Span, visible } from './document.ts';

interface TextOptions extends Printing {
  colour?: boolean;
  /** Where prose wraps. Without it each sentence stays on one line, as `grep` likes it. */
  width?: number;
}

export const inTerminal = (target: string[]): string => commandLine(['unstick', 'plan', ...target]);

const styles = { bold: [1, 22], dim: [2, 22], cyan: [36, 39], caution: [31, 39], warning: [33, 39], note: [34, 39] };

const paint = (style: keyof typeof styles, text: string, { colour }: TextOptions): string =>
  colour ? `\x1b[${styles[style][0]}m${text}\x1b[${styles[style][1]}m` : text;

const columns = (text: string): number => stripVTControlCharacters(text).length;

/** Stands for a space at which a line must not break. `visible` lets no real one through. */
const GLUE = '\0';

/** For a terminal. No control character of the document's own reaches the output. */
export function plainText(document: Document, options: TextOptions = {}): string {
  let indent = '';
  const lines = document.flatMap((block, at) => {
    const previous = document[at - 1]?.kind;
    if (block.kind === 'heading' || block.kind === 'title' || block.kind === 'fold') indent = '';
    const attached =
      previous === 'heading' ||
      (block.kind === 'paragraph' ? previous === 'title' : block.kind === 'code' && previous === 'paragraph');
    const printed = printBlock(block, indent, options);
    if (block.kind === 'heading') indent = '  ';
    return !previous || attached ? printed : ['', ...printed];
  });
  return lines.map((line) => `${line.replaceAll(GLUE, ' ').trimEnd()}\n`).join('');
}

function printBlock(block: Block, indent: string, options: TextOptions): string[] {
  const line = (text: Inline) => printInline(text, options);
  const inside = (blocks: Block[], indent: string) => blocks.flatMap((inner) => printBlock(inner, indent, options));
  switch (block.kind) {
    case 'title':
    case 'heading':
      return wrap(paint('bold', line(block.text), options), indent, indent, options);
    case 'paragraph':
      return wrap(line(block.text), indent, indent, options);
    case 'list':
      return block.items.flatMap(({ text, blocks = [], checked }, at) => {
        const marker = block.start ? `${block.start + at}. ` : checkbox(checked) || '- ';
        const hanging = indent + ' '.repeat(marker.length);
        return [...wrap(line(text), indent + marker, hanging, options), ...inside(blocks, hanging)];
      });
    case 'table': {
      const cell = (text: Inline) => printInline(text, options, false);
      const head = block.head.some(Boolean) ? [block.head.map((name) => paint('dim', visible(name), options))] : [];
      const rows = [...head, ...block.rows.map((row) => row.map(cell))];
      const widths = block.head.map((_, at) => rows.reduce((most, row) => Math.max(most, columns(row[at] ?? '')), 0));
      return rows.flatMap((row) => {
        const padded = row.slice(0, -1).map((text, at) => text + ' '.repeat((widths[at] ?? 0) + 2 - columns(text)));
        const start = indent + padded.join('');
        return wrap(row.at(-1) ?? '', start, ' '.repeat(columns(start)), options);
      });
    }
    case 'code':
      return block.lines.map((text) => `${indent}  ${paint('cyan', visible(text), options)}`);
    case 'fold':
      return [
        indent + paint('bold', visible(block.summary), options),
        ...inside(block.blocks, block.blocks[0]?.kind === 'code' ? indent : `${indent}  `),
      ];
    case 'alert': {
      const label = `${paint(block.level, paint('bold', block.level.toUpperCase(), options), options)}  `;
      const hanging = indent + ' '.repeat(columns(label));
      return block.paragraphs.flatMap((text, at) => wrap(line(text), at ? hanging : indent + label, hanging, options));
    }
  }
}

function printInline(spans: Inline, options: TextOptions, marked = true): string {
  const { request = inTerminal } = options;
  // Without colour, only marks can show where a foreign phrase ends.
  const literal = (text: string, whole: boolean) => {
    const shown = visible(text) || '""';
    const phrase = marked && !options.colour && shown.includes(' ') ? `\`${shown}\`` : shown;
    return paint('cyan', whole ? phrase.replaceAll(' ', GLUE) : phrase, options);
  };
  const print = (span: Span): string => {
    if (typeof span === 'string') return visible(span);
    if ('code' in span) return literal(span.code, span.code.length < 50);
    if ('request' in span) return literal(request(span.request), true);
    if ('strong' in span) return paint('bold', printInline(span.strong, options, marked), options);
    return `#${span.issue}`;
  };
  return spans.map(print).join('');
}

/** Breaks at spaces only, so that a name can always be copied whole. */
function wrap(text: string, first: string, hanging: string, { width = Infinity }: TextOptions): string[] {
  if (width === Infinity || width - hanging.length < 20) return [first + text];
  const [head = '', ...rest] = text.split(' ');
  const lines = [first + head];
  for (const word of rest) {
    const longer = `${lines.at(-1)} ${word}`;
    if (columns(longer) > width) lines.push(hanging + word);
    else lines[lines.length - 1] = longer;
  }
  return lines;
}
