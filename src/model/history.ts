import type { TargetRequest } from './target.ts';

/** Which targets `history` asks about. With neither field, all. */
export interface HistoryFilter {
  target?: TargetRequest[];
  /** The namespace itself, and whatever was in it. */
  namespace?: string;
}

/** Kubernetes' own types with their short names, for when there is no cluster to ask. */
const builtIn = Object.entries({
  namespaces: 'ns',
  configmaps: 'cm',
  secrets: 'secret',
  pods: 'po',
  nodes: 'no',
  services: 'svc',
  serviceaccounts: 'sa',
  persistentvolumes: 'pv',
  persistentvolumeclaims: 'pvc',
  'deployments.apps': 'deploy',
  'replicasets.apps': 'rs',
  'statefulsets.apps': 'sts',
  'daemonsets.apps': 'ds',
  'jobs.batch': 'job',
  'cronjobs.batch': 'cj',
  'ingresses.networking.k8s.io': 'ing',
  'networkpolicies.networking.k8s.io': 'netpol',
  'storageclasses.storage.k8s.io': 'sc',
  'poddisruptionbudgets.policy': 'pdb',
  'horizontalpodautoscalers.autoscaling': 'hpa',
  'customresourcedefinitions.apiextensions.k8s.io': 'crd',
});

/** Whether `spelled` is the singular or plural of a `plural.group`, with as much of the group as it gives. */
function spells(spelled: string, type: string): boolean {
  const [word = '', ...group] = spelled.split('.');
  const plurals = [word, `${word}s`, `${word}es`, word.replace(/y$/, 'ies')];
  return plurals.some((plural) => `${type}.`.startsWith(`${[plural, ...group].join('.')}.`));
}

const builtInType = (spelled: string) =>
  builtIn.find(([type, short]) => spelled === short || spells(spelled, type))?.[0];

/**
 * A test for a list of targets as `targetWords` spells them. Without `-n`, a name matches in every namespace.
 * `servedType` gives the `plural.group` that a cluster means by a spelling.
 */
export function historyMatcher(filter: HistoryFilter, servedType?: (spelled: string) => string | undefined) {
  const tests = filter.target?.map((request) => {
    const spelled = request.kind === 'release' ? 'helm' : request.type;
    const known = request.kind === 'release' ? 'helm' : (servedType?.(spelled) ?? builtInType(spelled));
    const names = request.kind === 'named' ? request.names : request.kind === 'release' ? [request.name] : undefined;
    return (type: string, name: string, namespace?: string) =>
      // An unknown word may be the short name of any custom type, so there the object's name decides.
      (known ? type === known : spells(spelled, type) || (!!names && type.includes('.'))) &&
      (!names || names.includes(name)) &&
      (!request.namespace || !namespace || request.namespace === namespace);
  });
  function matches(words: string): boolean {
    const [first = '', name = '', , namespace] = words.split(' ');
    const type = first === 'ns' ? 'namespaces' : first;
    return (
      tests?.some((test) => test(type, name, namespace)) ?? filter.namespace === (first === 'ns' ? name : namespace)
    );
  }
  return (targets: string[]): boolean => (!tests && !filter.namespace) || targets.some(matches);
}
