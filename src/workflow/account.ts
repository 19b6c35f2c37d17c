import type { Ledger } from '../execute/ledger.ts';
import type { Approval } from '../model/approval.ts';
import { groupBy, unique } from '../model/collections.ts';
import { isOver, type Plan, type TargetStatus } from '../model/plan.ts';
import { Problem } from '../model/problem.ts';
import type { Attempt, StepOutcome } from '../model/record.ts';
import { flagsFor, inOrder } from '../model/steps.ts';
import { targetWords } from '../model/target.ts';
import { list, t } from '../model/text.ts';
import type { Work } from '../plan/plan.ts';
import type { Identified } from '../plan/steps.ts';
import { growthSince } from './choice.ts';

/** Makes the function that tells what has become of each approved step. `earlier` is the attempt before this one. */
export function stepAccount({ ticket, consent, skip }: Approval, ledger: Ledger, earlier?: Attempt) {
  const described = new Map<number, Pick<StepOutcome, 'summary' | 'needs'>>();
  const hasGrown = growthSince(ticket);
  const planned = new Set(ticket.steps.flatMap(({ fingerprints }) => fingerprints));

  return (work: Work, chosen: Set<Identified>, finished: boolean): StepOutcome[] => {
    const fresh = new Map(
      work.batches.flatMap((batch, index) =>
        batch.map((operation) => [operation.fingerprint, { operation, step: work.plan.steps[index] }]),
      ),
    );
    // A step that is missing from the fresh plan was not needed, unless that plan refuses or does something else instead.
    const isOutdated =
      !finished && !ledger.changedAt && (work.blocked.size > 0 || [...fresh.keys()].some((one) => !planned.has(one)));
    return ticket.steps.map(({ number, needs, fingerprints }): StepOutcome => {
      const remaining = fingerprints.flatMap((fingerprint) => fresh.get(fingerprint) ?? []);
      const before = earlier?.steps.find((step) => step.number === number);
      const steps = unique(remaining.flatMap(({ step }) => step ?? []));
      const description = described.get(number) ?? {
        summary: before?.summary ?? steps[0]?.summary ?? t`step ${number} of the plan`,
        needs,
      };
      description.needs = inOrder([...description.needs, ...steps.flatMap((step) => flagsFor(step, work.plan.steps))]);
      if (steps.length) described.set(number, description);

      const results = fingerprints.flatMap((fingerprint) => ledger.resultOf(fingerprint) ?? []);
      const failures = results.flatMap(({ result }) => (result instanceof Problem ? result : []));
      const changed =
        results.filter(({ result }) => result === 'changed' || result === 'reinspect').length + (before?.changed ?? 0);
      const open = finished ? [] : remaining.filter(({ operation }) => !ledger.isDone(operation));
      const withheld = skip.includes(number) || needs.some((kind) => !consent.includes(kind));
      const heldBack = open.some(({ operation }) => hasGrown(operation))
        ? t`it would now destroy more than this plan showed`
        : isOutdated && !remaining.length && !changed && !before
          ? t`this plan no longer fits the cluster`
          : undefined;
      const status = (): StepOutcome['status'] => {
        if (failures.length) return 'failed';
        if (heldBack) return 'left-out';
        if (open.some(({ operation }) => !operation.optional || !changed))
          return withheld || open.some(({ operation }) => !chosen.has(operation)) ? 'left-out' : 'pending';
        // An attempt that died may have done this step without living to say so.
        return changed || (before?.status === 'pending' && !earlier?.endedAt && !remaining.length)
          ? 'done'
          : 'unneeded';
      };
      return {
        number,
        ...description,
        status: status(),
        changed: Math.min(changed, fingerprints.length),
        milliseconds: results.reduce(
          (most, { milliseconds }) => Math.max(most, milliseconds),
          before?.milliseconds ?? 0,
        ),
        error: failures[0]
          ? t`${failures[0].text}${failures.length > 1 ? t` (${failures.length} objects)` : []}`
          : heldBack,
      };
    });
  };
}

export const isVerified = ({ state, unverified }: TargetStatus): boolean => isOver(state) && !unverified.length;

export function targetAccount({ targets, causes }: Plan): Attempt['targets'] {
  const causesOf = groupBy(
    causes.flatMap((cause) => cause.targets.map((index) => ({ index, cause }))),
    ({ index }) => index,
  );
  return targets.map(({ target, state, unverified }, index) => {
    const words = targetWords(target);
    const own = causesOf.get(index)?.map(({ cause }) => cause) ?? [];
    if (!isOver(state)) return { words, outcome: 'remains' };
    if (unverified.length) return { words, outcome: 'unverified', detail: t`${list(unverified)} could not be read.` };
    return { words, outcome: state, detail: own.find(({ kind }) => kind === 'comes-back')?.summary };
  });
}
