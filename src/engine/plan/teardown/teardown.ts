import { cachedOn, groups, memoize, unique, uniqueBy } from '../../../collections.ts';
import { isContainer, isSupport } from '../../../kube/builtins.ts';
import { typeName } from '../../../kube/objects.ts';
import { recreatorOf } from '../../graph/queries.ts';
import { firstInLineage, isPending, type Member } from '../../scope.ts';
import type { Facts } from '../finding.ts';
import { keptWithCrds } from './kept.ts';
import { cleanupsIn, type DueCleanup, type Relations, relationsIn, sharesGroup } from './relations.ts';

/** What goes ahead of the rest of its target, so that every controller gets to clean up. */
export interface Teardown {
  cleanups: DueCleanup[];
  /** A Namespace or CRD cannot go ahead of its own content, but another target can wait for it. */
  containers: DueCleanup[];
  /** The objects of those cleanups or their CRDs, their owners and their users, each with the number of its wave. */
  ahead: Map<Member, number>;
  waves: Group<Member>[][];
  /** Those of them whose controller goes too, so that nobody would clean up after a successor. */
  lastChance: Set<Member>;
  relations: Relations;
  /** Whether a member goes ahead, or with something that does. */
  goesEarly(member: Member): boolean;
  /** The Namespace, CRD or owner whose step would otherwise be the one to set off a member's deletion. */
  leaderOf(member: Member): Member | undefined;
}

export const teardownOf = cachedOn(workOut);

/** Created since the first plan of this deletion, probably in place of what that plan deleted. */
export const isNewcomer = ({ item, scope }: Member): boolean => item.createdAt > (scope.memory.plannedAt ?? Infinity);

function workOut(facts: Facts): Teardown {
  // Where Kubernetes has begun every deletion, there is no order left to choose.
  const doomed = facts.doomed.some(isPending) ? facts.doomed : [];
  const relations = relationsIn({ ...facts, doomed });
  const { withOwners, partsOf, usersOf } = relations;
  const due = cleanupsIn(facts, doomed);
  const containers = due.filter(({ member }) => isContainer(member.item));
  const kept = keptWithCrds(facts);
  const all = due
    .filter(({ member }) => !isContainer(member.item) && member.role !== 'caller')
    .map((cleanup): DueCleanup => {
      const { item, scope } = cleanup.member;
      const crds = kept.get(item.uid)?.crds;
      return { ...cleanup, crd: crds?.find((crd) => crd.scope === scope) ?? crds?.[0] };
    });
  const controllerOf = ({ controller }: DueCleanup) => partsOf(controller);

  // What is made again at once goes only when its Namespace or CRD refuses it. That is safe if its controller stays.
  const comesBack = (member: Member) => recreatorOf(facts.graph, member)?.by === 'owner' || isNewcomer(member);
  const cleanups = all.filter((one) => {
    const family = withOwners(one.member);
    return (
      one.crd ||
      controllerOf(one).length > 0 ||
      !family.some((member) => member.role === 'content' && comesBack(member))
    );
  });
  const leading = cleanups.map((cleanup) => ({ ...cleanup, member: cleanup.crd ?? cleanup.member }));

  const early = unique(
    leading.flatMap((cleanup) => {
      // An owner that would take the controller with it cannot lead.
      const needed = new Set(controllerOf(cleanup).flatMap(withOwners));
      const leaders = [cleanup.member, ...usersOf(cleanup.member)].flatMap(withOwners);
      return [cleanup.member, ...leaders.filter((member) => !needed.has(member))];
    }),
  );
  const controllers = new Set(cleanups.flatMap(controllerOf).flatMap(withOwners));
  const keyOf = (member: Member) =>
    [typeName(member.item.type), member.item.namespace, withOwners(member).length, controllers.has(member)].join(' ');
  const crdsFirst = [...kept.values()].flatMap(({ crds, later }) => pairs(crds, later));
  const waves = toWaves(early, keyOf, [...crdsFirst, ...precedence(leading, early, keyOf, relations)]);
  const ahead = new Map(
    waves.flatMap((wave, number) => wave.flatMap(({ members }) => members.map((member) => [member, number] as const))),
  );
  const losing = leading.filter((cleanup) => controllerOf(cleanup).length);
  const lastChance = new Set(losing.flatMap(({ member }) => withOwners(member)));
  const aheadAbove = firstInLineage(
    (member) => ahead.has(member) || kept.get(member.item.uid)?.crds.some((crd) => ahead.has(crd)),
  );
  const goesEarly = (member: Member) => !!aheadAbove(member) || withOwners(member).some((one) => ahead.has(one));
  const leaderOf = firstInLineage((member) => isPending(member) && (!ahead.has(member) || isContainer(member.item)));
  return { cleanups, containers, ahead, waves, lastChance, relations, goesEarly, leaderOf };
}

