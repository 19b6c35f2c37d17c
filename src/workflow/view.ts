import type { Ledger } from '../execute/ledger.ts';
import { inspect } from '../inspect/inspect.ts';
import { createReader } from '../inspect/reader.ts';
import type { Approval } from '../model/approval.ts';
import type { Plan } from '../model/plan.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { plan, type Work } from '../plan/plan.ts';
import type { Identified } from '../plan/steps.ts';
import type { Life } from './attempt.ts';
import { choose } from './choice.ts';

/** One look at the cluster, and what the approval makes of it. */
export interface View {
  snapshot: Snapshot;
  work: Work;
  chosen: Set<Identified>;
}

export function viewOf({ session }: Life, approval: Approval, ledger: Ledger, snapshot: Snapshot): View {
  const work = plan(snapshot, session.cluster.rules, ledger.borrowed);
  return { snapshot, work, chosen: choose(approval, work) };
}

export async function look(life: Life, approval: Approval, ledger: Ledger, previous?: Snapshot): Promise<View> {
  const targets = previous?.scopes.map(({ target }) => target) ?? approval.ticket.targets;
  return viewOf(life, approval, ledger, await inspect(await createReader(life.session.cluster), targets, previous));
}

/** The plan for what remains. It remembers server errors, which no later inspection could see. */
export function followUp({ session }: Life, { snapshot, work }: View, { serverErrors, borrowed }: Ledger): Plan {
  if (!serverErrors.size) return work.plan;
  for (const scope of snapshot.scopes) {
    const failed = scope.members.map(({ item }) => item.uid).filter((uid) => serverErrors.has(uid));
    scope.target = { ...scope.target, failed: failed.length ? failed : undefined };
  }
  return plan(snapshot, session.cluster.rules, borrowed).plan;
}
