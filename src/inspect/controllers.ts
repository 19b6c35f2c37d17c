import type { V1ClusterRole, V1DaemonSet, V1Deployment, V1Lease, V1Pod, V1RoleBinding } from '@kubernetes/client-node';
import { knownOperator } from '../catalogue/lookup.ts';
import { eachManifest } from '../kube/fetch.ts';
import * as types from '../model/builtins.ts';
import { flatMapAsync, unique, uniqueBy } from '../model/collections.ts';
import type { Controller, Workload } from '../model/controller.ts';
import { type Item, is, type ResourceType, typeName } from '../model/objects.ts';
import { take } from '../model/reading.ts';
import { readCatalogue } from './catalogue.ts';
import type { Found } from './listing.ts';
import { accountName, grantsBySubject, isStock, mayWrite } from './rbac.ts';
import type { Reader } from './reader.ts';
import { tiesTo } from './ties.ts';

type Runner = V1Deployment & V1DaemonSet & V1Pod;

/** Reads, once, everything that can show a controller. */
export async function controllerFinder(reader: Reader) {
  const unread: string[] = [];
  const read = <T>(...wanted: ResourceType[]) =>
    flatMapAsync(wanted, async (type) => take(await reader.whole<T>(type), () => unread.push(typeName(type))));
  const [runners, roles, bindings, leases] = await Promise.all([
    read<Runner>(types.Deployments, types.StatefulSets, types.DaemonSets),
    read<V1ClusterRole>(types.ClusterRoles, types.Roles),
    read<V1RoleBinding>(types.ClusterRoleBindings, types.RoleBindings),
    read<V1Lease>(types.Leases),
  ]);
  const grants = grantsBySubject(roles, bindings);
  const freshLeases = leases.filter(({ item, body }) => {
    const age = reader.cluster.kube.now() - Date.parse(String(body.spec?.renewTime));
    return (
      item.namespace !== 'kube-node-lease' && age < Math.max(2 * (body.spec?.leaseDurationSeconds ?? 0), 60) * 1000
    );
  });

  return async (finalizer: string, holders: [Item, ...Item[]]): Promise<Controller> => {
    const { type } = holders[0];
    const writers = holders.flatMap(({ writers }) => writers.filter((writer) => writer.finalizers.includes(finalizer)));
    const ties = tiesTo(
      finalizer,
      type,
      unique(writers.map(({ manager }) => manager)),
      knownOperator(await reader.once(readCatalogue), finalizer, type),
    );

    function tie({ item, body }: Found<Runner>): Omit<Workload, 'wanted' | 'ready'> | undefined {
      const spec = body.spec?.template?.spec ?? body.spec;
      const account = spec?.serviceAccountName ?? 'default';
      const own = grants.get(accountName(item.namespace, account)) ?? [];
      const shared = ['system:serviceaccounts', `system:serviceaccounts:${item.namespace}`, 'system:authenticated'];
      const all = [...own, ...shared.flatMap((group) => grants.get(group) ?? [])];
      const mayWriteIn = unique(
        all.filter(({ rules }) => rules.some((r) => mayWrite(r, type))).map((g) => g.namespace),
      );
      const rules = own.flatMap((grant) => (grant.stock ? [] : grant.rules));
      const programs = (spec?.containers ?? []).flatMap(({ name, image = '' }) => [name, image.replace(/^.*\//, '')]);
      const byName = !rules.some(ties.namesake) && ties.workload(item.name, programs, mayWriteIn.length > 0);
      const tiedBy = rules.some((rule) => ties.rule(rule, mayWriteIn.length > 0))
        ? 'RBAC'
        : byName
          ? 'name'
          : undefined;
      return tiedBy && { type: item.type, name: item.name, namespace: item.namespace, account, tiedBy, mayWriteIn };
    }
    const examine = (candidates: Found<Runner>[]) =>
      flatMapAsync(candidates, async (runner) => {
        const tied = tie(runner);
        return tied ? [{ ...tied, ...(await health(reader, runner, unread)) }] : [];
      });

    let workloads = await examine(runners);
    const missed = [...unread];
    if (!workloads.length) {
      // Pods are many, so they are only gone through before a controller would be called gone.
      const pods = take(await reader.list(types.Pods), () => missed.push(typeName(types.Pods)));
      workloads = await examine(await barePods(reader, pods));
    }
    const everywhere = workloads.length ? take(await reader.list(type), () => missed.push(typeName(type))) : [];
    return {
      workloads,
      leases: freshLeases
        .filter(({ item, body }) => ties.lease(item.name, body.spec?.holderIdentity ?? ''))
        .map((l) => l.item),
      outsiders: [...grants]
        .filter(
          ([subject, granted]) =>
            !subject.startsWith('system:') && granted.some((g) => !g.stock && g.rules.some(ties.controllersRule)),
        )
        .map(([subject]) => subject),
      roles: roles
        .filter(({ item, body }) => !isStock(item) && body.rules?.some((rule) => ties.rule(rule)))
        .map(({ item }) => item),
      unread: missed,
      waiting: everywhere.filter((item) => item.deletedAt !== undefined && item.finalizers.includes(finalizer)),
    };
  };
}

/** Running pods that no Deployment, StatefulSet or DaemonSet stands for, one of each owner's. */
async function barePods(reader: Reader, pods: Item[]): Promise<Found<Runner>[]> {
  const bare = pods.filter(
    (pod) =>
      pod.deletedAt === undefined &&
      !pod.owners.some(({ kind }) => /^(Stateful|Daemon)Set$/.test(kind)) &&
      !pod.labels['pod-template-hash'],
  );
  const found: Found<Runner>[] = [];
  await eachManifest(
    reader.cluster.kube,
    uniqueBy(bare, (pod) => pod.owners[0]?.uid ?? pod.uid),
    (item, body) => {
      if (!types.podHasFinished(body)) found.push({ item, body: body as Runner });
    },
  );
  return found;
}

async function health(
  reader: Reader,
  { item, body }: Found<Runner>,
  unread: string[],
): Promise<Pick<Workload, 'wanted' | 'ready' | 'trouble'>> {
  const labelSelector = Object.entries(body.spec?.selector?.matchLabels ?? {})
    .map(([key, value]) => `${key}=${value}`)
    .join(',');
  const pods: V1Pod[] = is(item, types.Pods)
    ? [body]
    : take(await reader.whole<V1Pod>(types.Pods, { namespace: item.namespace, labelSelector }), () =>
        unread.push('pods'),
      ).map((pod) => pod.body);
  const isReady = ({ status }: V1Pod) => status?.conditions?.some((c) => c.type === 'Ready' && c.status === 'True');
  const unready = pods.find((pod) => !isReady(pod))?.status;
  return {
    wanted: body.spec?.replicas ?? body.status?.desiredNumberScheduled ?? 1,
    ready: pods.filter(isReady).length,
    trouble: unready?.containerStatuses?.find(({ state }) => state?.waiting)?.state?.waiting?.reason ?? unready?.phase,
  };
}