const pairs = (earlier: Member[], later: Member[]) =>
  earlier.flatMap((first) => later.map((second): [Member, Member] => [first, second]));

/** Pairs of what goes earlier and what goes later, the surest first. */
function precedence(
  cleanups: DueCleanup[],
  ahead: Member[],
  keyOf: (member: Member) => string,
  { partsOf, withOwners, ownersOf, usersOf, referencedBy }: Relations,
): [Member, Member][] {
  // A controller's own parts can carry its finalizer, and cannot each wait for the other.
  const served = cleanups.filter(({ member, controller }) => !partsOf(controller).includes(member));
  const kinds = groups(uniqueBy(ahead, keyOf), ({ scope }) => scope);
  const crds = unique(cleanups.flatMap(({ crd }) => crd ?? []));
  return [
    ...served.flatMap(({ member, controller }) => pairs([member], partsOf(controller).flatMap(withOwners))),
    ...ahead.flatMap((member) => pairs(ownersOf(member), [member])),
    ...cleanups.flatMap(({ member }) => pairs(usersOf(member), [member])),
    ...cleanups.flatMap(({ member }) => pairs([member], referencedBy(member).flatMap(withOwners))),
    ...cleanups.flatMap(({ member }) =>
      pairs(
        [member],
        crds.filter((crd) => sharesGroup(crd.item, member.item)),
      ),
    ),
    ...kinds.flatMap((same) =>
      pairs(
        same.filter(({ item }) => !isSupport(item)),
        same.filter(({ item }) => isSupport(item)),
      ),
    ),
  ];
}

/** Things that go together, and the groups that have to be gone before they do. */
export interface Group<T> {
  members: [T, ...T[]];
  waitsFor: Set<Group<T>>;
}

/**
 * Orders like things by pairs of `[earlier, later]`. A pair that would close a circle is ignored, so the pairs that
 * matter most have to come first. The first wave waits for nothing, and each other one only for those before it.
 */
function toWaves<T>(things: T[], keyOf: (thing: T) => string, pairs: [T, T][]): Group<T>[][] {
  const all = groups(things, keyOf).map((members): Group<T> => ({ members, waitsFor: new Set() }));
  const groupOf = new Map(all.flatMap((group) => group.members.map((thing) => [thing, group])));
  for (const pair of pairs) {
    const [earlier, later] = pair.map((thing) => groupOf.get(thing));
    if (earlier && later && !later.waitsFor.has(earlier) && !upTo(earlier).has(later)) later.waitsFor.add(earlier);
  }
  const depthOf = memoize((group: Group<T>): number =>
    [...group.waitsFor].reduce((deepest, other) => Math.max(deepest, depthOf(other) + 1), 0),
  );
  return groups(
    all.toSorted((a, b) => depthOf(a) - depthOf(b)),
    depthOf,
  );
}

/** A group and all that it waits for, directly or not. */
function upTo<T>(group: Group<T>): Set<Group<T>> {
  const found = new Set([group]);
  for (const one of found) for (const earlier of one.waitsFor) found.add(earlier);
  return found;
}
