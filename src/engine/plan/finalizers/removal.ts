import { groupBy } from '../../../collections.ts';
import { cleanupOf } from '../../../controllers/catalogue/lookup.ts';
import { controllerKey, type Verdict } from '../../../controllers/types.ts';
import { Namespaces, specFinalizers } from '../../../kube/builtins.ts';
import { is, type Ref } from '../../../kube/objects.ts';
import { duration, type Text, t } from '../../../text/text.ts';
import { finalize, removeFinalizer } from '../../actions/finalizers.ts';
import { awaitedBy, memberOf, waitOf } from '../../graph/queries.ts';
import { named, timeOfDay } from '../../phrases.ts';
import { firstInLineage, hasUnseenContent, type Member } from '../../scope.ts';
import { isAccountedFor, leftUnpruned, mayStillPrune } from '../causes/deployers.ts';
import type { Facts, Finding } from '../finding.ts';
import { type Operation, on, targetsOf } from '../finding.ts';
import { gone, marked, milestone } from '../order/milestones.ts';
import { wentWithThePlan } from '../teardown/words.ts';
import { leftDangling, skippedCleanup } from './skipped-cleanup.ts';
import { type Standing, turnLength } from './standing.ts';
import { guardsIn } from './waits.ts';

type Held = { member: Member; standing: Standing };

/** What the controller is left to do, and until when. */
function turnOf(name: string, held: Held[], now: number): Finding {
  const members = held.map(({ member }) => member);
  const ends = held.flatMap(({ standing }) => ('until' in standing && standing.until > now ? standing.until : []));
  const due = ends.reduce((soonest, end) => Math.min(soonest, end), Infinity);
  const until = due < Infinity ? t`; it has until ${timeOfDay(due)}` : [];
  return {
    targets: targetsOf(members),
    waits: [t`the controller of ${name} to release ${named(members.map(({ item }) => item))}${until}`],
    changesAt: due,
  };
}

