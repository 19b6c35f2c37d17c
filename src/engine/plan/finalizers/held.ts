import { groupBy, groups } from '../../../collections.ts';
import { knownOperator, rowText } from '../../../controllers/catalogue/lookup.ts';
import { judgementFor } from '../../../controllers/judge.ts';
import { controllerKey } from '../../../controllers/types.ts';
import { isContainer } from '../../../kube/builtins.ts';
import { type Item, refKey } from '../../../kube/objects.ts';
import { flatten, t, words } from '../../../text/text.ts';
import { thenAwaitingMark } from '../../actions/finalizers.ts';
import { agree, named } from '../../phrases.ts';
import { firstInLineage, type Member } from '../../scope.ts';
import { tooLargeToMark } from '../causes/oversized.ts';
import { type Diagnose, type Facts, type Finding, type Operation, targetsOf } from '../finding.ts';
import { milestone } from '../order/milestones.ts';
import { controllersFate, isAtFault, isInTheWay } from '../teardown/words.ts';
import { objectName } from '../types.ts';
import { adviceFor, evidenceFor, withLog } from './explain.ts';
import { complainsNow, complaintsOf } from './leads.ts';
import { finalizerRemoval } from './removal.ts';
import { repairFor } from './repair.ts';
import { holdsIn, type Standing, standings } from './standing.ts';
import { explainWait, guardsIn } from './waits.ts';

/** Objects that wait for a controller other than Kubernetes' own. */
export const finalizer: Diagnose = (facts) => linkByLink(facts, byController(facts));

const byController: Diagnose = (facts) => {
  // A controller never learns of a deletion that cannot be marked, so it is not what holds that object.
  const unmarkable = new Set(tooLargeToMark(facts));
  const holds = holdsIn(facts).filter(({ member }) => !unmarkable.has(member));
  const standingOf = standings(facts);
  return [...groupBy(holds, ({ member, name }) => controllerKey(name, member.item.type))].flatMap(([key, same]) => {
    const { name } = same[0];
    const controller = facts.controllers.get(key);
    const operator = knownOperator(facts.catalogue, name, same[0].member.item.type);
    const judged = same.map(({ member }) => ({
      member,
      judgement: judgementFor(facts, member.item, name),
      standing: standingOf(member, name),
    }));
    // Each namespace can have a controller of its own.
    const alike = groups(judged, ({ judgement, standing }) =>
      [judgement?.verdict, judgement?.workloads.map(({ workload }) => refKey(workload)), reasonOf(standing)].join(),
    );
    return alike.flatMap((group) => {
      const { judgement, standing } = group[0];
      if (!controller || !judgement) throw new Error(`The inspection has no evidence on ${key}`);
      const held = group.map(({ member }) => member);
      const items = held.map(({ item }) => item) as [Item, ...Item[]];
      const complaints = complaintsOf(facts, items);
      const isMarked = items.some(({ deletedAt }) => deletedAt !== undefined);
      const whose = t`${agree(items, 'its', 'their')} controller${operator ? t` (${rowText(operator, operator.name)})` : []}`;
      const wait = explainWait(facts, name, items, standing);
      // What another of the object's finalizers waits for or lacks is why this one stays, too.
      const isBlamed = !wait.isAnswer && standing.kind !== 'next in line' && isAtFault(facts, held, judgement.verdict);
      const [repair] = held.flatMap((member) => repairFor(facts, member, name) ?? []);
      const tone = wait.tone ?? (complainsNow(facts, items) ? 'trouble' : undefined);
      const own = isBlamed ? adviceFor(judgement, controller, items, { repair, tone }) : undefined;
      const advice =
        wait.advice && standing.kind === 'lacking' ? withLog(wait.advice, judgement) : (wait.advice ?? own);
      const summary = t`${named(items)}${facts.where(items)} ${isMarked ? agree(items, 'is', 'are') : t`will be`} held by ${name}, and ${whose} is ${words(judgement.verdict)}.`;
      // The finalizer that is first in line has all that the object and its controller report.
      const isTold =
        standing.kind === 'next in line' &&
        sharesController(facts, items[0], name, standing.after) &&
        flatten(wait.sentences) === flatten(explainWait(facts, standing.after, items, standing).sentences);
      const cause = {
        kind: 'finalizer' as const,
        key: `finalizer ${name}`,
        summary: isTold
          ? summary
          : t`${summary}${controllersFate(facts, name, held, judgement.verdict)}${guardsIn(facts).explain(name, items)}${wait.sentences}${complaints[0] ? t` ${complaints[0]}` : []}`,
        evidence: isTold
          ? []
          : [...wait.evidence, ...evidenceFor(judgement, controller, items[0]), ...complaints.slice(1, 6)],
        controller: {
          finalizer: name,
          verdict: judgement.verdict,
          workloads: judgement.workloads.map(({ workload }) => objectName(workload)),
        },
        advice: advice && !isTold ? { text: advice.text, commands: advice.commands } : undefined,
        hasCure: !!wait.advice || own?.isCure,
      };
      const blocks = standing.kind === 'lacking' && ('unless forced' as const);
      const told = isInTheWay(facts, name, held, judgement.verdict)
        ? [{ targets: targetsOf(held), cause, blocks }]
        : [];
      return [...told, ...finalizerRemoval(facts, name, judgement.verdict, group)];
    });
  });
};

function sharesController(facts: Facts, item: Item, ...finalizers: string[]): boolean {
  const workloads = finalizers.map((name) => judgementFor(facts, item, name)?.workloads[0]?.workload);
  return new Set(workloads.map((workload) => (workload ? refKey(workload) : {}))).size === 1;
}

/** These standings have an explanation of their own. */
const reasonOf = ({ kind }: Standing) => (['waiting', 'loop', 'lacking', 'next in line'].includes(kind) ? kind : '');

/**
 * The garbage collector marks a dependent only once its owner has gone. So where a dependent that has lost its
 * controller owns further held ones, their finalizers come off one link after another. With that in the graph, a run
 * watches only the next link, and needs no inspection to get to it.
 */
function linkByLink({ now }: Facts, findings: Finding[]): Finding[] {
  const removals = findings.flatMap(({ operations = [] }) => operations);
  const abandoned = new Set(
    removals.flatMap(({ member, overridesController }) => (member && !overridesController ? member : [])),
  );
  const heldAbove = firstInLineage((member) => abandoned.has(member) || member.role !== 'dependent');
  const foregroundAbove = firstInLineage(({ item }) => item.finalizers.includes('foregroundDeletion'));

  function linkBefore(member?: Member): Member | undefined {
    if (member?.role !== 'dependent' || member.item.deletedAt !== undefined || !member.parent) return undefined;
    // Foreground deletion marks dependents while their owner is there, and a Namespace or CRD does so with its content.
    if (foregroundAbove(member.parent)) return undefined;
    const owner = heldAbove(member.parent);
    return owner?.role === 'dependent' && !isContainer(owner.item) ? owner : undefined;
  }
  const behind = groupBy(removals, ({ member }) => linkBefore(member));

  function inItsPlace(removal: Operation): Operation {
    const { member, action, after = [], provides = [] } = removal;
    const before = linkBefore(member);
    const placed = before ? { ...removal, after: [...after, milestone.released(before.item)] } : removal;
    const next = member && behind.get(member)?.[0].member;
    if (!next || removal.overridesController) return placed;
    return {
      ...placed,
      action: thenAwaitingMark(action, next.item, now),
      provides: [...provides, milestone.released(member.item)],
    };
  }
  return findings.map((finding) => ({ ...finding, operations: finding.operations?.map(inItsPlace) }));
}
