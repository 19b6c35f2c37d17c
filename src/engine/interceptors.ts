import type {
  V1LabelSelector,
  V1NamedRuleWithOperations,
  V1ValidatingAdmissionPolicy,
  V1ValidatingWebhookConfiguration,
} from '@kubernetes/client-node';
import { flatMapAsync, groups } from '../collections.ts';
import { HOME_NAMESPACE } from '../config/rules.ts';
import {
  ConfigMaps,
  Crds,
  foreignFinalizers,
  isAdmission,
  Leases,
  MutatingPolicies,
  MutatingWebhooks,
  marks,
  Namespaces,
  namespaceOf,
  Pods,
  Policies,
  Secrets,
  ValidatingWebhooks,
} from '../kube/builtins.ts';
import { type Item, is, type Ref, type ResourceType, selects, typeName } from '../kube/objects.ts';
import { serviceIsMissing } from '../kube/reader/contents.ts';
import type { Reader } from '../kube/reader/reader.ts';
import { take } from '../kube/reading.ts';
import { containerType, holdsNamespace, type Member, mustGo, type Scope, type Write } from './scope.ts';
import type { Interceptor, Snapshot } from './snapshot.ts';

export interface ConfiguredInterceptor extends Interceptor {
  rules: V1NamedRuleWithOperations[];
  namespaceSelector?: V1LabelSelector;
  objectSelector?: V1LabelSelector;
  mutating: boolean;
  failsClosed: boolean;
  /** Milliseconds. */
  timeout: number;
  dead: boolean;
  /** It carries an exemption, so a dry run that passes proves nothing. */
  onLoan: boolean;
}

const hasLoan = (conditions?: { name: string }[]) => !!conditions?.some(({ name }) => name.startsWith(marks.loan));

export async function readInterceptors(
  reader: Reader,
): Promise<{ interceptors: ConfiguredInterceptor[]; unread: string[] }> {
  const unread: string[] = [];
  async function read<T>(type: ResourceType) {
    const served = reader.served(typeName(type));
    return served ? take(await reader.whole<T>(served), () => unread.push(typeName(type))) : [];
  }
  const webhooks = flatMapAsync([MutatingWebhooks, ValidatingWebhooks], async (type) =>
    flatMapAsync(await read<V1ValidatingWebhookConfiguration>(type), ({ item, body }) =>
      Promise.all(
        (body.webhooks ?? []).map(async (hook, index): Promise<ConfiguredInterceptor> => {
          const { service, url = '' } = hook.clientConfig;
          return {
            item,
            index,
            name: hook.name,
            kind: 'webhook',
            backend: service ? `${service.namespace}/${service.name}` : url.split('/')[2],
            rules: hook.rules ?? [],
            namespaceSelector: hook.namespaceSelector,
            objectSelector: hook.objectSelector,
            mutating: type === MutatingWebhooks,
            failsClosed: hook.failurePolicy !== 'Ignore',
            timeout: (hook.timeoutSeconds ?? 10) * 1000,
            dead: !!service && (await serviceIsMissing(reader, service.namespace, service.name)),
            onLoan: hasLoan(hook.matchConditions),
          };
        }),
      ),
    ),
  );
  const [hooks, policies] = await Promise.all([
    webhooks,
    flatMapAsync([MutatingPolicies, Policies], read<V1ValidatingAdmissionPolicy>),
  ]);
  const asInterceptors = policies.map(({ item, body: { spec } }): ConfiguredInterceptor => {
    const { resourceRules: rules = [], namespaceSelector, objectSelector } = spec?.matchConstraints ?? {};
    const fixed = { kind: 'policy', index: 0, failsClosed: true, timeout: 0, dead: false } as const;
    return {
      ...fixed,
      item,
      name: item.name,
      mutating: is(item, MutatingPolicies),
      rules,
      namespaceSelector,
      objectSelector,
      onLoan: hasLoan(spec?.matchConditions),
    };
  });
  return { interceptors: [...hooks, ...asInterceptors], unread };
}

