import { openBackup, toBackUp } from '../../backup/save.ts';
import { unique, uniqueBy } from '../../collections.ts';
import type { Leftover } from '../../leftovers/types.ts';
import type { Journal } from '../../records/journal.ts';
import type { Attempt, StepOutcome } from '../../records/types.ts';
import { Consent } from '../../syntax/consent.ts';
import { targetWords } from '../../syntax/words.ts';
import { list, t } from '../../text/text.ts';
import { approvedSteps, flagsFor, inOrder } from '../approval/steps.ts';
import type { Approval, Ticket } from '../approval/types.ts';
import type { Node } from '../plan/order/graph.ts';
import type { Planned } from '../plan/plan.ts';
import { isOver, isVerified, type Plan } from '../plan/types.ts';
import type { RunContext } from './context.ts';
import { approvedNodes, growthSince } from './decide.ts';
import { addEvent, hasChanged, isDone, type Results } from './results.ts';

/** Updating the record goes over every operation, so within one step it happens at most once in this many milliseconds. */
const WITHIN_A_STEP = 1000;

/** Keeps a run's record and its backup in step with it. */
export async function openRecorder(context: RunContext, journal: Journal) {
  const { approval, attempt } = context;
  const { record } = journal;
  const backup = await openBackup(context, record.attempts.length > 1);
  Object.assign(record, { backupFile: context.backupFile?.path, backedUp: backup.count() });
  const byKey = (leftovers: Leftover[]) => uniqueBy(leftovers, ({ key }) => key);
  let certain = attempt.leftovers;
  /** The plan whose upcoming operations are backed up, and what those may leave behind. */
  let prepared: { planned: Planned; count: number; leftovers: Leftover[] } | undefined;

  let latest: { planned: Planned; results: Results } | undefined;
  let told: { step?: string; at: number } = { at: 0 };

  function tell({ planned, results }: NonNullable<typeof latest>): void {
    attempt.steps = stepOutcomes(planned, approval, results, attempt.steps, record.attempts.at(-2));
    attempt.targets = targetOutcomes(planned.plan);
    record.causes = unique([...record.causes, ...planned.plan.causes.map(({ key }) => key)]).slice(0, 100);
    certain = byKey([...certain, ...leftoversSoFar(planned, results)]);
    attempt.leftovers = byKey([...certain, ...(prepared?.planned === planned ? prepared.leftovers : [])]);
  }

  return {
    /** Brings the attempt up to date in memory. The next heartbeat writes it. `step` names the one that is about to run. */
    update(planned: Planned, results: Results, step?: string): void {
      const goesOn = step !== undefined && step === told.step && planned === latest?.planned;
      latest = { planned, results };
      if (goesOn && Date.now() - told.at < WITHIN_A_STEP) return;
      tell(latest);
      told = { step, at: Date.now() };
    },

    /** Backs up, and writes down what will be left behind: if the run dies, no later inspection can tell. */
    async prepare(planned: Planned, upcoming: Node[], results: Results): Promise<void> {
      if (prepared?.planned === planned && upcoming.length <= prepared.count) return;
      prepared = { planned, count: upcoming.length, leftovers: planned.leftoversOf(upcoming) };
      attempt.leftovers = byKey([...certain, ...prepared.leftovers]);
      context.report(t`saving manifests`);
      const [hasSaved] = await Promise.all([backup.save(toBackUp(planned, upcoming, results)), context.save(journal)]);
      if (hasSaved) addEvent(results, { kind: 'saved', at: Date.now() });
      record.backedUp = backup.count();
    },

    lacks: (planned: Planned, results: Results): boolean => backup.lacks(toBackUp(planned, [], results)),

    /** Tells the last results, and forgets what operations that never ran would have left behind. */
    close(): void {
      if (latest) tell(latest);
      attempt.leftovers = certain;
    },
  };
}

export type Recorder = Awaited<ReturnType<typeof openRecorder>>;

/**
 * What has become of each step of the approved plan. `known` are the outcomes as last told, which describe the steps
 * that the fresh plan no longer has. `earlier` is the attempt before this one.
 */
