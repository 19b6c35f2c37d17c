import { cleanupOf } from '../../catalogue/cleanup.ts';
import type { Consent } from '../../commands/consent.ts';
import { groups, unique } from '../../data/collections.ts';
import { recreatorOf } from '../../graph/queries.ts';
import { isAdmission } from '../../kubernetes/builtins.ts';
import { typeName } from '../../kubernetes/objects.ts';
import { isBegun, type Member, type Scope } from '../../model/scope.ts';
import { listOf, t } from '../../text/text.ts';
import type { Advance, Delay, Diagnose, Facts, Finding } from '../finding.ts';
import { deletion, type Label, type Operation, providedByDeleting, targetsOf } from '../operation.ts';
import { gone, milestone, type Prerequisite } from '../order/milestones.ts';
import { agree, named } from '../phrases.ts';
import { outlastedBy } from '../teardown/held-back.ts';
import { keptWithCrds } from '../teardown/kept.ts';
import { isNewcomer, isPending, type Teardown, teardownOf } from '../teardown/teardown.ts';
import type { Group } from '../teardown/waves.ts';
import { deleteAhead } from '../teardown/words.ts';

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
