import type {
  V1LabelSelector,
  V1NamedRuleWithOperations,
  V1ValidatingAdmissionPolicy,
  V1ValidatingWebhookConfiguration,
} from '@kubernetes/client-node';
import { flatMapAsync } from '../../collections.ts';
import {
  isAdmission,
  MutatingPolicies,
  MutatingWebhooks,
  marks,
  namespaceOf,
  Policies,
  ValidatingWebhooks,
} from '../../kube/builtins.ts';
import { type Item, is, type ResourceType, selects, typeName } from '../../kube/objects.ts';
import { serviceIsMissing } from '../../kube/reader/contents.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { take } from '../../kube/reading.ts';
import type { Write } from '../scope.ts';
import type { Interceptor } from '../snapshot.ts';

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
export function intercepts(interceptor: ConfiguredInterceptor, write: Write, namespaces: Map<string, Item>): boolean {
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
