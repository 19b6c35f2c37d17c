import { followChains, type Held } from '../inspect/chain/follow.ts';
import type { Reader } from '../inspect/reads/reader.ts';
import { noHistory } from '../model/chain.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { toFacts } from '../plan/facts.ts';
import { judgementFor } from '../plan/verdict/look-up.ts';
import { historyAfter, holdsIn, isAtWork, mayRun } from '../plan/verdict/standing.ts';

/**
 * Follows what controllers wait for, one link in each round, until no new blocker turns up. `examine` reads the evidence
 * on the targets' members as they then are. A controller that is down waits for nothing, so verdicts come first.
 */
export async function withChains(reader: Reader, examine: () => Promise<Snapshot>, previous?: Snapshot) {
  const { rules, kube } = reader.cluster;
  for (;;) {
    const snapshot = await examine();
    const holds = holdsIn(toFacts(snapshot, rules)).flatMap(({ member, name }): Held[] => {
      if (member.item.deletedAt === undefined) return [];
      const judgement = judgementFor(snapshot, member.item, name);
      return mayRun(judgement) ? [{ member, finalizer: name, isAtWork: isAtWork(judgement) }] : [];
    });
    const { waits, grown } = await followChains(reader, snapshot, holds);
    if (grown) continue;
    return { ...snapshot, waits, history: previous ? historyAfter(toFacts(previous, rules), kube.now()) : noHistory };
  }
}
