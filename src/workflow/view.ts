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

/**
 * The plan for what remains. Its own run will start without this one's snapshots, so it is made without them too. Only
 * server errors are passed on, which no inspection could see.
 */
export async function followUp(
  life: Life,
  approval: Approval,
  ledger: Ledger,
  { snapshot, work }: View,
): Promise<Plan> {
  if (!ledger.changedAt && !ledger.serverErrors.size) return work.plan;
  const targets = snapshot.scopes.map(({ target, members }) => {
    const failed = members.map(({ item }) => item.uid).filter((uid) => ledger.serverErrors.has(uid));
    return { ...target, failed: failed.length ? failed : undefined };
  });
  return (await look(life, { ...approval, ticket: { ...approval.ticket, targets } }, ledger)).work.plan;
}
