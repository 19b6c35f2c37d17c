import { cachedOn, groupBy, memoize } from '../../../collections.ts';
import type { Rules } from '../../../config/rules.ts';
import { cleanupOf } from '../../../controllers/catalogue/lookup.ts';
import { isAtWork, judgementFor, mayRun, verdictFor } from '../../../controllers/judge.ts';
import { type History, isMoot, turnKey } from '../../../controllers/waits/types.ts';
import { Crds, foreignFinalizers } from '../../../kube/builtins.ts';
import { is, refKey, typeName } from '../../../kube/objects.ts';
import { awaitedBy, memberOf, usersOf, waitOf } from '../../graph/queries.ts';
import { type Member, mustGo } from '../../scope.ts';
import type { Facts } from '../finding.ts';

/** How long a controller gets, from when it could start. Even an impatient `stuckAfter` leaves it time to notice. */
export const turnLength = ({ stuckAfter }: Rules): number => Math.max(stuckAfter, 30_000);

/** Where a controller that is not gone stands with one finalizer of one object. */
export type Standing =
  /** It has until then, and nothing is taken from it. */
  | { kind: 'has time'; until: number }
  /** It is at work, and goes on once its blockers have gone. Those get the steps. */
  | { kind: 'waiting' }
  /** It waits for something that waits for this object. */
  | { kind: 'loop' }
  /** It lacks something that waiting does not bring. */
  | { kind: 'lacking'; goFirst: Member[] }
  | { kind: 'overdue' }
  /** It is overdue on another object of the target. One that may run still has until then for this one. */
  | { kind: 'overdue elsewhere'; until: number }
  /** It is overdue, but another finalizer comes off the object first, and then it gets a new turn. */
  | { kind: 'next in line'; after: string };

/** Each third party's finalizer on each object that has to go. */
export const holdsIn = ({ doomed, bodies }: Facts): { member: Member; name: string }[] =>
  doomed.flatMap((member) =>
    foreignFinalizers(member.item, bodies.get(member.item.uid)).map((name) => ({ member, name })),
  );

/** Makes the function that tells where each controller stands. */
export const standings = cachedOn(judgeStandings);

