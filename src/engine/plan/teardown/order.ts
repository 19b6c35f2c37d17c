import { groupBy, groups, memoize, unique } from '../../../collections.ts';
import { cleanupOf } from '../../../controllers/catalogue/lookup.ts';
import { Crds, FLUX_RELEASES, isAdmission, isSupport } from '../../../kube/builtins.ts';
import { is, refKey, typeName } from '../../../kube/objects.ts';
import type { Consent } from '../../../syntax/consent.ts';
import { listOf, t } from '../../../text/text.ts';
import type { Needs } from '../../graph/graph.ts';
import { recreatorOf } from '../../graph/queries.ts';
import { agree, distinct, fullName, named } from '../../phrases.ts';
import { isBegun, isPending, lineage, type Member, mustGo, type Scope } from '../../scope.ts';
import { cleanupsNeeding, goingIn, leavingUntil } from '../effects/breaks.ts';
import {
  type Advance,
  type Delay,
  type Diagnose,
  deletion,
  type Facts,
  type Finding,
  type Label,
  type Operation,
  providedByDeleting,
  targetsOf,
} from '../finding.ts';
import { gone, milestone, type Prerequisite } from '../order/milestones.ts';
import { keptWithCrds } from './kept.ts';
import { type DueCleanup, sharesGroup } from './relations.ts';
import { type Group, isNewcomer, type Teardown, teardownOf } from './teardown.ts';
import { deleteAhead } from './words.ts';

/** Deletes what controllers clean up after first, and holds back everything that they may need for it. */
export const orderedTeardown: Diagnose = (facts) => {
  const teardown = teardownOf(facts);
  if (!teardown.cleanups.length && !teardown.containers.length) return [];
  const outlasted = outlastedBy(facts, teardown);
  const cleanedUp = new Map(
    [...outlasted].map(([scope, cleanups]) => [
      scope,
      cleared(unique(cleanups.map(({ member, crd }) => crd ?? member)), teardown),
    ]),
  );
  // A controller that still has time is named by the finalizer's own cause.
  const overdue = teardown.cleanups.flatMap(({ member: { item } }) => (facts.isOverdue(item.deletedAt) ? item : []));
  return [
    {
      targets: targetsOf([...teardown.cleanups, ...teardown.containers].map(({ member }) => member)),
      operations: teardown.waves.flatMap((wave, number) => deletions(facts, teardown, wave, number)),
      waits: overdue.length ? [t`${named(overdue)} to go before the rest is deleted`] : [],
      delays: [...amongThemselves(teardown), ...theRest(facts, teardown, cleanedUp)],
      advances: [...advances(facts, teardown), ...crdsFirst(facts, teardown)],
    },
    ...staysOutside(facts),
  ];
};

/** What a cleanup that is called off would have deleted. Keeping it is the point, so it is no to-do. */
function staysOutside(facts: Facts): Finding[] {
  const staying = [...keptWithCrds(facts).values()].flatMap(({ item, crds, calledOff }) =>
    calledOff.flatMap((finalizer) => {
      const cleanup = cleanupOf(facts.catalogue, finalizer, item, facts.bodies.get(item.uid));
      return cleanup.kind === 'deletes' ? { item, crds, finalizer, ...cleanup } : [];
    }),
  );
  return groups(staying, ({ item, finalizer }) => `${finalizer} ${typeName(item.type)}`).map((same) => {
    const { item, crds, finalizer, what } = same[0];
    const items = same.map((one) => one.item);
    const identified = same.filter(({ identifiers }) => identifiers.length);
    const which = identified.length ? t`: ${listOf(identified, ({ identifiers }) => t`(${identifiers})`, 20)}` : [];
    const text = t`${named(items)} ${agree(items, 'goes with its', 'go with their')} CRD, so ${agree(items, 'its', 'their')} controller keeps ${what}${which}.`;
    const key = `kept ${finalizer} ${typeName(item.type)}`;
    return { targets: targetsOf(crds), leftovers: [{ key, text, commands: [], followUp: false }] };
  });
}

