import type { Cluster } from '../cluster/cluster.ts';
import type { Target } from '../commands/target.ts';
import { createReader } from '../inspect/reads/reader.ts';
import { isVerified } from '../model/plan.ts';
import { withMemory } from '../model/scope.ts';
import type { Snapshot } from '../model/snapshot.ts';
import type { Planned } from '../plan/plan.ts';
import { inspect } from '../targets/inspect.ts';
import { plan } from '../targets/kinds.ts';
import { t } from '../text/text.ts';
import type { RunContext } from './context.ts';
import { addEvent, type Results } from './results.ts';

export interface Inspection {
  snapshot: Snapshot;
  planned: Planned;
}

/** Inspects the targets and plans for them, unless they have been `inspected` already. */
export async function look(
  { cluster, approval, report }: RunContext,
  results: Results,
  { inspected, previous }: { inspected?: Inspection; previous?: Snapshot } = {},
): Promise<Inspection> {
  report(t`inspecting`);
  const snapshot = inspected?.snapshot ?? (await inspectAgain(cluster, approval.ticket.targets, results, previous));
  const planned = inspected?.planned ?? plan(snapshot, cluster.rules, results.borrowed);
  const unfinished = planned.plan.targets.filter((target) => !isVerified(target)).length;
  addEvent(results, { kind: 'inspected', at: Date.now(), unfinished });
  return { snapshot, planned };
}

async function inspectAgain(cluster: Cluster, approved: Target[], { since }: Results, previous?: Snapshot) {
  const reader = await createReader(cluster);
  const dependents = (previous?.scopes ?? []).flatMap(({ members }) =>
    members.filter(({ role }) => role === 'dependent'),
  );
  // Dependents are listed a generation after their owners, who could still make more. Owners that have gone cannot.
  if (dependents.every(({ parent }) => parent && since.states.get(parent.item.uid) === 'gone')) {
    // A failure surfaces where the listing is awaited.
    for (const { item, parent } of dependents) reader.list(item.type, parent?.item.namespace).catch(() => undefined);
  }
  return inspect(reader, previous?.scopes.map(withMemory) ?? approved, previous);
}