function judgeStandings(facts: Facts): (member: Member, finalizer: string) => Standing {
  const { history, now, rules } = facts;
  const turn = turnLength(rules);
  const works = ({ item }: Member, name: string) => isAtWork(judgementFor(facts, item, name));

  /** No step moves a claim or volume that is in use, so the way out through `--force` has to stay. */
  function blockersOf(member: Member, name: string): Member[] {
    const { item, scope } = member;
    const blockers = works(member, name) ? awaitedBy(facts.graph, item, 'blocker', name) : [];
    return blockers
      .flatMap((one) => memberOf(scope, one) ?? [])
      .filter((one) => mustGo(one) && !usersOf(facts.graph, one).length);
  }
  const graph = waitGraph(facts, (member) => member.item.finalizers.flatMap((name) => blockersOf(member, name)));

  function byItself(member: Member, name: string): Standing {
    const { item } = member;
    const blockers = blockersOf(member, name);
    const ahead = blockers.filter((blocker) => !graph.leadsTo(blocker, member));
    if (waitOf(facts.graph, item, name).lack) return { kind: 'lacking', goFirst: ahead };
    const isLoop = ahead.length < blockers.length && graph.opensLoop(member);
    if (blockers.length && !isLoop) return { kind: 'waiting' };
    const renewed = isLoop ? 0 : renewedUntil(member, name);
    if (facts.isOverdue(item.deletedAt) && now >= renewed) return { kind: isLoop ? 'loop' : 'overdue' };
    return { kind: 'has time', until: Math.max((item.deletedAt ?? Infinity) + rules.stuckAfter, renewed) };
  }

  /** A controller's time starts anew when a run has cleared its way or repaired it, and when its pods are new. */
  function renewedUntil({ item }: Member, name: string): number {
    const { verdict, workloads } = judgementFor(facts, item, name) ?? {};
    if (verdict === 'scaled to zero' || verdict === 'gone') return 0;
    const unblockedAt = history.unblockedAt.get(turnKey(name, item)) ?? (history.isUnread ? now : 0);
    const startedAt = (verdict === 'running' && workloads?.[0]?.workload.startedAt) || 0;
    return Math.max(unblockedAt + turn, Math.min(startedAt, now) + rules.stuckAfter);
  }

  /** A controller is known by its finalizer, and by its workload if there is no doubt which that is. */
  function keysOf({ item, scope }: Member, name: string): string[] {
    const workloads = judgementFor(facts, item, name)?.workloads.map(({ workload }) => refKey(workload)) ?? [];
    return [`${name} ${workloads}`, ...(workloads.length === 1 ? workloads : [])].map((key) => `${scope.index} ${key}`);
  }

  /** One that is at work and waits for something is not at fault. */
  function isFailing(member: Member, name: string): boolean {
    const { blockers, users, evictions } = waitOf(facts.graph, member.item, name);
    const isExcused = works(member, name) && blockers.length + users.length + evictions.length > 0;
    const isGone = verdictFor(facts, member.item, name) === 'gone';
    return !isGone && !isExcused && ['overdue', 'lacking'].includes(byItself(member, name).kind);
  }
  const failing = memoize(
    () => new Set(holdsIn(facts).flatMap(({ member, name }) => (isFailing(member, name) ? keysOf(member, name) : []))),
  );

  function withOthers(member: Member, name: string): Standing {
    const own = byItself(member, name);
    const { deletedAt } = member.item;
    const key = turnKey(name, member.item);
    if (own.kind !== 'has time' || history.unblockedAt.has(key)) return own;
    const isForeseen =
      deletedAt === undefined ? keysOf(member, name).some((one) => failing().has(one)) : history.foreseen.has(key);
    if (!isForeseen) return own;
    const hasTurn = mayRun(judgementFor(facts, member.item, name));
    return { kind: 'overdue elsewhere', until: hasTurn ? (deletedAt ?? Infinity) + turn : 0 };
  }

  function isDue(member: Member, name: string): boolean {
    const standing = withOthers(member, name);
    if (verdictFor(facts, member.item, name) === 'gone') return true;
    return 'until' in standing ? standing.kind !== 'has time' && standing.until <= now : standing.kind !== 'waiting';
  }

  /** From the finalizer whose reason has most evidently gone to the one that most evidently stands for a cleanup. */
  const doubts: ((member: Member, name: string) => unknown)[] = [
    ({ item }, name) => verdictFor(facts, item, name) === 'gone',
    ({ item }, name) => waitOf(facts.graph, item, name).leads.some(isMoot),
    (member, name) => !works(member, name) || withOthers(member, name).kind === 'lacking',
    ({ item }, name) => cleanupOf(facts.catalogue, name, item, facts.bodies.get(item.uid)).kind === 'nothing',
    ({ item }, name) => !waitOf(facts.graph, item, name).referrers.length,
    () => true,
  ];

  /** The order in which an object's finalizers come off. A marker is usually added after the cleanup's own. */
  const lineOf = memoize((member: Member): string[] => {
    const rank = (name: string) => doubts.findIndex((test) => test(member, name));
    const names = foreignFinalizers(member.item, facts.bodies.get(member.item.uid));
    return names.toReversed().sort((a, b) => rank(a) - rank(b));
  });

  return (member, name) => {
    const standing = withOthers(member, name);
    const { finalizers, deletedAt } = member.item;
    const hasOwnReason = standing.kind === 'lacking' || standing.kind === 'waiting';
    if (finalizers.length < 2 || hasOwnReason || !facts.isOverdue(deletedAt) || !works(member, name)) return standing;
    const line = lineOf(member);
    const after = line.slice(0, line.indexOf(name)).findLast((other) => isDue(member, other));
    return after ? { kind: 'next in line', after } : standing;
  };
}

function keysWith(facts: Facts, ...kinds: Standing['kind'][]): string[] {
  const standingOf = standings(facts);
  const holds = holdsIn(facts).filter(({ member, name }) => kinds.includes(standingOf(member, name).kind));
  return holds.map(({ member, name }) => turnKey(name, member.item));
}

/** The finalizers whose controllers cannot start yet. Their turns begin when that is last seen. */
export const heldUpIn = (facts: Facts): string[] => keysWith(facts, 'waiting', 'next in line');

/** What a run's next inspection, made at `now`, has to know of this one. */
export const historyAfter = (facts: Facts, now: number): History => ({
  unblockedAt: new Map([...facts.history.unblockedAt, ...heldUpIn(facts).map((key) => [key, now] as const)]),
  foreseen: new Set([...facts.history.foreseen, ...keysWith(facts, 'overdue elsewhere')]),
});

/** Who waits for whom among the members, through controllers and through Kubernetes' own finalizers. */
function waitGraph({ doomed, inside }: Facts, blockersOf: (member: Member) => Member[]) {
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