export function stepOutcomes(
  planned: Planned,
  approval: Approval,
  results: Results,
  known: StepOutcome[],
  earlier?: Attempt,
): StepOutcome[] {
  const { plan, batches, blocked } = planned;
  const { steps } = approval.ticket;
  const fresh = new Map(
    batches.flatMap((batch, index) => batch.map((node) => [node.fingerprint, { node, step: plan.steps[index] }])),
  );
  const approved = new Set(approvedNodes(planned, approval));
  const hasGrown = growthSince(approval);
  const flagsOf = flagsFor((consent) => approvedSteps(plan.steps, consent));
  const finished = plan.targets.every(isVerified);
  const shown = new Set(steps.flatMap(({ fingerprints }) => fingerprints));
  // A step that the fresh plan lacks was not needed, unless that plan refuses, or does something else instead.
  const isOutdated =
    !finished &&
    (plan.refusals.length > 0 ||
      (!results.changedAt && (blocked.size > 0 || [...fresh.keys()].some((one) => !shown.has(one)))));

  const outcomes = steps.map(({ number, summary, needs, fingerprints }, index): StepOutcome => {
    const remaining = fingerprints.flatMap((fingerprint) => fresh.get(fingerprint) ?? []);
    const freshSteps = unique(remaining.flatMap(({ step }) => step ?? []));
    const before = earlier?.steps.find((step) => step.number === number);
    const own = fingerprints.flatMap((fingerprint) => results.of.get(fingerprint) ?? []);
    const failures = own.filter((result) => result.outcome === 'failed');
    const changed = own.filter(hasChanged).length + (before?.changed ?? 0);
    const open = finished ? [] : remaining.map(({ node }) => node).filter((node) => !isDone(results, node));

    function ending(): Pick<StepOutcome, 'status' | 'error'> {
      const many = failures.length > 1 ? t` (${failures.length} objects)` : [];
      if (failures[0]) return { status: 'failed', error: t`${failures[0].error}${many}` };
      if (open.some(hasGrown)) return { status: 'left-out', error: t`it would now destroy more than this plan showed` };
      if (isOutdated && !remaining.length && !changed && !before)
        return { status: 'left-out', error: t`this plan no longer fits the cluster` };
      if (open.some(({ optional }) => !optional || !changed))
        return { status: open.every((node) => approved.has(node)) ? 'pending' : 'left-out' };
      // An attempt that died may have done this step without living to say so.
      const diedAtIt = before?.status === 'pending' && !earlier?.endedAt && !remaining.length;
      return { status: changed || diedAtIt ? 'done' : 'unneeded' };
    }
    return {
      number,
      summary:
        known[index]?.summary ?? before?.summary ?? freshSteps[0]?.summary ?? summary ?? t`step ${number} of the plan`,
      needs: inOrder([...(known[index]?.needs ?? needs), ...freshSteps.flatMap(flagsOf)]),
      ...ending(),
      changed: Math.min(changed, fingerprints.length),
      milliseconds: own.reduce((most, { milliseconds }) => Math.max(most, milliseconds), before?.milliseconds ?? 0),
    };
  });
  return behindFailures(outcomes, steps);
}

/** No further flag would run a step that depends on one that has failed. */
function behindFailures(outcomes: StepOutcome[], steps: Ticket['steps']): StepOutcome[] {
  const failed = outcomes.flatMap(({ status, number }) => (status === 'failed' ? number : []));
  if (!failed.length) return outcomes;
  const reachable = new Set(approvedSteps(steps, Consent.options, failed).map(({ number }) => number));
  return outcomes.map((outcome) =>
    outcome.status === 'left-out' && !outcome.error && !reachable.has(outcome.number)
      ? { ...outcome, error: t`it needs a step that failed` }
      : outcome,
  );
}

export function targetOutcomes({ targets, causes }: Plan): Attempt['targets'] {
  const comesBack = new Map(
    causes.flatMap(({ kind, targets, summary }) =>
      kind === 'comes-back' ? targets.map((index) => [index, summary]) : [],
    ),
  );
  return targets.map(({ target, state, unverified, survivors }, index) => {
    const words = targetWords(target);
    if (state === 'missing') return { words, outcome: 'incomplete' };
    if (!isOver(state)) return { words, outcome: 'remains' };
    if (unverified.length) return { words, outcome: 'unverified', detail: t`${list(unverified)} could not be read.` };
    const again = comesBack.get(index);
    if (!survivors) return { words, outcome: state, detail: again };
    return { words, outcome: state, hasSurvivors: true, detail: again ? t`${survivors} ${again}` : survivors };
  });
}

/** What is left behind by the operations that were performed, or whose reply never came. */
export function leftoversSoFar(planned: Planned, { of }: Results): Leftover[] {
  const landed = planned.batches.flat().filter(({ fingerprint }) => {
    const result = of.get(fingerprint);
    return result && (result.outcome !== 'failed' || result.cause === 'no answer');
  });
  const isSetGoing = landed.length > 0 || planned.plan.targets.every(isVerified);
  return isSetGoing ? planned.leftoversOf(landed) : [];
}
