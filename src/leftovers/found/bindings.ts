import type { V1ClusterRole, V1PolicyRule } from '@kubernetes/client-node';
import { unique } from '../../collections.ts';
import { isStock } from '../../controllers/rbac.ts';
import { ClusterRoleBindings, ClusterRoles, Namespaces, RoleBindings, Roles } from '../../kube/builtins.ts';
import { type Manifest, toItem } from '../../kube/objects.ts';
import { listAs } from '../../kube/reader/listing.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { merge, refine, seenIn } from '../../kube/reading.ts';
import { digList, digText } from '../../text/json.ts';
import { list, t, words } from '../../text/text.ts';
import { wholeObject } from '../check.ts';
import { type FindLeftovers, judged, judgeEach } from './finder.ts';

const has = (values: string[] = [], ...wanted: string[]) => values.some((one) => one === '*' || wanted.includes(one));

/** What a role can let its holder do, the worst first. A role gets the first that one of its rules passes. */
const powers: [string, (rule: V1PolicyRule) => boolean][] = [
  ['do anything', ({ apiGroups, resources, verbs }) => has(apiGroups) && has(resources) && has(verbs)],
  [
    'gain further rights',
    ({ resources, verbs }) =>
      has(resources, 'roles', 'clusterroles', 'users', 'groups', 'serviceaccounts') &&
      has(verbs, 'bind', 'escalate', 'impersonate'),
  ],
  [
    'read Secrets',
    ({ apiGroups, resources, verbs }) => has(apiGroups, '') && has(resources, 'secrets') && has(verbs, 'get', 'list'),
  ],
  ['make changes', ({ verbs }) => has(verbs, 'create', 'update', 'patch', 'delete', 'deletecollection')],
];

/** The place of a binding's role among `powers`, or one past them. */
async function powerOf(reader: Reader, binding: Manifest): Promise<number> {
  const name = digText(binding, 'roleRef', 'name') ?? '';
  const isLocal = digText(binding, 'roleRef', 'kind') === Roles.kind;
  const ref = isLocal ? { type: Roles, name, namespace: binding.metadata.namespace } : { type: ClusterRoles, name };
  const rules = seenIn(await wholeObject(reader, ref)).flatMap(({ body }) => (body as V1ClusterRole).rules ?? []);
  const place = powers.findIndex(([, test]) => rules.some(test));
  return place < 0 ? powers.length : place;
}

const homesOf = (binding: Manifest): string[] =>
  unique(
    digList(binding, 'subjects')
      .filter((subject) => digText(subject, 'kind') === 'ServiceAccount')
      .map((subject) => digText(subject, 'namespace') ?? binding.metadata.namespace ?? ''),
  );

/** The bindings whose ServiceAccounts' namespaces have all gone, the most powerful first. */
export const danglingBindings: FindLeftovers = async (reader) => {
  const namespaces = await reader.list(Namespaces);
  if (!namespaces.complete) return refine(namespaces, () => []);
  const existing = new Set(namespaces.items.map(({ name }) => name));
  const readings = [ClusterRoleBindings, RoleBindings].map((type) =>
    listAs(reader.cluster, type, { whole: true }, (body) => {
      const homes = homesOf(body);
      if (!homes.length || homes.some((home) => existing.has(home))) return undefined;
      const item = toItem(type, body);
      // A platform ships bindings for add-ons that were never installed.
      const isShipped = isStock(item) || 'addonmanager.kubernetes.io/mode' in item.labels || item.owners.length > 0;
      return isShipped || (item.namespace && !existing.has(item.namespace)) ? undefined : { item, body, homes };
    }),
  );
  const candidates = merge(await Promise.all(readings));
  const rated = await Promise.all(
    seenIn(candidates).map(async (one) => ({ ...one, power: await powerOf(reader, one.body) })),
  );
  rated.sort((a, b) => a.power - b.power || +!!a.item.namespace - +!!b.item.namespace);
  return judgeEach(
    refine(candidates, () => rated),
    ({ item, body, homes, power }) => {
      const role = digText(body, 'roleRef', 'name') ?? '';
      const where = item.namespace ? t`in ${item.namespace}` : t`in the whole cluster`;
      const could = powers[power] ? t` Whoever creates that again can ${words(powers[power][0])} ${where}.` : [];
      const evidence = t`It grants ${role} to ServiceAccounts of the namespace ${list(homes)}, which does not exist.${could}`;
      return judged(reader, 'binding', { item, body }, evidence);
    },
  );
};
