import { inspect } from '../inspect/inspect.ts';
import { createReader } from '../inspect/reader.ts';
import { findStuck } from '../inspect/stuck.ts';
import { groups, unique } from '../model/collections.ts';
import type { Scan } from '../model/plan.ts';
import { take } from '../model/reading.ts';
import { count, list, t } from '../model/text.ts';
import { plan } from '../plan/plan.ts';
import { abandonedLoans, describeAbandoned } from '../run/store/abandoned.ts';
import type { Cluster } from './cluster.ts';

/** Everything stuck in a cluster, by root cause. It changes nothing. */
export async function scan(cluster: Cluster): Promise<Scan> {
  const reader = await createReader(cluster);
  const [{ targets, unreadable }, loans] = await Promise.all([findStuck(reader), abandonedLoans(cluster)]);
  const { causes, ...planned } = plan(await inspect(reader, targets), cluster.rules).plan;
  // A built-in finalizer only waits for something else, and coming back is not a reason for being stuck.
  const roots = causes.filter(({ kind }) => kind !== 'built-in' && kind !== 'comes-back');
  const borrowed = take(loans, (gaps) => unreadable.push(...gaps.unreadable)).map(describeAbandoned);
  const unread = unique(unreadable.map(({ type }) => type));
  return {
    cluster: planned.cluster,
    at: planned.at,
    findings: groups(roots, ({ key }) => key)
      .map(([{ targets, ...cause }, ...others]) => ({
        cause: { ...cause, evidence: [...others.map(({ summary }) => summary), ...cause.evidence] },
        targets: unique([...targets, ...others.flatMap((other) => other.targets)]).flatMap(
          (index) => planned.targets[index] ?? [],
        ),
      }))
      .sort((a, b) => b.targets.length - a.targets.length),
    borrowed,
    notes: [
      ...(unread.length ? [t`${count(unread.length, 'type')} could not be scanned: ${list(unread, 10)}.`] : []),
      ...planned.notes,
    ],
  };
}
