import { groups, uniqueBy } from '../collections.ts';
import { sharedController } from '../engine/plan/types.ts';
import { abandonedLoans, describeAbandoned } from '../engine/run/loans.ts';
import type { Cluster } from '../kube/api/cluster.ts';
import { createReader, type Reader } from '../kube/reader/reader.ts';
import { take } from '../kube/reading.ts';
import { isRelease } from '../targets/helm/release.ts';
import { inspect } from '../targets/inspect.ts';
import { plan } from '../targets/kinds.ts';
import { onlyToShow } from '../targets/propose.ts';
import { count, list, t } from '../text/text.ts';
import { readBreakage } from './breakage.ts';
import { hazardNotes, hazardsIn } from './hazards.ts';
import { findStuck, sweepCluster } from './stuck.ts';
import type { Scan } from './types.ts';

async function findHazards(reader: Reader): Promise<Pick<Scan, 'hazards' | 'notes'>> {
  const breakage = await readBreakage(reader, await reader.once(sweepCluster));
  return { hazards: hazardsIn(breakage), notes: hazardNotes(breakage) };
}

async function diagnoseStuck(reader: Reader) {
  const { targets, unreadable } = await findStuck(reader);
  const all = await inspect(reader, targets);
  // Only its objects may show that an uninstall was undone, and so is not stuck.
  const stuck = all.scopes.filter((scope) => !(isRelease(scope) && scope.release.restored)).map(({ target }) => target);
  const snapshot = stuck.length < all.scopes.length ? await inspect(reader, stuck) : all;
  return { ...plan(onlyToShow(snapshot), reader.cluster.rules).plan, unreadable };
}

/** For `doctor`: only what will make the next deletion hang. */
export const scanHazards = async (cluster: Cluster) => findHazards(await createReader(cluster));

/** Everything stuck in a cluster, by root cause, and its hazards. It changes nothing. */
export async function scan(cluster: Cluster): Promise<Scan> {
  const reader = await createReader(cluster);
  const [{ causes, unreadable, ...planned }, { hazards, notes }, loans] = await Promise.all([
    diagnoseStuck(reader),
    findHazards(reader),
    abandonedLoans(cluster),
  ]);
  // A built-in finalizer only waits for something else, and coming back is not a reason for being stuck.
  const roots = causes.filter(({ kind }) => kind !== 'built-in' && kind !== 'comes-back');
  const borrowed = take(loans, (gaps) => unreadable.push(...gaps.unreadable)).map(describeAbandoned);
  const unread = uniqueBy(unreadable, ({ type }) => type).map(({ type, reason }) => ({ type, reason }));
  const types = unread.map(({ type }) => type);
  return {
    cluster: planned.cluster,
    at: planned.at,
    findings: groups(roots, ({ key }) => key)
      .map((same) => {
        const [{ targets: _, ...cause }, ...others] = same;
        const held = uniqueBy(
          same.flatMap(({ targets, ...told }) => targets.map((index) => ({ index, told }))),
          ({ index }) => index,
        );
        return {
          cause: {
            ...cause,
            evidence: [...others.map(({ summary }) => summary), ...cause.evidence],
            controller: sharedController(same),
          },
          targets: held.flatMap(({ index }) => planned.targets[index] ?? []),
          told: others.length ? held.map(({ told }) => told) : undefined,
        };
      })
      .sort((a, b) => b.targets.length - a.targets.length),
    hazards,
    borrowed,
    unread,
    notes: [
      ...(unread.length ? [t`${count(unread.length, 'type')} could not be scanned: ${list(types, 10)}.`] : []),
      ...planned.notes,
      ...notes,
    ],
  };
}
