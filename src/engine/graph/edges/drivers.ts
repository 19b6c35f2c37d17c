import { cachedOn, flatMapAsync, groupBy, unique } from '../../../collections.ts';
import { CSI_DRIVERS, driverOf, evidentlyServing, isProvisioner } from '../../../controllers/drivers.ts';
import type { Grant } from '../../../controllers/rbac.ts';
import { allows, rightsIn } from '../../../controllers/rbac.ts';
import { readLeases, readsOf } from '../../../controllers/reads.ts';
import type { Runner } from '../../../controllers/workloads.ts';
import { ServiceAccounts, SnapshotContents, Volumes } from '../../../kube/builtins.ts';
import type { Item, Manifest } from '../../../kube/objects.ts';
import { typeName } from '../../../kube/objects.ts';
import type { Reader } from '../../../kube/reader/reader.ts';
import type { Reading } from '../../../kube/reading.ts';
import { isReclaimed, storageKinds } from '../../../kube/storage.ts';
import { digText } from '../../../text/json.ts';
import type { Edge } from '../graph.ts';
import type { FindWithEvidence } from '../search.ts';
import { rightsAtStake } from './operators.ts';
import { allOfKind } from './storage.ts';

/** A provisioner deletes volumes, and a snapshotter releases snapshot contents. */
const servesStorage = ({ role, namespace }: Grant) =>
  namespace === '*' && (allows(role, 'delete', Volumes) || rightsIn(role, SnapshotContents) !== 'none');

/** A volume or snapshot content whose data goes with it needs its storage driver, with or without a finalizer. */
export const drivers: FindWithEvidence = async (search) => {
  const { reader, scopes } = search;
  const stake = await rightsAtStake(search);
  if (!stake.atStake.some(servesStorage)) return [];
  const unread: string[] = [];
  const registry = reader.served(CSI_DRIVERS);
  const [stored, candidates, leases, registered] = await Promise.all([
    flatMapAsync(storageKinds, async (kind) => {
      const all = stake.seen(await allOfKind(reader, kind));
      return all.flatMap((found) => (isReclaimed(found.item, found.body) ? { ...found, kind } : []));
    }),
    provisioners(reader, stake.all.filter(servesStorage), unread),
    readLeases(reader).then(stake.seen),
    registry ? reader.list(registry).then(stake.seen) : [],
  ]);
  stake.missed(unread);

  const byDriver = groupBy(stored, ({ body }) => driverOf(body));
  const evident = new Map(
    [...byDriver.keys(), ...registered.map(({ name }) => name)].map((name) => [
      name,
      name ? evidentlyServing(name, candidates, leases) : [],
    ]),
  );
  const unassigned = candidates.filter((one) => isProvisioner(one) && ![...evident.values()].flat().includes(one));
  // A server before 1.29 does not say when a volume was released. One that a run has released is no older than its plan.
  const plannedAt = Math.max(0, ...scopes.map(({ memory }) => memory.plannedAt ?? 0)) || undefined;

  return flatMapAsync(byDriver, async ([name, same]) => {
    const known = evident.get(name) ?? [];
    const losses = (name && !known.length ? unassigned : known).flatMap(({ workload, account }) =>
      stake
        .partsOf(workload, { type: ServiceAccounts, name: account, namespace: workload.namespace }, servesStorage)
        .map((to) => ({ to, workload, isPossible: !known.length })),
    );
    if (!losses.length) return [];
    return flatMapAsync(same, async ({ item: from, body, kind }) => {
      const claims = claimsByUid(await reader.list(reader.served(typeName(kind.claim)) ?? kind.claim));
      const leavingSince =
        from.deletedAt ?? releasedAt(reader, body, digText(body, 'spec', kind.reference, 'uid'), claims, plannedAt);
      return losses.map((loss): Edge => ({ relation: 'needs', from, as: 'driver', leavingSince, ...loss }));
    });
  });
};

/** Undefined if they could not all be read. */
const claimsByUid = cachedOn((claims: Reading) =>
  claims.complete ? new Map(claims.items.map((claim) => [claim.uid, claim])) : undefined,
);

/** Since when a volume has been waiting for its driver, if its claim is being deleted or has gone. */
function releasedAt(
  { cluster }: Reader,
  body: Manifest,
  claim?: string,
  claims?: Map<string, Item>,
  otherwise?: number,
) {
  const phase = digText(body, 'status', 'phase');
  if (!claim || !claims || phase === 'Failed') return undefined;
  if (claims.has(claim)) return claims.get(claim)?.deletedAt;
  // Kubernetes has yet to notice.
  if (phase === 'Bound') return cluster.kube.now();
  return Date.parse(digText(body, 'status', 'lastPhaseTransitionTime') ?? '') || otherwise;
}

/** The workloads that run as the accounts of these grants. */
function provisioners(reader: Reader, grants: Grant[], unread: string[]): Promise<Runner[]> {
  const accounts = grants.flatMap(({ subject }) => (subject.kind === 'ServiceAccount' ? subject : []));
  return flatMapAsync(
    groupBy(accounts, ({ namespace }) => namespace),
    async ([namespace, same]) => {
      const names = unique(same.map(({ name }) => name));
      const runners = await readsOf(reader, unread).runners(namespace, names, () => false);
      return runners.filter(({ account }) => names.includes(account) || names.includes('*'));
    },
  );
}
