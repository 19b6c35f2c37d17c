import { groupBy, memoize } from '../../data/collections.ts';
import { Crds } from '../../kubernetes/builtins.ts';
import { is, refKey, typeName } from '../../kubernetes/objects.ts';
import type { Member } from '../../model/scope.ts';
import type { Facts } from '../finding.ts';

/** Who waits for whom among the members, through controllers and through Kubernetes' own finalizers. */
export function waitGraph({ doomed, inside }: Facts, blockersOf: (member: Member) => Member[]) {
  const byOwner = memoize(() =>
    groupBy(
      doomed.flatMap((member) => member.item.owners.map((owner) => ({ ...owner, member }))),
      ({ uid }) => uid,
    ),
  );
  const byType = memoize(() => groupBy(doomed, ({ item }) => typeName(item.type)));

  const next = memoize((member: Member): Member[] => {
    const { item, scope } = member;
    const owned = item.finalizers.includes('foregroundDeletion') ? (byOwner().get(item.uid) ?? []) : [];
    return [
      ...blockersOf(member),
      ...inside(member),
      ...(is(item, Crds) ? (byType().get(item.name) ?? []) : []),
      ...owned.flatMap((owner) => (owner.blockOwnerDeletion ? owner.member : [])),
    ].filter((other) => other.scope === scope);
  });

  const reach = memoize((from: Member): Set<Member> => {
    const found = new Set(next(from));
    for (const member of found) for (const other of next(member)) found.add(other);
    return found;
  });

  return {
    leadsTo: (from: Member, to: Member): boolean => reach(from).has(to),

    /** One finalizer is enough to open a loop. It is chosen by name, so that every inspection picks the same. */
    opensLoop(member: Member): boolean {
      if (!reach(member).has(member)) return false;
      const loop = [...reach(member)].filter((other) => blockersOf(other).length && reach(other).has(member));
      return loop.every((other) => refKey(member.item) <= refKey(other.item));
    },
  };
}
