import { ServiceAccounts } from '../../kubernetes/builtins.ts';
import type { Candidate, Lease } from '../../model/controller.ts';
import { type Clues, isNamesake } from './clues.ts';
import type { Account, Accounts } from './holders.ts';
import { holderOf } from './leases.ts';
import { isControllerName, tokens } from './names.ts';
import type { Surroundings } from './products.ts';
import { borrows, signsOf } from './signs.ts';
import type { Runner } from './workloads.ts';

/** Each workload that has the rights, the name or the Lease of the controller, and each such account without one. */
export function candidatesOf(clues: Clues, accounts: Accounts, leases: Lease[], around: Surroundings): Candidate[] {
  const find = (namespace: string, name: string) =>
    accounts.all.find((account) => account.namespace === namespace && account.name === name);

  function candidate(account: Account, runner?: Runner, lease?: Lease): Candidate {
    const { name, namespace, grants: _, ...access } = account;
    const signs = signsOf(clues, around, account, runner);
    return {
      account: { type: ServiceAccounts, name, namespace },
      workload: runner?.workload,
      ...access,
      lease,
      signs: lease?.fresh ? [...signs, 'holds the lease'] : signs,
    };
  }

  const used = new Set<Account | undefined>();
  const workloads = around.runners.flatMap((runner) => {
    const { namespace = '' } = runner.workload;
    const [own, shared] = [find(namespace, runner.account), find(namespace, '*')];
    const known = own ?? shared;
    const account: Account = { rights: 'none', mayWriteIn: [], grants: [], ...known, name: runner.account, namespace };
    if (!isSiblingOfAbsent(clues, runner, account)) used.add(own).add(shared);
    if (known && accounts.copies.has(known)) return [];
    const [lease] = leases
      .filter((lease) => lease.certain && holderOf(lease, around.runners) === runner)
      .sort((a, b) => b.renewedAt - a.renewedAt);
    const hasRights = known && accounts.relevant.includes(known);
    return hasRights || lease?.fresh || isNamesake(clues, runner.name) ? [candidate(account, runner, lease)] : [];
  });
  const unused = accounts.relevant.filter((account) => !used.has(account));
  return [...workloads, ...unused.map((account) => candidate(account))];
}

/** `kettle-extensions` running as `kettle-controller` does not account for the workload that this name promises. */
const isSiblingOfAbsent = (clues: Clues, runner: Runner, account: Account) =>
  borrows(runner, account) &&
  isControllerName(account.name) &&
  isNamesake(clues, account.name) &&
  !isControllerName(runner.name) &&
  tokens(runner.name)[0] === tokens(account.name)[0];
