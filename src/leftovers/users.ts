import type { V1ClusterRole } from '@kubernetes/client-node';
import { flatMapAsync, memoize } from '../collections.ts';
import { APPLICATIONS, KUSTOMIZATIONS, namedOn } from '../controllers/gitops/deployers.ts';
import { readBindings } from '../controllers/reads.ts';
import { podTypes } from '../controllers/templates.ts';
import { serviceCallers } from '../engine/graph/edges/services.ts';
import {
  ApiServices,
  Claims,
  ClusterRoleBindings,
  ClusterRoles,
  FLUX_RELEASES,
  isMarkedProtected,
  RoleBindings,
  Roles,
  Volumes,
} from '../kube/builtins.ts';
import { type Item, is, type Manifest, type Ref, refKey, selects, typeName } from '../kube/objects.ts';
import type { Reader } from '../kube/reader/reader.ts';
import { isAbsent, merge, narrow, type Reading, readingOf, refine } from '../kube/reading.ts';
import { holdingOf } from '../kube/storage.ts';
import { digList, digText } from '../text/json.ts';
import { customTypes, mentionsIn, textsIn } from './mentions.ts';

/** Where something is that uses an object. A person, a URL or the whole cluster is nowhere. */
type User = Partial<Ref>;
type FindUsers = (reader: Reader, item: Item) => Promise<Reading<User>>;

const subjects: FindUsers = async (reader, { type, namespace, uid }) =>
  refine(await reader.whole(type, { namespace }), (all) =>
    digList(all.find(({ item }) => item.uid === uid)?.body, 'subjects').map((subject) => ({
      // Kubernetes stores the namespace of a user or group, and ignores it.
      namespace: digText(subject, 'kind') === 'ServiceAccount' ? digText(subject, 'namespace') : undefined,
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

/** Fields such as `storageClassName`, and the annotations that came before them. */
const CLASS_KEY = /(storage|ingress|priority)[-.]?class(es|names?)?$/i;

/** Whatever names a class, in a template too. A volume stands for its claim. */
function classUsers(reader: Reader) {
  const ingresses = reader.served('ingresses.networking.k8s.io') ?? [];
  const types = [Claims, Volumes, ingresses, podTypes(reader), customTypes(reader)].flat();
  return mentionsIn(reader, types, (body, item) => {
    const names = textsIn([body.spec, body.metadata.annotations], (_, key) => CLASS_KEY.test(key));
    return names.length ? { user: holdingOf(item, body).claim ?? item, names } : undefined;
  });
}

/** A default class serves whatever names none. */
const isDefault = (body: Manifest) =>
  !!body.globalDefault ||
  textsIn(body.metadata.annotations, (text, key) => key.endsWith('/is-default-class') && text === 'true').length > 0;

const naming: FindUsers = async (reader, { type, name }) => {
  const [classes, users] = await Promise.all([reader.whole(type), reader.once(classUsers)]);
  return merge<User>([
    refine(classes, (all) => (all.some(({ item, body }) => item.name === name && isDefault(body)) ? [{}] : [])),
    refine(users, (all) => all.flatMap(({ user, names }) => (names.includes(name) ? user : []))),
  ]);
};

/** The types whose users can all be found. */
const finders: Record<string, FindUsers> = {
  [typeName(ClusterRoleBindings)]: subjects,
  [typeName(RoleBindings)]: subjects,
  [typeName(ClusterRoles)]: holders,
  [typeName(Roles)]: holders,
  [typeName(ApiServices)]: services,
  'validatingwebhookconfigurations.admissionregistration.k8s.io': services,
  'mutatingwebhookconfigurations.admissionregistration.k8s.io': services,
  'priorityclasses.scheduling.k8s.io': naming,
  'storageclasses.storage.k8s.io': naming,
  'ingressclasses.networking.k8s.io': naming,
};

export const isGitOpsManaged = (item: Item): boolean =>
  !!item.gitOpsManagers || [APPLICATIONS, KUSTOMIZATIONS, FLUX_RELEASES].some((type) => namedOn(item, type));

/**
 * Those of some objects that are proved to serve one namespace and nothing else. They may use each other, as a binding
 * does its role. One of another type, one that Argo CD or Flux has deployed, and one whose users could not be read are
 * never among them.
 */
export async function servingOnly(reader: Reader, namespace: string, items: Item[]): Promise<Item[]> {
  const usersOf = memoize((item: Item) => finders[typeName(item.type)]?.(reader, item) ?? readingOf<User>([]));
  const isCandidate = (item: Item) =>
    typeName(item.type) in finders && !isMarkedProtected(item) && !isGitOpsManaged(item);
  for (let own = items.filter(isCandidate); ; ) {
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
