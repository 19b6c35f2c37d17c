/** Most names are DNS labels. Those of RBAC objects and a few others can hold anything but `/` and `%`. */
export const hasFreeNames = (type: string): boolean =>
  /^events$|\.((rbac\.authorization|certificates|events)\.k8s\.io|policy)$/.test(type);

/** Phones and word processors turn `--` into one long dash, and `-` into a short one. */
export const plainDashes = (word: string): string =>
  word
    .replace(/^-?[\u2010-\u2015\u2212]+-?(?=[a-z]{2})/i, '--')
    .replace(/^[\u2010-\u2015\u2212]/, '-')
    .replace(/[\u2010-\u2015\u2212]/g, '-');

/** The names that a word lists. Only for types whose names cannot hold a comma, a space or a long dash. */
export const listedNames = (word: string): string[] =>
  word
    .split(',')
    .map((name) => plainDashes(name.trim()))
    .filter((name) => name || !word.trim());

/** What a shell, a phone, Markdown or a table would change, what cannot be seen, and what would begin a flag. */
const fragile = /^[- ]| $|(?<= ) |["'\\`|<%/]|[^\p{L}\p{N} -~]|\p{Default_Ignorable_Code_Point}/gu;

/** A name as one word that survives being printed and pasted. No name holds `%`, so its escapes are never ambiguous. */
export const escapeName = (name: string): string =>
  name.replace(fragile, (character) => Buffer.from(character).toString('hex').toUpperCase().replace(/../g, '%$&'));

/** Undefined when a `%` begins no escape. */
export function unescapeName(word: string): string | undefined {
  try {
    return decodeURIComponent(word);
  } catch {
    return undefined;
  }
}

/** GitHub ignores letter case in logins, repositories, teams and labels, and unstick in the names of clusters. */
export const sameName = (a: string, b: string): boolean => a.toLowerCase() === b.toLowerCase();
