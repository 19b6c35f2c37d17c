/**
 * Makes text one line that shows what it holds. Control characters could drive a terminal, and format characters
 * could hide or reorder what a person is about to approve, so both are spelled out.
 */
export const visible = (text: string): string =>
  text
    .replace(/[\t\n\r\u2028\u2029]+/g, ' ')
    .replace(/[\p{Cc}\p{Cf}\p{Cs}]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
