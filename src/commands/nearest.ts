import leven from 'leven';

/** The candidate that a word is most likely a typo of, if any is within `limit` edits. */
export function nearest(word: string, candidates: readonly string[], limit = 2): string | undefined {
  const near = candidates
    .filter(({ length }) => Math.abs(length - word.length) <= limit)
    .map((candidate) => ({ candidate, distance: leven(word, candidate) }));
  return near.filter(({ distance }) => distance <= limit).sort((a, b) => a.distance - b.distance)[0]?.candidate;
}
