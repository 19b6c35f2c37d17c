import { trackedBy } from '../../catalogue/gitops.ts';
import { flatMapAsync, groups } from '../../data/collections.ts';
import { dig } from '../../data/dig.ts';
import { foreignFinalizers } from '../../kubernetes/builtins.ts';
import type { Item } from '../../kubernetes/objects.ts';
import { mustGo, type Recreator, type Scope } from '../../model/scope.ts';
import { getWhole } from '../reads/listing.ts';
import type { Reader } from '../reads/reader.ts';
import { recreatorsOf } from './gitops.ts';
import { see } from './scope.ts';

/** Notes what would create a target's held content again, if that were deleted while its Namespace or CRD is active. */
export async function readRecreators(reader: Reader, scopes: Scope[]): Promise<void> {
  const members = scopes.flatMap((scope) => scope.members.filter(mustGo));
  const byUid = new Map(members.map((member) => [member.item.uid, member]));
  const held = new Set(
    members.filter(
      ({ item, role, parent }) =>
        role === 'content' && parent && parent.item.deletedAt === undefined && foreignFinalizers(item).length,
    ),
  );
  for (const { item } of held)
    for (const owner of item.owners.flatMap(({ uid }) => byUid.get(uid) ?? [])) held.add(owner);

  const contested = [...held].filter(({ item, role }) => role === 'content' && item.deletedAt === undefined);
  await Promise.all(
    groups(contested, ({ item }) => originOf(item)).map(async (same) => {
      const { item, scope } = same[0];
      const staying = see(scope, 'report', await recreatorsOf(reader, item)).filter((one) => !byUid.has(one.item.uid));
      const [recreator] = await flatMapAsync(staying, async (one) => ((await heals(reader, scope, one)) ? [one] : []));
      for (const member of same) member.recreator = recreator;
    }),
  );
}

/** Objects that share this have the same recreator. */
const originOf = (item: Item) =>
  JSON.stringify([
    item.owners.find(({ controller }) => controller)?.uid,
    trackedBy(item),
    Object.entries(item.labels).filter(([key]) => key.includes('.toolkit.fluxcd.io/')),
  ]);

/** Argo CD puts back a deleted object only with `selfHeal`. Otherwise it waits for the next commit or sync. */
async function heals(reader: Reader, scope: Scope, { item, by }: Recreator): Promise<boolean> {
  if (by !== 'Argo CD') return true;
  const [found] = see(scope, 'report', await getWhole(reader.cluster, item));
  const automated = dig(found?.body, 'spec', 'syncPolicy', 'automated');
  return !found || (dig(automated, 'selfHeal') === true && dig(automated, 'enabled') !== false);
}
