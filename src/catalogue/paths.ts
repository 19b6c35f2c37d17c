import { dig, digList } from '../data/dig.ts';

/** Keys of labels and annotations have dots in them, so all that follows either word is one key. */
export function segments(path: string): string[] {
  const [, head, key] = /^(metadata\.(?:annotations|labels))\.(.+)$/.exec(path) ?? [];
  return head && key ? [...head.split('.'), key] : path.split('.');
}

/** All that a path leads to. `*` stands for every element of a list. */
export function valuesAt(value: unknown, path: string[]): unknown[] {
  const star = path.indexOf('*');
  if (star < 0) return [dig(value, ...path)].filter((found) => found !== undefined && found !== null);
  return digList(value, ...path.slice(0, star)).flatMap((child) => valuesAt(child, path.slice(star + 1)));
}