/** The waves from this one on are shown as one step. They still go one after another. */
const LAST_WAVE_SHOWN = 9;
const shownAs = (wave = 0) => Math.min(wave, LAST_WAVE_SHOWN);

function deletions(facts: Facts, teardown: Teardown, wave: Group<Member>[], number: number): Operation[] {
  const members = wave
    .flatMap((group) => group.members)
    .filter((member) => member.role !== 'target' && member.item.deletedAt === undefined && teardown.leaderOf(member));
  const label: Label = { key: `ahead ${shownAs(number)}`, say: (subjects) => deleteAhead(facts, subjects) };
  return members.map((member) => {
    // If it comes back, its successor is made for nothing, and is still there when the controller is due to go.
    const isContested =
      teardown.lastChance.has(member) && (recreatorOf(facts.graph, member) !== undefined || isNewcomer(member));
    const begins: Consent[] = isBegun(member.scope) ? [] : ['delete'];
    return deletion(member, {
      label,
      needs: isContested ? [...begins, 'force'] : begins,
      overridesController: isContested,
      provides: [milestone.ahead(member.scope.index, number)],
    });
  });
}

/** These are gone, and there is no point in waiting for that unless their deletion is approved. */
function cleared(members: Member[], { ahead }: Teardown): Prerequisite[] {
  const deleted = members.map((member) =>
    member.role === 'target'
      ? milestone.deleted(member.item)
      : milestone.ahead(member.scope.index, ahead.get(member) ?? 0),
  );
  return [...unique(deleted), gone(members.map(({ item }) => item))];
}

const amongThemselves = (teardown: Teardown): Delay[] =>
  teardown.waves.flat().flatMap(({ members, waitsFor }) => {
    const after = waitsFor.size
      ? cleared(
          [...waitsFor].flatMap((group) => group.members),
          teardown,
        )
      : [];
    return members
      .filter(({ item }) => item.deletedAt === undefined)
      .map((member) => ({ item: member.item, after, name: `wave ${shownAs(teardown.ahead.get(member))}` }));
  });

/** For each target, what the rest of it comes after. */
type CleanedUp = Map<Scope, Prerequisite[]>;

function theRest(facts: Facts, teardown: Teardown, cleanedUp: CleanedUp): Delay[] {
  return facts.doomed
    .filter((member) => cleanedUp.has(member.scope) && !teardown.ahead.has(member))
    .filter((member) => member.role === 'caller' || (isPending(member) && !isReleaseWebhook(member)))
    .map(({ item, scope }) => ({ item, after: cleanedUp.get(scope) ?? [], name: 'after the cleanups' }));
}

/** A release's own webhooks go before everything else of it. */
const isReleaseWebhook = ({ item, scope }: Member) => isAdmission(item) && scope.root === undefined;

/** Whatever has to be done to what goes ahead, and to what goes with that, cannot wait for the rest. */
function advances({ doomed }: Facts, teardown: Teardown): Advance[] {
  return doomed
    .filter((member) => teardown.goesEarly(member))
    .flatMap((member) => {
      const leader = teardown.leaderOf(member);
      return leader ? { item: member.item, before: providedByDeleting(leader) } : [];
    });
}

/** A CRD that goes ahead does not wait for the steps that name its instances. Whoever skips one of those keeps it. */
function crdsFirst({ doomed }: Facts, { cleanups, ahead }: Teardown): Advance[] {
  return unique(cleanups.flatMap(({ crd }) => crd ?? [])).map(({ item }) => ({
    item,
    before: doomed
      .filter((member) => isPending(member) && !ahead.has(member) && typeName(member.item.type) === item.name)
      .map((member) => milestone.deleted(member.item)),
  }));
}

