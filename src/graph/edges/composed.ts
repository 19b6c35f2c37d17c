import { switchedOffBy } from '../../catalogue/cleanup.ts';
import { wordsAt } from '../../catalogue/conditions.ts';
import { knownOperator } from '../../catalogue/lookup.ts';
import { flatMapAsync } from '../../data/collections.ts';
import { readCatalogue } from '../../inspect/controllers/catalogue.ts';
import { see } from '../../inspect/members/scope.ts';
import { decodable } from '../../model/reading.ts';
import { judgementFor, mayRun } from '../../plan/verdict/look-up.ts';
import { takes } from '../graph.ts';
import type { FindWithEvidence } from '../search.ts';
import { linkedBy } from './catalogued.ts';

/** What a known operator deletes inside the cluster when it cleans up, such as a Crossplane claim's composite. */
export const composed: FindWithEvidence = async ({ reader, scopes }, examined) => {
  const catalogue = await reader.once(readCatalogue);
  const cleanups = scopes
    .flatMap(({ members }) => members)
    .flatMap((member) =>
      member.item.finalizers.flatMap((finalizer) => {
        const row = knownOperator(catalogue, finalizer, member.item.type);
        return row?.takes ? { member, finalizer, row, links: row.takes } : [];
      }),
    );
  const snapshot = await examined;
  return flatMapAsync(cleanups, async ({ member, finalizer, row, links }) => {
    const { item, scope } = member;
    const body = snapshot.bodies.get(item.uid);
    const judgement = judgementFor(snapshot, item, finalizer);
    // A controller that is down may be back before a live object's turn. For one that is stuck, it has had its chance.
    const willRun = item.deletedAt === undefined ? judgement?.verdict !== 'gone' : !judgement || mayRun(judgement);
    if (!willRun || switchedOffBy(row, body)) return [];
    return flatMapAsync(links, async ({ uidIn, isAll, ...link }) => {
      const [uid] = (uidIn && wordsAt(body, uidIn)) || [];
      const isPossible = uidIn !== undefined && uid === undefined;
      const found = see(scope, 'effects', decodable(await linkedBy(reader, [link], item, body)));
      return takes(
        item,
        found.filter((one) => !uid || one.uid === uid),
        'composed',
      ).map((edge) => ({
        ...edge,
        isPossible: isPossible || undefined,
        wholeCleanupOf: isAll && !isPossible ? finalizer : undefined,
      }));
    });
  });
};
