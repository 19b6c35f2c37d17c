import type { V1ClusterRole, V1CronJob, V1Lease, V1Pod, V1RoleBinding } from '@kubernetes/client-node';
import { flatMapAsync, unique, uniqueBy } from '../collections.ts';
import type { ListOptions } from '../kube/api/list.ts';
import { FEW } from '../kube/api/list.ts';
import * as types from '../kube/builtins.ts';
import { type Ref, type ResourceType, typeName } from '../kube/objects.ts';
import type { Found } from '../kube/reader/listing.ts';
import { listAs } from '../kube/reader/listing.ts';
import type { Reader } from '../kube/reader/reader.ts';
import { merge, type Reading, refine, seenIn, take } from '../kube/reading.ts';
import type { Binding } from './rbac.ts';
import { bindingMaker, resolveBindings } from './rbac.ts';
import { accountOf, type Runner, runnersOf, type Template } from './workloads.ts';

const workloadTypes = [types.Deployments, types.StatefulSets, types.DaemonSets];

/** Anybody's binding can name the controller's account, and no selector asks for a role or a subject. */
export async function readBindings(reader: Reader): Promise<Reading<Binding>> {
  const toBinding = bindingMaker();
  const [wide, local] = await Promise.all([
    reader.whole<V1RoleBinding>(types.ClusterRoleBindings),
    listAs(reader.cluster, types.RoleBindings, { whole: true }, (body) => toBinding(body as unknown as V1RoleBinding)),
  ]);
  return merge([refine(wide, (all) => all.flatMap(({ body }) => toBinding(body) ?? [])), local]);
}

export const readRoles = async (reader: Reader): Promise<Reading<Found<V1ClusterRole>>> =>
  merge(await Promise.all([types.ClusterRoles, types.Roles].map((type) => reader.whole<V1ClusterRole>(type))));

export const readLeases = (reader: Reader): Promise<Reading<Found<V1Lease>>> =>
  reader.whole(types.Leases, { fieldSelector: 'metadata.namespace!=kube-node-lease' });

/** Reads that note in `unread` what they could not see. */
export function readsOf(reader: Reader, unread: string[]) {
  const seen = <T>(reading: Reading<T>) =>
    take(reading, (gaps) =>
      unread.push(...gaps.unreadable.map(({ type }) => type), ...gaps.corrupt.map(({ ref }) => typeName(ref.type))),
    );
  const whole = <T>(wanted: ResourceType[], options?: ListOptions) =>
    flatMapAsync(wanted, async (type) => seen(await reader.whole<T>(type, options)));
  const podsOf = (namespace: string, account: string) =>
    whole<V1Pod>([types.Pods], {
      namespace,
      // Without the ServiceAccount admission plugin, the default account's pods leave the field empty.
      fieldSelector: account === '*' || account === 'default' ? undefined : `spec.serviceAccountName=${account}`,
    });

  return {
    async clusterWide() {
      const [roles, bindings, leases, namespaces] = await Promise.all([
        readRoles(reader).then(seen),
        reader.once(readBindings).then(seen),
        readLeases(reader).then(seen),
        reader.list(types.Namespaces),
      ]);
      // Namespaces only suggest where else to look.
      return {
        ...resolveBindings(roles, bindings),
        leases,
        namespaces: seenIn(namespaces),
      };
    },

    /** Narrows many namespaces to those with a workload whose name `stands out`. A few are cheaper to read as they are. */
    async mayHaveWorkload(namespaces: string[], standsOut: (name: string) => boolean): Promise<string[]> {
      if (namespaces.length <= FEW) return namespaces;
      const workloads = await flatMapAsync(workloadTypes, async (type) => seen(await reader.list(type)));
      const homes = new Set(workloads.flatMap(({ name, namespace }) => (standsOut(name) ? namespace : [])));
      return namespaces.filter((namespace) => homes.has(namespace));
    },

    /** A namespace's workloads. Pods are read only for the given accounts, and for workloads whose name `stands out`. */
    async runners(namespace: string, accounts: string[], standsOut: (name: string) => boolean): Promise<Runner[]> {
      const [templates] = await Promise.all([
        whole<Template>(workloadTypes, { namespace }),
        flatMapAsync(accounts, (account) => podsOf(namespace, account)),
      ]);
      const more = templates
        .filter(({ item }) => standsOut(item.name))
        .map(({ body }) => accountOf(body.spec?.template.spec));
      // The reader remembers the first lists.
      const pods = await flatMapAsync(unique([...accounts, ...more]), (account) => podsOf(namespace, account));
      const distinct = uniqueBy(pods, ({ item }) => item.uid);
      return runnersOf(templates, distinct, reader.cluster.kube.now());
    },

    /** The CronJobs and stored tokens of a namespace's accounts. Only the metadata of a token is read. */
    async uses(namespace: string): Promise<{ account?: string; by: Ref }[]> {
      const options = { namespace, fieldSelector: 'type=kubernetes.io/service-account-token' };
      const [cronJobs, tokens] = await Promise.all([
        whole<V1CronJob>([reader.served(typeName(types.CronJobs)) ?? types.CronJobs], { namespace }),
        listAs(reader.cluster, types.Secrets, options, ({ metadata: { name, annotations } }) => ({
          account: annotations?.['kubernetes.io/service-account.name'],
          by: { type: types.Secrets, name, namespace },
        })),
      ]);
      return [
        ...cronJobs.map(({ item, body }) => ({
          account: accountOf(body.spec?.jobTemplate.spec?.template.spec),
          by: item,
        })),
        ...seen(tokens),
      ];
    },
  };
}
