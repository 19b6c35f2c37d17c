import { cachedOn, groups, unique } from '../../../collections.ts';
import { turnKey } from '../../../controllers/waits/types.ts';
import { list, listOf, type Text, t } from '../../../text/text.ts';
import { restartController, startController } from '../../actions/repair.ts';
import type { Repair } from '../../graph/graph.ts';
import { storedIn } from '../../graph/queries.ts';
import { agree, fullName, named } from '../../phrases.ts';
import type { Member } from '../../scope.ts';
import { beyondLimit } from '../effects/namespace-limit.ts';
import { refusalsFor } from '../effects/protection.ts';
import { type Diagnose, type Facts, type Finding, type Operation, targetsOf } from '../finding.ts';
import { marked } from '../order/milestones.ts';
import { holdsIn, standings } from './standing.ts';

type Hold = { member: Member; name: string };
type Possible = Exclude<Repair, { whyNot: Text }>;

/** The step that repairs a finalizer's controller, or why there is none. */
export type RepairOffer = { finding: Finding } | Extract<Repair, { whyNot: Text }>;

/** Starting or restarting a controller lets its own cleanup run, so that comes before any finalizer is removed. */
export const repair: Diagnose = (facts) =>
  unique(offersIn(facts).values()).flatMap((offer) => ('finding' in offer ? offer.finding : []));

export const repairFor = (facts: Facts, { item }: Member, finalizer: string): RepairOffer | undefined =>
  offersIn(facts).get(turnKey(finalizer, item));

const offersIn = cachedOn((facts: Facts) => {
  const standingOf = standings(facts);
  const wanted = holdsIn(facts).flatMap((hold) => {
    const { member, name } = hold;
    const repair = facts.graph.from(member.item, 'awaits repair').findLast((edge) => edge.finalizer === name)?.repair;
    if (!repair) return [];
    const isStart = 'pods' in repair && !repair.pods.length;
    const isIdle = standingOf(member, name).kind === 'overdue' && !storedIn(facts.graph, member.item).length;
    return isStart || isIdle ? { ...hold, repair } : [];
  });
  return new Map(
    groups(wanted, ({ repair }) => repair).flatMap((same) => {
      const { repair } = same[0];
      const offer = 'whyNot' in repair ? repair : offerOf(facts, repair, same);
      return same.map(({ member, name }) => [turnKey(name, member.item), offer] as const);
    }),
  );
});

function offerOf(
  facts: Facts,
  { workload, pods, pending, unread, scalers }: Possible,
  holds: [Hold, ...Hold[]],
): RepairOffer {
  const isPending = new Set(pending.map(({ uid }) => uid));
  const waiting = facts.scopes.flatMap(({ members }) => members.filter(({ item }) => isPending.has(item.uid)));
  const others = waiting.flatMap(({ item, role }) => (role === 'displaced' ? item : []));
  const held = holds.map(({ member }) => member.item);
  const [pod, ...morePods] = pods;
  const terms = { workload, pending: others, turns: holds.map(({ member, name }) => turnKey(name, member.item)) };
  const operation: Operation = {
    action: pod ? restartController(terms, [pod, ...morePods]) : startController(terms),
    label: {
      key: `repair ${workload.uid}`,
      say: () =>
        pod
          ? t`restart ${fullName(workload)} by deleting ${named(pods)}, and wait for its cleanup`
          : t`start ${fullName(workload)}, wait for its cleanup, and scale it back to zero`,
      risk: () =>
        pod
          ? t`Restarts the controller ${workload.name}, so that it cleans up.`
          : t`Starts the controller ${workload.name} until the run ends. It may be off on purpose.`,
    },
    needs: ['repair'],
    targets: targetsOf(waiting),
    resumes: isPending,
    optional: true,
    after: [marked(held.find(({ deletedAt }) => deletedAt !== undefined) ?? holds[0].member.item)],
  };
  // A repair is one way among several, so protection or a want of rights rules out the step and not the target.
  const [refused] = refusalsFor(facts, [operation], []);
  const whyNot = refused?.refusal ?? beyondLimit(facts, operation);
  if (whyNot) return { whyNot, isSentence: true };

  const known = others.length ? t` It may also finish deleting ${listOf(others, fullName, 10)}.` : [];
  const unknown = unread.length ? t` It may finish deletions among ${list(unread)}, which cannot be read.` : [];
  const besides = others.length || unread.length ? t`${known}${unknown}` : t` No other deletion waits for it.`;
  const scaled = scalers.length
    ? t` ${list(scalers.map(fullName))} may scale it back before it has finished, so pause ${agree(scalers, 'that', 'those')} first.`
    : [];
  const caution = pod
    ? t`With ${'--repair'}, ${fullName(workload)} is down until its new pod is ready, and then resumes all its ordinary work.${besides}`
    : t`With ${'--repair'}, ${fullName(workload)} also resumes all its ordinary work while it runs, and somebody may have stopped it on purpose.${besides}${scaled}`;
  return { finding: { targets: operation.targets, operations: [operation], cautions: [caution] } };
}
