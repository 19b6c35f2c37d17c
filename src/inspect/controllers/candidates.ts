import { ServiceAccounts } from '../../model/builtins.ts';
import type { Candidate, Lease } from '../../model/controller.ts';
import { type Clues, isNamesake } from './clues.ts';
import type { Account } from './holders.ts';
import { holderOf } from './leases.ts';
import { type Surroundings, signsOf } from './signs.ts';
import type { Runner } from './workloads.ts';

interface Accounts {
  all: Account[];
  /** Those that may update the held objects, or once could. */
  relevant: Account[];
  /** Those of the operator's copies that serve other namespaces. */
  copies: Set<Account>;
}

/** Each workload that has the rights, the name or the Lease of the controller, and each such account without one. */
export function candidatesOf(clues: Clues, accounts: Accounts, leases: Lease[], around: Surroundings): Candidate[] {
  const find = (namespace: string, name: string) =>
    accounts.all.find((account) => account.namespace === namespace && account.name === name);

  function candidate(account: Account, runner?: Runner, lease?: Lease): Candidate {
    const { name, namespace, rights, role, mayWriteIn } = account;
    const signs = signsOf(clues, around, account, runner);
    return {
      account: { type: ServiceAccounts, name, namespace },
      workload: runner?.workload,
      rights,
      role,
      mayWriteIn,
      lease,
      signs: lease?.fresh ? [...signs, 'holds the lease'] : signs,
    };
  }

  const used = new Set<Account | undefined>();
  const workloads = around.runners.flatMap((runner) => {
    const { namespace = '' } = runner.workload;
    const [own, shared] = [find(namespace, runner.account), find(namespace, '*')];
    used.add(own).add(shared);
    const account = own ?? shared;
    const held = leases.filter((lease) => lease.certain && holderOf(lease, around.runners) === runner);
    const [lease] = held.sort((a, b) => b.renewedAt - a.renewedAt);
    if (account && accounts.copies.has(account)) return [];
    if (!(account && accounts.relevant.includes(account)) && !lease?.fresh && !isNamesake(clues, runner.name))
      return [];
    return [
      candidate(
        { rights: 'none', mayWriteIn: [], grants: [], ...account, name: runner.account, namespace },
        runner,
        lease,
      ),
    ];
  });
  return [
    ...workloads,
    ...accounts.relevant.filter((account) => !used.has(account)).map((account) => candidate(account)),
  ];
}
