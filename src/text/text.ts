/**
 * A sentence that keeps unstick's own words apart from everybody else's. A bare string is ours. `code` came from a
 * cluster or a user and is only ever shown literally. `request` holds the arguments that name a target, such as
 * `['ns', 'payments']`, which each front end turns into its own command.
 */
export type Text = (string | { code: string } | { request: string[] })[];

/** Builds a sentence. Interpolated strings are foreign by default; wrap our own in `words`. */
export function t(parts: TemplateStringsArray, ...values: (string | number | Text)[]): Text {
  const text: Text = [];
  for (const [index, part] of parts.entries()) {
    if (part) text.push(part);
    for (const span of spans(values[index] ?? [])) text.push(span);
  }
  return text;
}

/** Such as "12,000". `toLocaleString` would first load its locale, which costs every command 10 ms. */
const inThousands = (value: number) => String(value).replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ','));

function spans(value: string | number | Text): Text {
  if (typeof value === 'string') return [{ code: value }];
  return typeof value === 'number' ? [inThousands(value)] : value;
}

export const words = (ours: string): Text => [ours];

export const request = (target: string[]): Text => [{ request: target }];

export const count = (n: number, one: string, many = `${one}s`): Text => t`${n} ${words(n === 1 ? one : many)}`;

/** Such as "300 KiB" or "8.5 MiB". */
export function byteSize(bytes: number): Text {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  const amount = Math.max(bytes, 0) / 1024 ** power;
  return words(`${+amount.toFixed(amount < 10 ? 1 : 0)} ${['bytes', 'KiB', 'MiB', 'GiB'][power]}`);
}

/** Says something of the first few of a list and counts the rest. */
export function listOf<T>(items: readonly T[], say: (item: T) => string | Text, shown = 3): Text {
  const head = items.slice(0, shown).flatMap((item, index) => (index ? t`, ${say(item)}` : t`${say(item)}`));
  return items.length > shown ? t`${head} and ${items.length - shown} more` : head;
}

export const list = (items: readonly (string | Text)[], shown?: number): Text => listOf(items, (item) => item, shown);

/** Drops a sentence's markup, and spells its requests in the given way. */
export function flattenWith(spell: (target: string[]) => string, text: Text): string {
  function plain(span: Text[number]): string {
    if (typeof span === 'string') return span;
    return 'code' in span ? span.code : spell(span.request);
  }
  return text.map(plain).join('');
}

/** For logs and error messages. */
export const flatten = (text: Text): string => flattenWith(commandLine, text);

/** An expected failure whose text names the cause and what to do next. Any other error is a bug. */
export class Problem extends Error {
  readonly text: Text;
  /** `usage`: the request itself is wrong. `unreadable`: a read failed. `failure`: something else is wrong. */
  readonly kind: 'usage' | 'unreadable' | 'failure';

  constructor(text: Text, kind: Problem['kind'] = 'failure') {
    super(flatten(text));
    this.text = text;
    this.kind = kind;
  }
}

/** For `catch`: an expected failure becomes a value, and a bug goes on being thrown. */
export function expected(error: unknown): Problem {
  if (error instanceof Problem) return error;
  throw error;
}

/** What a function gives, or undefined if it fails in an expected way. */
export function unlessProblem<T>(attempt: () => T): T | undefined {
  try {
    return attempt();
  } catch (error) {
    return void expected(error);
  }
}

/** Quotes one word for a POSIX shell. */
export const quote = (word: string): string =>
  /^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

/** Words as a line that a POSIX shell, and unstick's reader of comments, take apart into the same words. */
export const commandLine = (words: readonly string[]): string => words.map(quote).join(' ');

/** Builds a command line in which every interpolated value is exactly one word. */
export function sh(parts: TemplateStringsArray, ...values: string[]): string {
  return String.raw({ raw: parts }, ...values.map(quote));
}

/** Such as "7 s" or "3 days". */
export function duration(milliseconds: number): Text {
  const seconds = Math.max(0, milliseconds) / 1000;
  if (seconds < 0.95) return words(`${Math.max(0.1, seconds).toFixed(1)} s`);
  if (seconds < 120) return words(`${Math.round(seconds)} s`);
  if (seconds < 2 * 3600) return count(Math.floor(seconds / 60), 'minute');
  if (seconds < 2 * 86_400) return count(Math.floor(seconds / 3600), 'hour');
  return count(Math.floor(seconds / 86_400), 'day');
}
