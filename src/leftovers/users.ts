import type { V1ClusterRole } from '@kubernetes/client-node';
import { flatMapAsync, memoize } from '../collections.ts';
import { readBindings } from '../controllers/reads.ts';
import { podUses } from '../controllers/templates.ts';
import { serviceCallers } from '../engine/graph/edges/services.ts';
import {
  ApiServices,
  Claims,
  ClusterRoleBindings,
  ClusterRoles,
  isMarkedProtected,
  RoleBindings,
  Roles,
  Volumes,
} from '../kube/builtins.ts';
import { type Item, is, type Ref, type ResourceType, refKey, selects, typeName } from '../kube/objects.ts';
import type { Reader } from '../kube/reader/reader.ts';
import { isAbsent, merge, narrow, type Reading, readingOf, refine } from '../kube/reading.ts';
import { holdingOf } from '../kube/storage.ts';
import { digList, digText } from '../text/json.ts';

/** Where something is that uses an object. A person, a URL or the whole cluster is nowhere. */
type User = Partial<Ref>;
type FindUsers = (reader: Reader, item: Item) => Promise<Reading<User>>;

const subjects: FindUsers = async (reader, { type, namespace, uid }) =>
  refine(await reader.whole(type, { namespace }), (all) =>
    digList(all.find(({ item }) => item.uid === uid)?.body, 'subjects').map((subject) => ({
      namespace: digText(subject, 'namespace'),
    })),
  );

const holders: FindUsers = async (reader, role) => {
  const [bindings, roles] = await Promise.all([reader.once(readBindings), reader.whole<V1ClusterRole>(ClusterRoles)]);
  const takesIn = ({ aggregationRule }: V1ClusterRole) =>
    is(role, ClusterRoles) && aggregationRule?.clusterRoleSelectors?.some((selector) => selects(selector, role.labels));
  return merge<User>([
    refine(bindings, (all) => all.flatMap((one) => (refKey(one.role) === refKey(role) ? one.binding : []))),
    refine(roles, (all) => all.flatMap(({ item, body }) => (takesIn(body) ? item : []))),
  ]);
};

const services: FindUsers = async (reader, { uid }) =>
  narrow(await reader.once(serviceCallers), ({ item }) => item.uid === uid);

const naming =
  (field: string, typesIn: (reader: Reader) => ResourceType[]): FindUsers =>
  async (reader, { name }) =>
    refine(merge(await Promise.all(typesIn(reader).map((type) => reader.whole(type)))), (all) =>
      all
        .filter(({ body }) => digText(body, 'spec', field) === name)
        .map(({ item, body }) => holdingOf(item, body).claim ?? item),
    );

const prioritised: FindUsers = async (reader, { name }) =>
  refine(await reader.once(podUses), (all) => all.flatMap((one) => (one.priorityClass === name ? one.item : [])));

/** The types whose users can all be found. */
const finders: Record<string, FindUsers> = {
  [typeName(ClusterRoleBindings)]: subjects,
  [typeName(RoleBindings)]: subjects,
  [typeName(ClusterRoles)]: holders,
  [typeName(Roles)]: holders,
  [typeName(ApiServices)]: services,
  'validatingwebhookconfigurations.admissionregistration.k8s.io': services,
  'mutatingwebhookconfigurations.admissionregistration.k8s.io': services,
  'priorityclasses.scheduling.k8s.io': prioritised,
  'storageclasses.storage.k8s.io': naming('storageClassName', () => [Claims, Volumes]),
  'ingressclasses.networking.k8s.io': naming('ingressClassName', ({ discovery }) =>
    discovery.types.filter((type) => typeName(type) === 'ingresses.networking.k8s.io'),
  ),
};

/**
 * Those of some objects that are proved to serve one namespace and nothing else. They may use each other, as a binding
 * does its role. One of another type, or whose users could not be read, is never among them.
 */
export async function servingOnly(reader: Reader, namespace: string, items: Item[]): Promise<Item[]> {
  const usersOf = memoize((item: Item) => finders[typeName(item.type)]?.(reader, item) ?? readingOf<User>([]));
  for (let own = items.filter((item) => (typeName(item.type) in finders) && !isMarkedProtected(item)); ; ) {
    const keys = new Set(own.map(refKey));
    const isOutsider = ({ type, name = '', namespace: home }: User) =>
      home !== namespace && !(type && keys.has(refKey({ type, name, namespace: home })));
    const next = await flatMapAsync(own, async (item) =>
      isAbsent(narrow(await usersOf(item), isOutsider)) ? [item] : [],
    );
    if (next.length === own.length) return own;
    own = next;
  }
}
