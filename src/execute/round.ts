import { asApiError } from '../kube/errors.ts';
import type { Action } from '../model/action.ts';
import { Problem } from '../model/problem.ts';
import { t } from '../model/text.ts';
import type { Identified } from '../plan/steps.ts';
import { type Condition, check, wasMet } from './conditions.ts';
import type { Ledger } from './ledger.ts';
import { putBack } from './loans.ts';
import type { Effect, Session } from './session.ts';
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

const UNNAMED = new Problem(t`The API server would not tell unstick its own user name, which the exemption needs.`);

/** The namespace controller acts this long after a nudge. */
const NUDGE_DELAY = 5000;

/** Runs, in order, every operation whose turn comes. Says whether the cluster has to be inspected before any more. */
export async function runRound(
  { session, ledger, guard, onStep }: Round,
  batches: Identified[][],
): Promise<'reinspect' | 'wait'> {
  const turn = turns(ledger);
  const started = Date.now();
  const loansBefore = session.loans.length;
  const effects = new Set<Effect | Problem>();
  const open = (operations: Identified[]) => operations.filter((operation) => isOpen(ledger, operation));
  const ofKind = (kind: Action['kind']) => batches.filter(([first]) => first?.action.kind === kind);

  async function run(operations: Identified[]): Promise<void> {
    const candidates = operations.filter(turn.has);
    const unmet = candidates.flatMap(({ awaits }): Condition[] => (awaits && !wasMet(awaits) ? [awaits] : []));
    // Only a change of ours can have met a condition so soon. One that cannot be read is left to the next inspection.
    const fresh = unmet.length && ledger.changedAt >= started && (await check(session.kube, unmet).catch(asApiError));
    const due = candidates.filter(({ awaits }) => (typeof fresh === 'function' ? fresh : wasMet)(awaits));
    if (!due.length) return;
    if (due[0]?.action.kind !== 'nudge') onStep(due);
    const began = Date.now();
    await performStep(session, due, guard, (operation, result) => {
      ledger.note(operation, result, Date.now() - began);
      effects.add(result);
    });
  }

  // One webhook can block the question that another's exemption needs answered, so exemptions get two passes.
  const exemptions = ofKind('exempt');
  for (const batch of [...exemptions, ...exemptions]) await run(open(batch));
  for (const operation of open(exemptions.flat().filter(turn.has))) ledger.note(operation, UNNAMED, 0);
  for (const batch of exemptions) turn.passed(batch);

  // Nudging a namespace first lets the delay pass during the other steps. A type that is yet to be served comes before.
  const early = new Set(
    ofKind('edit-crd').length
      ? []
      : ofKind('nudge')
          .flat()
          .filter(({ awaits }) => !awaits),
  );
  await run([...early]);

  for (const batch of batches.filter((other) => !exemptions.includes(other))) {
    if (effects.has('reinspect')) break;
    const nudgesStillCount = Date.now() - started < NUDGE_DELAY - 1000;
    const wanted =
      batch[0]?.action.kind === 'nudge' ? batch.filter((one) => !(early.has(one) && nudgesStillCount)) : open(batch);
    await run(wanted.filter(({ last }) => !last));
    await run(wanted.filter(({ last }) => last));
    turn.passed(batch);
  }

  // A schema is switched off only while the patches that need it are made.
  for (const loan of session.loans.slice(loansBefore)) {
    if (loan.what.kind !== 'crd' || !loan.what.edits.some(({ field }) => field === 'schema')) continue;
    await putBack(session.kube, loan);
    session.loans.splice(session.loans.indexOf(loan), 1);
  }
  return effects.has('reinspect') ? 'reinspect' : 'wait';
}
