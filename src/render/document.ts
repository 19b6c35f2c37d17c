import { duration, type Text, t, words } from '../text/text.ts';

/**
 * What a view says, before it is printed as Markdown or as text. Only an `issue` span can link, so
 * build it from GitHub's own data and never from the cluster's.
 */
export type Span = Text[number] | { strong: Inline } | { issue: number };
export type Inline = Span[];

export interface ListItem {
  text: Inline;
  /** Shown under the text, such as the commands that go with it. */
  blocks?: Block[];
  /** Makes it a task. */
  checked?: boolean;
}

export type Block =
  | { kind: 'title' | 'heading' | 'paragraph'; text: Inline }
  /** `start` numbers the items. */
  | { kind: 'list'; items: ListItem[]; start?: number }
  | { kind: 'table'; head: string[]; rows: Inline[][] }
  | { kind: 'code'; lines: string[] }
  /** The summary is our own words. */
  | { kind: 'fold'; summary: string; blocks: Block[] }
  /** GitHub draws an alert only at the top level. */
  | { kind: 'alert'; level: 'note' | 'warning' | 'caution'; paragraphs: Inline[] };
export type Document = Block[];

export interface Printing {
  /** The command that asks for a target. The default is `/unstick TARGET` in Markdown, else `unstick plan TARGET`. */
  request?: (target: string[]) => string;
}

/** `t`, for a sentence that may also hold issue numbers and emphasis. It passes spans on without looking at them. */
export const inline = t as (parts: TemplateStringsArray, ...values: (string | number | Inline)[]) => Inline;

export const strong = (text: Inline): Inline => [{ strong: text }];
export const issue = (number: number): Inline => [{ issue: number }];

/** For a phrase that is to stand alone. Foreign text keeps its case. */
export const capitalised = (text: Text): Text =>
  text.map((span, at) => (!at && typeof span === 'string' ? span.charAt(0).toUpperCase() + span.slice(1) : span));

/** Leaves out the parts that are missing or empty. */
export const joined = (parts: (Inline | undefined | false)[], separator = ' · '): Inline =>
  parts
    .filter((part): part is Inline => !!part && part.length > 0)
    .flatMap((part, at) => (at ? [separator, ...part] : part));

// Each of these returns no block when it would be empty, so that views need no conditions around them.

export const title = (text: Inline): Document => [{ kind: 'title', text }];

export const paragraph = (text?: Inline): Document => (text?.length ? [{ kind: 'paragraph', text }] : []);

export const section = (heading: string, blocks: Document): Document =>
  blocks.length ? [{ kind: 'heading', text: [heading] }, ...blocks] : [];

const item = (entry: ListItem | Inline): ListItem => (Array.isArray(entry) ? { text: entry } : entry);

/** The box in front of a task, and nothing for any other item. */
export function checkbox(checked: ListItem['checked']): string {
  if (checked === undefined) return '';
  return checked ? '[x] ' : '[ ] ';
}

/** Items with `checked` make a task list. */
export const bullets = (items: (ListItem | Inline)[]): Document =>
  items.length ? [{ kind: 'list', items: items.map(item) }] : [];

export const numbered = (items: (ListItem | Inline)[], start = 1): Document =>
  items.length ? [{ kind: 'list', items: items.map(item), start }] : [];

export const table = (head: string[], rows: Inline[][]): Document =>
  rows.length ? [{ kind: 'table', head, rows }] : [];

export const code = (lines: string[]): Document => (lines.length ? [{ kind: 'code', lines }] : []);

export const fold = (summary: string, blocks: Document): Document =>
  blocks.length ? [{ kind: 'fold', summary, blocks }] : [];

export const alert = (level: 'note' | 'warning' | 'caution', paragraphs: Inline[]): Document =>
  paragraphs.length ? [{ kind: 'alert', level, paragraphs }] : [];

/** The time from one ISO 8601 moment to another. */
export const between = (from: string, to: string): Text => duration(Date.parse(to) - Date.parse(from));

/** Such as "2026-03-01 14:05 UTC". */
export function moment(iso: string): Text {
  const valid: string | null = new Date(iso).toJSON();
  return words(valid ? `${valid.slice(0, 10)} ${valid.slice(11, 16)} UTC` : 'unknown');
}

/**
 * Makes text one line that shows what it holds. Control characters could drive a terminal, and format characters
 * could hide or reorder what a person is about to approve, so both are spelled out.
 */
export const visible = (text: string): string =>
  text
    .replace(/[\t\n\r\u2028\u2029]+/g, ' ')
    .replace(/[\p{Cc}\p{Cf}\p{Cs}]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);

/**
 * For a comment: puts each section into a fold under its heading, except those in `open`. What comes before the first
 * heading stays in sight.
 */
export function withSectionsFolded(document: Document, open: string[] = []): Document {
  const folded: Document = [];
  let current: Block[] | undefined;
  for (const block of document) {
    if (block.kind === 'heading') {
      const summary = block.text.join('');
      current = open.includes(summary) ? undefined : [];
      folded.push(current ? { kind: 'fold', summary, blocks: current } : block);
    } else if (current && block.kind === 'alert') current.push(...bullets(block.paragraphs));
    else (current ?? folded).push(block);
  }
  return folded;
}
