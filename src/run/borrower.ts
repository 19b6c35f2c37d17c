import type { Action } from '../actions/action.ts';
import type { Kube } from '../cluster/client.ts';
import { asApiError } from '../cluster/errors.ts';
import type { Approval } from '../model/approval.ts';
import type { Loan } from '../model/loan.ts';
import type { Attempt } from '../model/record.ts';
import { t } from '../text/text.ts';
import { describeLoan, newLoan, noteLoan, putBack } from './store/loans.ts';

/** Keeps an attempt's loans, and puts them back, the latest first. One that cannot be is noted in the attempt. */
export function createBorrower(
  { kube, unstoppable }: { kube: Kube; unstoppable: Kube },
  { approval, attempt, endsAt }: { approval: Approval; attempt: Attempt; endsAt: number },
) {
  const loans: { loan: Loan; action: Action }[] = [];

  async function borrow(what: Loan['what'], action: Action): Promise<Loan> {
    const loan = newLoan(kube, { plan: approval.ticket.id, attempt: attempt.id, what }, endsAt);
    loans.push({ loan, action });
    await noteLoan(kube, loan);
    return loan;
  }

  async function giveBack(test = (_: Action) => true): Promise<void> {
    for (const entry of loans.filter(({ action }) => test(action)).reverse()) {
      loans.splice(loans.indexOf(entry), 1);
      const failure = await putBack(unstoppable, entry.loan).catch(asApiError);
      if (!failure) continue;
      attempt.unreturned.push(
        t`${describeLoan(entry.loan)} could not be put back: ${failure.summary}. Run ${'unstick doctor --fix'}.`,
      );
    }
  }
  return { borrow, giveBack };
}
