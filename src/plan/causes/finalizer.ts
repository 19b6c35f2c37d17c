import { knownOperator, rowText } from '../../catalogue/lookup.ts';
import { groupBy, groups } from '../../data/collections.ts';
import { type Item, refKey } from '../../kubernetes/objects.ts';
import { controllerKey } from '../../model/controller.ts';
import { objectName } from '../../model/plan.ts';
import { type Text, t, words } from '../../text/text.ts';
import type { Diagnose, Facts } from '../finding.ts';
import { targetsOf } from '../operation.ts';
import { linkByLink } from '../order/owners.ts';
import { agree, named } from '../phrases.ts';
import { controllersFate, isAtFault, isInTheWay } from '../teardown/blame.ts';
import { adviceFor } from '../verdict/advice.ts';
import { evidenceFor } from '../verdict/evidence.ts';
import { judgementFor } from '../verdict/look-up.ts';
import { holdsIn, type Standing, standings } from '../verdict/standing.ts';
import { explainWait } from './chain.ts';
import { finalizerRemoval } from './finalizer-removal.ts';
import { guardsIn } from './guards.ts';
import { tooLargeToMark } from './oversized.ts';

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
      const isBlamed = !wait.isAnswer && isAtFault(facts, held, judgement.verdict);
      const cause = {
        kind: 'finalizer' as const,
        key: `finalizer ${name}`,
        summary: t`${named(items)}${facts.where(items)} ${isMarked ? agree(items, 'is', 'are') : t`will be`} held by ${name}, and ${whose} is ${words(judgement.verdict)}.${controllersFate(facts, name, held, judgement.verdict)}${guardsIn(facts).explain(name, items)}${wait.sentences}${complaints[0] ? t` ${complaints[0]}` : []}`,
        evidence: [...evidenceFor(judgement, controller, items[0]), ...complaints.slice(1, 6)],
        controller: {
          finalizer: name,
          verdict: judgement.verdict,
          workloads: judgement.workloads.map(({ workload }) => objectName(workload)),
        },
        advice: wait.advice ?? (isBlamed ? adviceFor(judgement, controller, items) : undefined),
      };
      const blocks = standing.kind === 'lacking';
      const told = isInTheWay(facts, name, held, judgement.verdict)
        ? [{ targets: targetsOf(held), cause, blocks }]
        : [];
      return [...told, ...finalizerRemoval(facts, name, judgement.verdict, group)];
    });
  });
};

/** These standings have an explanation of their own. */
const reasonOf = ({ kind }: Standing) => (['waiting', 'loop', 'lacking'].includes(kind) ? kind : '');

function complaintsOf({ complaints }: Facts, items: Item[]): Text[] {
  const said = items.flatMap((item) => (complaints.get(item.uid) ?? []).map((message) => ({ item, message })));
  return groups(said, ({ message }) => message).map((same) => {
    const by = same.map(({ item }) => item);
    return t`${items.length === 1 ? t`It` : named(by)} ${agree(by, 'reports', 'report')}: ${same[0].message}`;
  });
}
