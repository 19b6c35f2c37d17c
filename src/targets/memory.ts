import type { Memory } from '../commands/target.ts';
import { groupBy, memoize, unique, uniqueBy, unlessEmpty } from '../data/collections.ts';
import { servicesOf } from '../graph/edges/services.ts';
import { toLookForLater } from '../inspect/members/survivors.ts';
import type { Ref } from '../kubernetes/objects.ts';
import { refKey, typeName } from '../kubernetes/objects.ts';
import { controllerKey } from '../model/controller.ts';
import { isTakenDown } from '../model/scope.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { cleanupsIn } from '../plan/teardown/cleanups.ts';

/** What each target's next inspection has to know, and could not find out. */
export function memoriesOf(snapshot: Snapshot): Memory[] {
  const { scopes, graph, now } = snapshot;
  const doomed = scopes.flatMap(({ members }) => members.filter(isTakenDown));
  const going = memoize(
    () => new Set(doomed.flatMap(({ item }) => (item.deletedAt === undefined ? refKey(item) : []))),
  );
  const losesPart = memoize((ref: Ref) => going().has(refKey(ref)));
  const cleanupsOf = groupBy(cleanupsIn(snapshot, doomed), ({ member }) => member.scope);

  return scopes.map((scope) => {
    const { owners = [], expected = [], controllers = [], plannedAt } = scope.memory;
    const cleanups = cleanupsOf.get(scope) ?? [];
    const removed = cleanups
      .filter(({ controller }) => controller.some(losesPart))
      .flatMap(({ member, finalizers }) => finalizers.map((name) => controllerKey(name, member.item.type)));
    const parents = unique(
      scope.members.flatMap(({ role, parent }) => (role === 'dependent' && parent ? parent.item : [])),
    ).map(({ type, name, namespace, uid }) => ({ type: typeName(type), name, namespace, uid }));
    return {
      ...scope.memory,
      owners: unlessEmpty(uniqueBy([...owners, ...parents], ({ uid }) => uid)),
      expected: unlessEmpty(uniqueBy([...expected, ...toLookForLater(scope)], ({ uid }) => uid)),
      services: unlessEmpty(servicesOf(graph, scope)),
      controllers: unlessEmpty(unique([...controllers, ...removed])),
      plannedAt: plannedAt ?? (cleanups.length && scope.state === 'live' ? now : undefined),
    };
  });
}
