import { groupBy, memoize, unique } from '../../data/collections.ts';
import { type Ref, refKey } from '../../kubernetes/objects.ts';
import { controllerKey } from '../../model/controller.ts';
import { isTakenDown, type Member } from '../../model/scope.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { cleanupsIn } from './cleanups.ts';

/** Adds to each target what its later inspections have to know about the teardown, and could not find out. */
export function rememberTeardown(snapshot: Snapshot): Snapshot {
  const doomed = snapshot.scopes.flatMap(({ members }) => members.filter(isTakenDown));
  const going = new Set(doomed.flatMap(({ item }) => (item.deletedAt === undefined ? refKey(item) : [])));
  const losesPart = memoize((ref: Ref) => going.has(refKey(ref)));
  for (const [scope, cleanups] of groupBy(cleanupsIn(snapshot, doomed), ({ member }) => member.scope)) {
    const removed = cleanups
      .filter(({ controller }) => controller.some(losesPart))
      .flatMap(({ member, finalizers }) => finalizers.map((name) => controllerKey(name, member.item.type)));
    const { controllers = [], plannedAt = snapshot.now } = scope.target;
    if (removed.length) scope.target = { ...scope.target, controllers: unique([...controllers, ...removed]) };
    if (scope.state === 'live') scope.target = { ...scope.target, plannedAt };
  }
  return snapshot;
}

/** Whether this finalizer's controller was alive when the deletion was planned, and went with it. */
export const wentWithThePlan = ({ item, scope }: Member, finalizer: string): boolean =>
  scope.target.controllers?.includes(controllerKey(finalizer, item.type)) ?? false;
