import { groupBy, unique, uniqueBy, unlessEmpty } from '../../collections.ts';
import type { Cluster } from '../../kube/api/cluster.ts';
import { typeName } from '../../kube/objects.ts';
import { createReader } from '../../kube/reader/reader.ts';
import type { Target } from '../../syntax/target.ts';
import { inspect } from '../../targets/inspect.ts';
import { plan } from '../../targets/kinds.ts';
import { t } from '../../text/text.ts';
import type { Node } from '../plan/order/graph.ts';
import type { Planned } from '../plan/plan.ts';
import { isVerified, type Plan } from '../plan/types.ts';
import { type Scope, withMemory } from '../scope.ts';
import type { Snapshot } from '../snapshot.ts';
import type { RunContext } from './context.ts';
import { addEvent, type Failure, finalFailure, isDone, type Results } from './results.ts';

export interface Inspection {
  snapshot: Snapshot;
  planned: Planned;
}

/** Gives an inspection once, and then no longer keeps it in memory. A run that inspects again would otherwise hold two. */
export function handOver(inspection?: Inspection): () => Inspection | undefined {
  return () => {
    const given = inspection;
    inspection = undefined;
    return given;
  };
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
  for (const node of planned.batches.flat()) {
    const error = node.action.ifUndone;
    if (!error || !isDone(results, node)) continue;
    const result = { outcome: 'failed', cause: 'other', error } as const;
    addEvent(results, { kind: 'performed', at: Date.now(), node, result, milliseconds: 0 });
  }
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

/**
 * The plan for what remains. Its own run will start without this one's snapshots, so it is made without them too. Only
 * the errors are passed on, which no inspection could see.
 */
export async function followUp({ cluster, report }: RunContext, latest: Inspection, results: Results): Promise<Plan> {
  const failures = [...results.tried.values()].flatMap((node) => {
    const failure = finalFailure(results, node);
    return failure ? { ...failure, node } : [];
  });
  if (!results.changedAt && !results.serverErrors.size && !failures.length) return latest.planned.plan;
  const byTarget = groupBy(
    failures.flatMap((failure) => failure.node.targets.map((target) => ({ ...failure, target }))),
    ({ target }) => target,
  );
  const targets = latest.snapshot.scopes.map((scope) => withLessons(scope, byTarget.get(scope.index) ?? [], results));
  report(t`inspecting`);
  const errors = new Map(failures.map(({ node, error }) => [node.fingerprint, error]));
  const lastRun = { tried: new Set(results.tried.keys()), errors };
  return plan(await inspect(await createReader(cluster), targets), cluster.rules, results.borrowed, lastRun).plan;
}

function withLessons(scope: Scope, failures: (Failure & { node: Node })[], results: Results): Target {
  const target = withMemory(scope);
  const refused = failures.flatMap(({ refusal, node: { action } }) =>
    refusal && action.verb ? { ...refusal, verb: action.verb, type: typeName(action.subject.type) } : [],
  );
  const oversized = failures.flatMap(({ cause, node }) => (cause === 'too large' && node.member?.item.uid) || []);
  return {
    ...target,
    failed: unlessEmpty(scope.members.map(({ item }) => item.uid).filter((uid) => results.serverErrors.has(uid))),
    refused: unlessEmpty(
      uniqueBy([...refused, ...(target.refused ?? [])], ({ verb, type, by }) => `${verb} ${type} ${by.name}`),
    ),
    oversized: unlessEmpty(unique([...oversized, ...(target.oversized ?? [])])),
  };
}
