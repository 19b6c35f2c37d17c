import type { Target } from '../commands/target.ts';
import { groupBy, unique, uniqueBy, unlessEmpty } from '../data/collections.ts';
import { createReader } from '../inspect/reads/reader.ts';
import { typeName } from '../kubernetes/objects.ts';
import type { Plan } from '../model/plan.ts';
import type { Scope } from '../model/scope.ts';
import { withMemory } from '../model/scope.ts';
import type { Node } from '../plan/order/graph.ts';
import { inspect } from '../targets/inspect.ts';
import { plan } from '../targets/kinds.ts';
import { t } from '../text/text.ts';
import type { RunContext } from './context.ts';
import type { Inspection } from './look.ts';
import { type Failure, finalFailure, type Results } from './results.ts';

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
