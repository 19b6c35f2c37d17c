import { createHash } from 'node:crypto';

/** The same seed gives the same throws. */
export function diceFor(seed) {
  let throws = 0;
  const next = () => createHash('sha256').update(`${seed} ${throws++}`).digest().readUInt32BE() / 2 ** 32;
  const between = (least, most) => least + Math.floor(next() * (most - least + 1));
  return { between, chance: (odds) => next() < odds, pick: (items) => items[between(0, items.length - 1)] };
}
