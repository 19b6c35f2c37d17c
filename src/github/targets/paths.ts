import { unique } from '../../data/collections.ts';
import { matchesGlob } from '../../data/glob.ts';

/** Whether a pattern matches a file or a directory above it. `*` stays within one name, and `**` spans directories. */
export function isUnder(pattern: string, path: string): boolean {
  const names = path.split('/');
  // Each number of names that the pattern so far can stand for, the least first.
  let taken = [0];
  for (const part of pattern.split('/').filter((part) => part && part !== '.')) {
    const [least = Infinity] = taken;
    taken =
      part === '**'
        ? unique([...taken, ...names.keys()])
            .filter((at) => at >= least)
            .sort((a, b) => a - b)
        : taken.filter((at) => at < names.length && matchesGlob(part, names[at] ?? '')).map((at) => at + 1);
  }
  return taken.length > 0;
}