/** Whether an interceptor may see a write. Versions and match conditions are left for a dry run to judge. */
export function intercepts(
  interceptor: Pick<ConfiguredInterceptor, 'kind' | 'rules' | 'namespaceSelector' | 'objectSelector'>,
  write: Write,
  namespaces: Map<string, Item>,
): boolean {
  const { ref, verb, subresource = '' } = write;
  const isWebhook = is(ref, MutatingWebhooks) || is(ref, ValidatingWebhooks);
  if (isAdmission(ref) && !(isWebhook && interceptor.kind === 'policy')) return false;
  const has = (values: string[] | undefined, wanted: string) => values?.includes(wanted) || values?.includes('*');
  const covers = (pattern: string) => {
    const [resource = '', sub = ''] = pattern.split('/');
    return has([resource], ref.type.resource) && has([sub], subresource);
  };
  const ruled = interceptor.rules.some(
    (rule) =>
      has(rule.operations, verb) &&
      has(rule.apiGroups, ref.type.group) &&
      rule.resources?.some(covers) &&
      has([rule.scope ?? '*'], ref.type.namespaced ? 'Namespaced' : 'Cluster'),
  );
  if (!ruled || !selects(interceptor.objectSelector, 'labels' in ref ? ref.labels : {})) return false;
  const namespace = namespaceOf(ref);
  if (!namespace) return true;
  return selects(
    interceptor.namespaceSelector,
    namespaces.get(namespace)?.labels ?? { 'kubernetes.io/metadata.name': namespace },
  );
}

/** Every change that the targets' deletion needs, by unstick or by a controller. */
export function neededWrites({
  scopes,
  apiServices,
  namespaces,
}: Pick<Snapshot, 'scopes' | 'apiServices' | 'namespaces'>): Write[] {
  const writes = scopes.flatMap((scope) => {
    const apis = holdsNamespace(scope) ? apiServices : [];
    return [
      ...scope.members.filter(mustGo).flatMap(memberWrites),
      ...scope.writes,
      ...otherWrites(scope),
      ...apis.map(({ item }): Write => ({ verb: 'DELETE', ref: item })),
      ...apis.filter(({ dead }) => !dead).map(({ item }): Write => ({ verb: 'CREATE', ref: bare(item) })),
    ].map((write) => ({ ...write, target: scope.index }));
  });
  if (!writes.length && scopes.every(({ corrupt }) => !corrupt.length)) return [];
  const home: Write[] = namespaces.has(HOME_NAMESPACE)
    ? []
    : [{ verb: 'CREATE', ref: { type: Namespaces, name: HOME_NAMESPACE } }];
  for (const type of [ConfigMaps, Leases, Secrets]) {
    const ref = { type, namespace: HOME_NAMESPACE, name: 'unstick-probe' };
    home.push({ verb: 'CREATE', ref }, { verb: 'UPDATE', ref });
  }
  return [...writes, ...home];
}

/** The edits of webhook configurations that let these writes through. unstick's own writes serve every target. */
export function exemptionWrites(blocked: { interceptor: Interceptor; write: Write }[], scopes: Scope[]): Write[] {
  const webhooks = blocked.filter(({ interceptor }) => interceptor.kind === 'webhook');
  return groups(webhooks, ({ interceptor }) => interceptor.item).flatMap((same) => {
    const targets = new Set(same.map(({ write }) => write.target));
    return scopes
      .filter(({ index, members }) => targets.has(index) || (targets.has(undefined) && members.length))
      .map(({ index }): Write => ({ verb: 'UPDATE', ref: same[0].interceptor.item, target: index }));
  });
}

const bare = ({ type, name, namespace }: Ref): Ref => ({ type, name, namespace });

function memberWrites(member: Member): Write[] {
  const { item: ref, role } = member;
  const writes: Write[] = [];
  // A pod is deleted a second time, by its kubelet.
  if (ref.deletedAt === undefined || is(ref, Pods)) writes.push({ verb: 'DELETE', ref, member });
  if (ref.finalizers.length || role === 'record' || is(ref, Namespaces)) {
    writes.push({ verb: 'UPDATE', ref, member, finalizer: foreignFinalizers(ref)[0] ?? ref.finalizers[0] });
  }
  for (const subresource of subresourcesOf(ref)) writes.push({ verb: 'UPDATE', ref, member, subresource });
  return writes;
}

/** Those that Kubernetes writes while it deletes the object. */
function subresourcesOf(item: Item): string[] {
  if (is(item, Namespaces)) return ['status', 'finalize'];
  return is(item, Crds) ? ['status'] : [];
}

function otherWrites({ target, root, members, unreadable }: Scope): Write[] {
  const writes = unreadable.flatMap(({ crd, affects }): Write[] =>
    crd && affects === 'content' ? [{ verb: 'UPDATE', ref: crd }] : [],
  );
  const type = containerType(target);
  if (type && !root && members.some(({ role }) => role === 'content')) {
    const ref = { type, name: target.name };
    writes.push({ verb: 'CREATE', ref }, { verb: 'DELETE', ref }, { verb: 'UPDATE', ref, subresource: 'status' });
  }
  return writes;
}
