import type { Rules } from '../config/rules.ts';
import type { Operation } from '../engine/plan/finding.ts';
import { type Planned, planWith } from '../engine/plan/plan.ts';
import type { LastRun } from '../engine/plan/what-can-run.ts';
import type { Snapshot } from '../engine/snapshot.ts';
import type { Reader } from '../kube/reader/reader.ts';
import { itemsOrThrow } from '../kube/reading.ts';
import { readRecord } from '../records/records.ts';
import { type RestoreTarget, spellings, type Target, type TargetRequest } from '../syntax/target.ts';
import { expiredKind, isExpiredData, releaseExpired } from './expired.ts';
import { releaseKind } from './helm/kind.ts';
import { namespaceReleases } from './helm/plan/report.ts';
import { uninstall, unlock } from './helm/plan/uninstall.ts';
import type { ResolveOptions, TargetKind } from './kind.ts';
import { ifUnused, leftoversKind, reusedLeftovers } from './leftovers.ts';
import { live, objectKind } from './object/kind.ts';
import { resolveObjects } from './object/resolve.ts';
import { purgeBackup, purgeKind } from './purge/kind.ts';
import { restore, restoreKind } from './restore/kind.ts';
import { restoreData } from './restore/volumes.ts';

const kinds: Record<(Target | TargetRequest)['kind'], TargetKind> = {
  object: objectKind,
  named: objectKind,
  selected: objectKind,
  leftovers: leftoversKind,
  release: releaseKind,
  backup: purgeKind,
  restore: { ...restoreKind, resolve: restoreOrObject },
};

/** The causes that belong to one kind of target. A plan tells them before the common ones. */
const causes = [
  live,
  reusedLeftovers,
  releaseExpired,
  uninstall,
  unlock,
  namespaceReleases,
  restore,
  restoreData,
  purgeBackup,
];

/** What `leftovers KIND` chose is stored as an object or release that is `unused`. */
export function kindOf(target: Target | TargetRequest): TargetKind {
  if (isExpiredData(target)) return expiredKind;
  return 'unused' in target && target.unused ? ifUnused(kinds[target.kind]) : kinds[target.kind];
}

export const plan = (snapshot: Snapshot, rules: Rules, borrowed: Operation[] = [], lastRun?: LastRun): Planned =>
  planWith(causes, snapshot, rules, borrowed, lastRun);

/** Velero's type is called `restore` too, and one of its objects can have a name like a plan id, such as a date. */
async function restoreOrObject(reader: Reader, asked: RestoreTarget, options: ResolveOptions): Promise<Target[]> {
  const { name, namespace = options.defaultNamespace } = asked;
  const { word } = spellings.restore;
  const type =
    options.restoring || !namespace
      ? undefined
      : reader.discovery.types.find(({ kind }) => kind.toLowerCase() === word);
  const isObject =
    type &&
    !(await readRecord(reader.cluster, name)) &&
    itemsOrThrow(await reader.get({ type, name, namespace })).length > 0;
  return isObject
    ? resolveObjects(reader, { kind: 'named', type: word, names: [name], namespace }, options)
    : restoreKind.resolve(reader, asked, options);
}
