import { groups, unique, uniqueBy } from '../data/collections.ts';
import type { Item } from '../kubernetes/objects.ts';
import { type Leftover, reportable } from '../model/leftover.ts';
import type { Plan } from '../model/plan.ts';
import type { Rules } from '../model/rules.ts';
import { isFinished, type Member } from '../model/scope.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { flatten, type Text } from '../text/text.ts';
import { afterServerErrors } from './causes/etcd.ts';
import { causes } from './causes/index.ts';
import { lingering } from './causes/survivors.ts';
import { unexplained } from './causes/unexplained.ts';
import { costOf } from './effects/cautions.ts';
import { type Effects, effectsOf } from './effects/effects.ts';
import { impactOf } from './effects/impact.ts';
import { protectedThings, withForceInKubeSystem } from './effects/protection.ts';
import { reachOf } from './effects/reach.ts';
import { toFacts } from './facts.ts';
import type { Diagnose, Finding } from './finding.ts';
import { inventory } from './inventory.ts';
import { inspectionNotes } from './notes.ts';
import type { Operation } from './operation.ts';
import { milestone } from './order/milestones.ts';
import { type Batch, toBatches, toSteps } from './order/steps.ts';
import { awaited, statusOf, unreadBy } from './status.ts';
import { teardownOf } from './teardown/teardown.ts';
import { type LastRun, whatCanRun } from './what-can-run.ts';

/** A plan, and what it takes to carry it out. */
export interface Planned {
  plan: Plan;
  /** The operations of each of the plan's steps. */
  batches: Batch[];
  /** Targets that cannot finish, whatever is approved. */
  blocked: Set<number>;
  /** Milliseconds until the plan changes by time alone. */
  changesIn: number;
  /** For each target, the objects whose going would end the wait for it. */
  awaited: Item[][];
  /** What has outlived its target, and may go at any moment. */
  lingering: Item[];
  /** What is left behind if these operations run, and what is left behind regardless. */
  leftoversOf(operations: Operation[]): Leftover[];
  effectsOn(targets: number[]): Effects[];
  /** The live Namespace, CRD or owner without whose deletion nothing would delete this member. */
  goesWith(member: Member): Item | undefined;
}

/**
 * Works out causes, steps and leftovers. `own` are the causes that the kinds of target bring. `borrowed` are the
 * exemptions and temporary edits that the present run has in place: they hide their own causes from the snapshot, and a
 * follow-up plan will need them again.
 */
export function planWith(
  own: Diagnose[],
  snapshot: Snapshot,
  rules: Rules,
  borrowed: Operation[],
  lastRun?: LastRun,
): Planned {
  const facts = toFacts(snapshot, rules);
  const diagnosed = [...own, ...causes].flatMap((diagnose) => diagnose(facts)).filter(({ targets }) => targets.length);
  const stillBorrowed = borrowed.filter(({ targets }) =>
    targets.some((index) => facts.scopes[index] && !isFinished(facts.scopes[index])),
  );
  const offered = [...diagnosed.flatMap(({ operations = [] }) => operations), ...stillBorrowed].map((operation) =>
    withForceInKubeSystem(facts, operation),
  );
  const fallbacks = afterServerErrors(facts, offered);
  offered.push(...fallbacks.flatMap(({ operations = [] }) => operations));
  const findings = [
    ...diagnosed,
    ...fallbacks,
    ...unexplained(facts, [...diagnosed, ...fallbacks]),
    ...protectedThings(facts, offered),
  ];

  const { possible, refused, blocked, hasHope, failures } = whatCanRun(facts, offered, findings, lastRun);
  findings.unshift(...failures);
  const ordered = toBatches(possible);

  const open = findings.filter(({ targets }) => !targets.every((index) => refused.has(index)));
  function leftoversOf(run: Operation[]): Leftover[] {
    const actions = new Set(run.map(({ action }) => action));
    const caused = open.filter(({ operations }) => operations?.some(({ action }) => actions.has(action)));
    // A deletion that was not begun leaves nothing, although a cleanup may have run ahead of it.
    const unreached = new Set(possible.flatMap(({ action, provides }) => (actions.has(action) ? [] : provides)));
    const isUnbegun = (target: number) => unreached.has(milestone.begun(target));
    const regardless = open.filter(({ operations, targets }) => !operations?.length && !targets.every(isUnbegun));
    return uniqueBy(
      [...caused, ...regardless].flatMap(({ leftovers = [] }) => leftovers),
      ({ key }) => key,
    );
  }
  const texts = (from: Finding[], pick: (finding: Finding) => Text[] | undefined) =>
    uniqueBy(
      from.flatMap((finding) => pick(finding) ?? []),
      flatten,
    );
  const unfinished = facts.scopes.filter((scope) => !isFinished(scope) && !refused.has(scope.index));
  const shown = unique([
    ...effectsOf(facts, { targets: unfinished.map(({ index }) => index) }),
    ...possible.flatMap(({ effects }) => effects),
  ]);
  const toldCauses = findings.flatMap(({ cause, targets }) => (cause ? [{ evidence: [], ...cause, targets }] : []));
  return {
    plan: {
      cluster: snapshot.cluster,
      at: new Date(snapshot.now).toISOString(),
      targets: snapshot.scopes.map(statusOf),
      cautions: [...costOf(facts, unfinished, possible), ...texts(open, ({ cautions }) => cautions)],
      effects: unique(shown.flatMap(({ fingerprints }) => fingerprints)),
      impact: impactOf(shown, !refused.size && !facts.provisional),
      reach: reachOf(facts, possible, shown),
      causes: groups(toldCauses, ({ summary }) => flatten(summary)).map((same) => ({
        ...same[0],
        targets: same.flatMap(({ targets }) => targets),
      })),
      steps: toSteps(ordered),
      waits: texts(open.filter(hasHope), ({ waits }) => waits),
      refusals: texts(findings, ({ refusal }) => refusal && [refusal]),
      leftovers: reportable(leftoversOf(possible)),
      notes: [...inspectionNotes(facts, borrowed), ...texts(findings, ({ notes }) => notes)],
      inventory: inventory(facts, findings),
      unread: unreadBy(facts.scopes),
      provisional: facts.provisional,
    },
    batches: ordered,
    blocked,
    changesIn:
      findings.reduce((soonest, { changesAt = Infinity }) => Math.min(soonest, changesAt), Infinity) - facts.now,
    awaited: facts.scopes.map(awaited),
    lingering: facts.scopes.flatMap(lingering),
    leftoversOf,
    effectsOn: (targets) => effectsOf(facts, { targets }),
    goesWith(member) {
      const { goesEarly, leaderOf } = teardownOf(facts);
      const leader = member.item.deletedAt === undefined && !goesEarly(member) ? leaderOf(member) : undefined;
      return leader === member ? undefined : leader?.item;
    },
  };
}
