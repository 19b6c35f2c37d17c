import type { V1MatchResources } from '@kubernetes/client-node';
import { groups, unique, unlessEmpty } from '../../collections.ts';
import { marks } from '../../kube/builtins.ts';
import { type Manifest, typeName } from '../../kube/objects.ts';
import { dig, digText } from '../../text/json.ts';
import type { Cover } from '../snapshot.ts';
import { parseLoan } from './loan.ts';

// A policy that cannot find its parameters denies before it looks at match conditions. So its exemption narrows what
// the binding, or the policy itself, matches. Each addition lists one made-up name, which says whose loan it is.

const TAG = 'unstick-loan-';

const fieldOf = (manifest: Manifest) =>
  digText(manifest, 'spec', 'policyName') ? 'matchResources' : 'matchConstraints';

export const matchingOf = (manifest: Manifest) =>
  dig(manifest, 'spec', fieldOf(manifest)) as V1MatchResources | undefined;

const setMatching = (manifest: Manifest, matching?: V1MatchResources) =>
  Object.assign(manifest.spec as object, { [fieldOf(manifest)]: matching });

export function addExclusions(manifest: Manifest, id: string, { namespaces, named }: Cover): void {
  const { namespaceSelector, excludeResourceRules = [], ...rest } = matchingOf(manifest) ?? {};
  const outside = { key: 'kubernetes.io/metadata.name', operator: 'NotIn', values: [TAG + id, ...namespaces] };
  const rules = groups(named, ({ type }) => typeName(type)).map((same) => ({
    apiGroups: [same[0].type.group],
    apiVersions: ['*'],
    resources: [`${same[0].type.resource}/*`],
    operations: ['*'],
    resourceNames: unique([TAG + id, ...same.map(({ name }) => name)]),
  }));
  setMatching(manifest, {
    ...rest,
    namespaceSelector: {
      ...namespaceSelector,
      matchExpressions: [...(namespaceSelector?.matchExpressions ?? []), outside],
    },
    excludeResourceRules: [...excludeResourceRules, ...rules],
  });
}

const idIn = ([first]: string[] = []) => (first?.startsWith(TAG) ? first.slice(TAG.length) : undefined);

export const exclusionIds = (manifest: Manifest): string[] =>
  (matchingOf(manifest)?.namespaceSelector?.matchExpressions ?? []).flatMap(({ values }) => idIn(values) ?? []);

/** Takes out one loan's additions. The server fills in the defaults of a `matchResources` that was made for them. */
export function removeExclusions(manifest: Manifest, id: string): void {
  const matching = matchingOf(manifest);
  if (!matching?.namespaceSelector) return;
  const {
    namespaceSelector: selector,
    excludeResourceRules: rules,
    matchPolicy,
    objectSelector,
    resourceRules,
  } = matching;
  selector.matchExpressions = unlessEmpty(selector.matchExpressions?.filter(({ values }) => idIn(values) !== id));
  matching.excludeResourceRules = unlessEmpty(rules?.filter(({ resourceNames }) => idIn(resourceNames) !== id));

  const marker = parseLoan(manifest.metadata.annotations?.[marks.loan + id]);
  const wasAbsent = dig(marker, 'what', 'original', 'matching') === null;
  const narrowing = [selector, objectSelector].flatMap((one) => [one?.matchExpressions, one?.matchLabels]);
  const isDefault =
    matchPolicy === 'Equivalent' && ![...narrowing, resourceRules, matching.excludeResourceRules].some(Boolean);
  if (wasAbsent && isDefault) setMatching(manifest, undefined);
}
