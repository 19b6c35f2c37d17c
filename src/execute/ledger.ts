import { ApiError } from '../kube/errors.ts';
import { Problem } from '../model/problem.ts';
import type { Identified } from '../plan/steps.ts';
import type { Effect } from './session.ts';

/** What an attempt has done so far, by fingerprint. */
export function createLedger() {
  const results = new Map<string, { result: Effect | Problem; milliseconds: number }>();
  const ledger = {
    /** The operations whose changes are on loan. */
    borrowed: [] as Identified[],
    /** The targets on which something was changed. */
    touched: new Set<number>(),
    changedAt: 0,
    /** When something was done that lets a controller go on. */
    unblockedAt: 0,
    /** UIDs of objects on which the API server failed for no reason that it names. */
    serverErrors: new Set<string>(),

    note(operation: Identified, result: Effect | Problem, milliseconds: number): void {
      const { action, fingerprint, member, targets } = operation;
      if (result === 'postponed') return;
      const earlier = results.get(fingerprint)?.result;
      results.set(fingerprint, { result: earlier === 'changed' ? earlier : result, milliseconds });
      if (member && isServerError(result)) ledger.serverErrors.add(member.item.uid);
      if (result instanceof Problem || result === 'unneeded') return;
      for (const target of targets) ledger.touched.add(target);
      ledger.changedAt = Date.now();
      if (action.kind !== 'remove-finalizer' && action.kind !== 'nudge') ledger.unblockedAt = Date.now();
      if (action.kind === 'exempt' || action.kind === 'borrow-api' || action.kind === 'edit-crd')
        ledger.borrowed.push(operation);
      // What a webhook refused may get through now.
      if (action.kind !== 'exempt') return;
      for (const [key, other] of results)
        if (other.result instanceof ApiError && other.result.gate) results.delete(key);
    },
    resultOf: (fingerprint: string) => results.get(fingerprint),
    isDone: ({ fingerprint }: Pick<Identified, 'fingerprint'>) => typeof results.get(fingerprint)?.result === 'string',
    /** A write whose reply never came may have. */
    mayHaveLanded({ fingerprint }: Identified): boolean {
      const result = results.get(fingerprint)?.result;
      return (
        result === 'changed' ||
        result === 'reinspect' ||
        result === 'unneeded' ||
        (result instanceof ApiError && result.status === 0)
      );
    },
    hasFailed: ({ fingerprint }: Pick<Identified, 'fingerprint'>) =>
      results.get(fingerprint)?.result instanceof Problem,
  };
  return ledger;
}

export type Ledger = ReturnType<typeof createLedger>;

const isServerError = (result: Effect | Problem) =>
  result instanceof ApiError &&
  result.status >= 500 &&
  !result.gate &&
  !result.stored &&
  !/webhook|admission/i.test(result.raw.message);
