import { asApiError } from '../kube/errors.ts';
import { Problem } from '../model/problem.ts';
import { t } from '../model/text.ts';
import type { Identified } from '../plan/steps.ts';
import { type Condition, check, wasMet } from './conditions.ts';
import type { Ledger } from './ledger.ts';
import { putBack } from './loans.ts';
import type { Session } from './session.ts';
import { performStep } from './step.ts';

export interface Round {
  session: Session;
  ledger: Ledger;
  /** Throws if the run may no longer write. */
  guard(): void;
  onStep(operations: Identified[]): void;
}

/** Which operations have their turn, given those of earlier steps that are still to do. */
function turns(ledger: Ledger) {
  const outstanding = new Set<string>();
  return {
    has: (operation: Identified) =>
      operation.insteadOf
        ? ledger.serverErrors.has(operation.member?.item.uid ?? '')
        : !operation.requires.some((name) => outstanding.has(name)),
    passed(batch: Identified[]) {
      for (const operation of batch)
        if (!ledger.isDone(operation)) for (const name of operation.provides) outstanding.add(name);
    },
  };
}

const isOpen = (ledger: Ledger, operation: Identified) => !ledger.isDone(operation) && !ledger.hasFailed(operation);

/** The open operations that wait for no other: those that can run now, and what the rest wait for. */
export function frontier(batches: Identified[][], ledger: Ledger): { ready: Identified[]; waiting: Identified[] } {
  const turn = turns(ledger);
  const next = batches.flatMap((batch) => {
    const some = batch.filter((operation) => isOpen(ledger, operation) && turn.has(operation));
    turn.passed(batch);
    return some;
  });
  return { ready: next.filter(({ awaits }) => wasMet(awaits)), waiting: next.filter(({ awaits }) => !wasMet(awaits)) };
}

/** Runs, in order, every operation whose turn comes. Says whether the cluster has to be inspected before any more. */
export async function runRound(
  { session, ledger, guard, onStep }: Round,
  batches: Identified[][],
): Promise<'reinspect' | 'wait'> {
  const turn = turns(ledger);
  const started = Date.now();
  const loansBefore = session.loans.length;
  let reinspect = false;
  const postponed: Identified[][] = [];

  async function run(operations: Identified[]): Promise<void> {
    if (!operations.length) return;
    onStep(operations);
    const began = Date.now();
    await performStep(session, operations, guard, (operation, result) => {
      ledger.note(operation, result, Date.now() - began);
      reinspect ||= result === 'reinspect';
      if (result === 'postponed' && operation === operations[0]) postponed.push(operations);
    });
  }
  async function due(operations: Identified[]): Promise<Identified[]> {
    const candidates = operations.filter(turn.has);
    const unmet = candidates.flatMap(({ awaits }): Condition[] => (awaits && !wasMet(awaits) ? [awaits] : []));
    // Only a change of ours can have met a condition so soon. One that cannot be read is left to the next inspection.
    const fresh =
      unmet.length && ledger.changedAt >= started ? await check(session.kube, unmet).catch(asApiError) : wasMet;
    return candidates.filter(({ awaits }) => (fresh instanceof Error ? wasMet : fresh)(awaits));
  }

  const isKind = (kind: string) => (batch: Identified[]) => batch[0]?.action.kind === kind;
  const exemptions = batches.filter(isKind('exempt'));
  for (const batch of exemptions) await run(batch.filter((operation) => isOpen(ledger, operation)));
  for (const batch of postponed.splice(0)) await run(batch);
  for (const batch of postponed) for (const operation of batch) ledger.note(operation, UNNAMED, 0);
  for (const batch of exemptions) turn.passed(batch);

  // The namespace controller acts five seconds after a nudge. Nudging first lets those pass during the other steps.
  const early = batches
    .filter(isKind('nudge'))
    .flat()
    .filter(({ awaits }) => !awaits);
  if (!batches.some(isKind('edit-crd')))
    await performStep(session, early.filter(turn.has), guard, (operation, result) => ledger.note(operation, result, 0));

  for (const batch of batches.filter((other) => !exemptions.includes(other))) {
    if (reinspect) break;
    const stale = Date.now() - started > 4000;
    await run(
      await due(
        batch.filter((operation) =>
          isKind('nudge')(batch)
            ? stale || !early.includes(operation) || !ledger.isDone(operation)
            : isOpen(ledger, operation),
        ),
      ),
    );
    turn.passed(batch);
  }

  // A schema is switched off only while the patches that need it are made.
  for (const loan of session.loans.slice(loansBefore)) {
    if (loan.what.kind !== 'crd' || !loan.what.edits.some(({ field }) => field === 'schema')) continue;
    await putBack(session.kube, loan);
    session.loans.splice(session.loans.indexOf(loan), 1);
  }
  return reinspect ? 'reinspect' : 'wait';
}

const UNNAMED = new Problem(t`The API server would not tell unstick its own user name, which the exemption needs.`);