/** The steps that take one finalizer off objects whose controllers share a verdict, and the wait for the others. */
export function finalizerRemoval(facts: Facts, name: string, verdict: Verdict, held: Held[]): Finding[] {
  const isGone = verdict === 'gone';
  // With no controller to wait for, an object counts as stuck when its target is, even before Kubernetes has marked it.
  const overdueAbove = firstInLineage(({ item }) => facts.isOverdue(item.deletedAt));
  const isStuck = (member: Member) => facts.isStuck(member.scope) || overdueAbove(member) !== undefined;
  const isOffered = ({ standing }: Held) => isGone || (standing.kind !== 'has time' && standing.kind !== 'waiting');
  const hasTime = ({ standing }: Held) =>
    standing.kind === 'next in line' || (standing.kind === 'overdue elsewhere' && standing.until > facts.now);
  const offered = held.filter(isOffered);
  const [first, ...others] = offered.map(({ member }) => member);
  // The step for one that is next in line tells of its wait itself.
  const turn = turnOf(
    name,
    held.filter((one) => !isOffered(one) || (hasTime(one) && one.standing.kind !== 'next in line')),
    facts.now,
  );
  if (!first) return [turn];

  const invalid = new Map(facts.admission.invalid.map((entry) => [entry.member, entry]));
  const holders = groupBy(
    facts.doomed.filter(({ role }) => role === 'holder'),
    ({ parent }) => parent,
  );

  const guards = guardsIn(facts);
  const isHarmless = (member: Member) =>
    isGone && !invalid.get(member)?.repair && !guards.inUse(name, member.item) && !wentWithThePlan(member, name);
  const isMarker = ({ item }: Member) => waitOf(facts.graph, item, name).leads.some(({ kind }) => kind === 'marker');
  // A marker stands for no cleanup, and a deployer whose objects are all known needs no general words on what it leaves.
  const hasCleanup = (member: Member) => !isAccountedFor(name, member) && !isMarker(member);
  function skipped(member: Member): Operation['skips'] {
    const cleanup = cleanupOf(facts.catalogue, name, member.item, facts.bodies.get(member.item.uid));
    if (cleanup.kind === 'nothing' || !hasCleanup(member)) return undefined;
    return cleanup.kind === 'deletes' ? { leak: cleanup.what } : {};
  }
  const operations = offered.flatMap((one): Operation[] => {
    const { member, standing } = one;
    const { item, scope } = member;
    const { repair, fields = [] } = invalid.get(member) ?? {};
    const namespace = is(item, Namespaces);
    // A namespace's content goes first, and so do a volume's attachments.
    const before = [...facts.inside(member), ...(holders.get(member) ?? []), ...guards.goFirst(name, member)];
    if (standing.kind === 'lacking') before.push(...standing.goFirst);
    // While the controller has time, the step is there to be approved, and only a later inspection lets it run.
    if (hasTime(one)) before.push(member);
    // A claim is not a finalizer's blocker, but it has to go before its volume can.
    before.push(...awaitedBy(facts.graph, item, 'blocker').flatMap((claim) => memberOf(scope, claim) ?? []));
    const earlier = standing.kind === 'next in line' ? standing.after : undefined;
    const unlessDone = earlier
      ? t` if that is still there ${duration(turnLength(facts.rules))} after ${earlier} is off`
      : [];
    const repaired = repair ? fields.join(', ') : '';
    // In Node 20, an object that begins with a spread is slow to make.
    const common = {
      label: {
        key: [controllerKey(name, item.type), verdict, repaired, earlier].join(' '),
        say: (subjects: Ref[]) =>
          t`remove ${name} from ${named(subjects)}${namespace ? t` once it is empty` : []}${repaired ? t`, repairing ${repaired} in the same patch` : []}${unlessDone}`,
      },
      needs: isHarmless(member) && isStuck(member) ? [] : ['force' as const],
      argument: [name, repair],
      overridesController: !isGone || wentWithThePlan(member, name),
      skips: skipped(member),
      provides: [milestone.without(item, name)],
      after: [
        marked(item),
        gone(before.map((other) => other.item)),
        ...guards.requires(name, member),
        ...(earlier ? [milestone.without(item, earlier)] : []),
      ],
      ...on(member),
    };
    const inSpec = namespace && specFinalizers(facts.bodies.get(item.uid)).includes(name);
    // Without its own finalizer, a namespace would go while something unseen may still be in it.
    const unguarded = namespace && !specFinalizers(facts.bodies.get(item.uid)).includes('kubernetes');
    if (unguarded && (scope.corrupt.length || hasUnseenContent(scope))) return [];
    return [
      ...(inSpec ? [{ action: finalize(item, name), ...common }] : []),
      ...(item.finalizers.includes(name) ? [{ action: removeFinalizer(item, name, repair), ...common }] : []),
    ];
  });
  const leftovers = [first, ...others].flatMap((member) => leftUnpruned(facts, name, member));
  const [vague, ...more] = [first, ...others].filter(hasCleanup).map(({ item }) => item);
  if (vague) leftovers.unshift(...skippedCleanup(facts, name, [vague, ...more]));
  leftovers.push(...[first, ...others].flatMap(({ item }) => leftDangling(facts, name, item)));
  const tooSoon = [first, ...others].filter((member) => isHarmless(member) && !isStuck(member));
  const notes = [...routineLater(facts, name, tooSoon), ...mayStillPrune(name, [first, ...others])];
  return [{ targets: targetsOf([first, ...others]), operations, leftovers, notes }, turn];
}

/** Someone who can wait a few minutes should not be led to think that it takes `--force`. */
function routineLater({ rules }: Facts, name: string, members: Member[]): Text[] {
  const begun = members.flatMap(({ scope: { deletion } }) => (deletion.state === 'asked' ? deletion.at : []));
  if (!begun.length) return [];
  const due = timeOfDay(begun.reduce((a, b) => Math.max(a, b)) + rules.stuckAfter);
  return [
    t`The deletion is too recent to count as stuck. From ${due} on, a new plan removes ${name} without ${'--force'}.`,
  ];
}