/** For each target, the cleanups that the rest of it has to outlast: its own, and those of others that need it. */
function outlastedBy({ doomed }: Facts, { cleanups, containers, relations }: Teardown): Map<Scope, DueCleanup[]> {
  const { partsOf, referencedBy, containersOf } = relations;
  const pending = doomed.filter(isPending);
  const support = groupBy(
    pending.filter(({ item }) => isSupport(item)),
    ({ item }) => item.namespace,
  );
  const crds = pending.filter(({ item }) => is(item, Crds));

  /** The same for all objects of one type and namespace, which share their controller. */
  const neededByKind = memoize(
    ({ member: { item }, controller }: DueCleanup): Member[] => [
      ...partsOf(controller),
      ...unique(controller.flatMap(({ namespace }) => namespace ?? [])).flatMap((home) => support.get(home) ?? []),
      // Nothing says what these are for, but they were named together with the object.
      ...[item.namespace, undefined].flatMap((where) => support.get(where) ?? []).filter(isNamed),
      ...crds.filter((crd) => sharesGroup(crd.item, item)),
    ],
    ({ member: { item }, finalizers, drivers }) =>
      [typeName(item.type), item.namespace, finalizers, drivers.map(refKey)].join(' '),
  );
  const scopesOf = memoize((members: Member[]) => unique(members.map(({ scope }) => scope)));

  const entries = cleanups.flatMap((cleanup) => {
    const { member } = cleanup;
    const others = [neededByKind(cleanup), referencedBy(member), containersOf(member)].flatMap(scopesOf);
    // The cleanup of a HelmRelease is the uninstall of its release, which therefore cannot wait for it.
    const waiting = others.filter(({ isBundle }) => !isBundle || typeName(member.item.type) !== FLUX_RELEASES);
    return unique([member.scope, ...waiting]).map((scope) => ({ scope, cleanup }));
  });
  for (const cleanup of containers) {
    const others = scopesOf(partsOf(cleanup.controller)).filter((scope) => scope !== cleanup.member.scope);
    entries.push(...others.map((scope) => ({ scope, cleanup })));
  }
  return new Map(
    groups(entries, ({ scope }) => scope).map((same) => [same[0].scope, same.map(({ cleanup }) => cleanup)]),
  );
}

const isNamed = ({ item, scope }: Member) => item === scope.root;

/**
 * A controller or storage driver stays until it has cleaned up after what no step deletes by name: the volumes of deleted
 * claims, what other cleanups take, and what somebody else is deleting just now.
 */
export const stillCleaning: Diagnose = (facts) =>
  facts.scopes.flatMap((scope): Finding[] => {
    const needed = scope.members.flatMap((part) => cleanupsNeeding(facts.graph, part).map((edge) => ({ part, edge })));
    const awaited = needed.filter(({ edge }) => isOnItsWayOut(facts, scope, edge));
    if (!awaited.length) return [];
    const { ahead, relations } = teardownOf(facts);
    const items = distinct(awaited.map(({ edge }) => edge.from));
    const leaders = new Set(items.flatMap(({ uid }) => goingIn(facts).get(uid) ?? []).flatMap(lineage));
    const later = [
      ...scope.members.filter((member) => isPending(member) && !ahead.has(member)),
      ...unique(awaited.map(({ part }) => part))
        .flatMap(relations.withOwners)
        .filter((one) => ahead.has(one) && !leaders.has(one)),
    ];
    const after = [gone(items)];
    const workloads = distinct(awaited.flatMap(({ edge }) => edge.workload ?? []));
    const ends = awaited.map(({ edge }) => leavingUntil(facts, edge)).filter((end) => end > facts.now);
    return [
      {
        targets: later.length ? [scope.index] : [],
        delays: later.map(({ item }) => ({ item, after, name: 'after the cleanups' })),
        waits: [t`${listOf(workloads, fullName)} to clean up after ${named(items)}`],
        changesAt: ends.reduce((soonest, end) => Math.min(soonest, end), Infinity),
      },
    ];
  });

function isOnItsWayOut(facts: Facts, scope: Scope, edge: Needs): boolean {
  const members = goingIn(facts).get(edge.from.uid);
  if (!members) return leavingUntil(facts, edge) > facts.now;
  if (members.some((one) => mustGo(one) || one.isPossible)) return false;
  const own = members.find((one) => one.scope === scope);
  if (!own) return true;
  // Within one target it can go first only if what takes it does. Argo CD and Flux keep an order of their own.
  const taker = lineage(own).find(mustGo);
  return own.role !== 'pruned' && !!taker && (taker.item.deletedAt !== undefined || teardownOf(facts).goesEarly(taker));
}
