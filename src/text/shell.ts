/** Quotes one word for a POSIX shell. */
export const quote = (word: string): string =>
  /^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

/** Words as a line that a POSIX shell, and unstick's reader of comments, take apart into the same words. */
export const commandLine = (words: readonly string[]): string => words.map(quote).join(' ');

/** Builds a command line in which every interpolated value is exactly one word. */
export function sh(parts: TemplateStringsArray, ...values: string[]): string {
  return String.raw({ raw: parts }, ...values.map(quote));
}
