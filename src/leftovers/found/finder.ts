import { qualified } from '../../engine/phrases.ts';
import type { Item } from '../../kube/objects.ts';
import type { Found } from '../../kube/reader/listing.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { type Reading, refine, seenIn } from '../../kube/reading.ts';
import type { LeftoverKind } from '../../syntax/leftovers.ts';
import type { Text } from '../../text/text.ts';
import { checkObject } from '../check.ts';
import type { Recheck } from '../types.ts';

/** Something that the cluster itself shows to be left behind, whoever left it. */
export interface FoundLeftover {
  kind: LeftoverKind;
  /** What a tick is about: an object's UID, or the name of what several objects have outlived. */
  key: string;
  identifier: string;
  items: Item[];
  /** What shows that a deletion has left it. */
  evidence: Text;
  check: Recheck;
  /** When it was left, in epoch milliseconds. Only a volume says so. */
  leftAt?: number;
  size?: string;
  handle?: string;
}

export type FindLeftovers = (reader: Reader) => Promise<Reading<FoundLeftover>>;

/** One object, judged as it would be if a run had left it. */
export async function judged(reader: Reader, kind: LeftoverKind, found: Found, evidence: Text): Promise<FoundLeftover> {
  const { item } = found;
  const check = { ...(await checkObject(reader, found, () => true)), found };
  return { kind, key: item.uid, identifier: qualified(item), items: [item], evidence, check };
}

/** Keeps the candidates that are not in use. What is being deleted is for a scan to report. */
export async function judgeEach<T extends Found>(
  candidates: Reading<T>,
  judge: (candidate: T) => Promise<FoundLeftover>,
): Promise<Reading<FoundLeftover>> {
  const all = await Promise.all(
    seenIn(candidates)
      .filter(({ item }) => item.deletedAt === undefined)
      .map(judge),
  );
  return refine(candidates, () => all.filter(({ check }) => check.standing !== 'in-use'));
}
