import { fromMarkdown } from 'mdast-util-from-markdown';

/**
 * Anyone can write a body, and the parser is slow on a hostile one. So it gets only the lines that could be fences,
 * and looks for nothing inside them. A fence counts at any depth, since it may be in a list.
 */
const unwanted = [
  'codeIndented',
  'codeText',
  'attention',
  'autolink',
  'htmlText',
  'labelStartImage',
  'labelStartLink',
  'labelEnd',
];
const fence = /^\s*(`{3,}|~{3,})/;

/** A Markdown body's lines outside its code fences, and the fence that it leaves open, if any. */
export function prose(body: string): { lines: string[]; unclosed?: string } {
  const all = body.split(/\r\n?|\n/);
  const rows = all.flatMap((line, row) => (fence.test(line) ? [row] : []));
  // Only a block that is left open takes in the last line.
  const outline = [...rows.map((row) => all[row]), 'end'].join('\n');
  const lines: string[][] = [];
  let from = 0;
  for (const { type, position } of fromMarkdown(outline, { extensions: [{ disable: { null: unwanted } }] }).children) {
    if (type !== 'code' || !position) continue;
    const [opens = 0, closes] = [rows[position.start.line - 1], rows[position.end.line - 1]];
    lines.push(all.slice(from, opens));
    if (closes === undefined) return { lines: lines.flat(), unclosed: fence.exec(all[opens] ?? '')?.[1] };
    from = closes + 1;
  }
  return { lines: [...lines.flat(), ...all.slice(from)] };
}
