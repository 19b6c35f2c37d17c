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
export function spells(spelled: string, type: string): boolean {
  const [word = '', ...group] = spelled.split('.');
  const plurals = [word, `${word}s`, `${word}es`, word.replace(/y$/, 'ies')];
  return plurals.some((plural) => `${type}.`.startsWith(`${[plural, ...group].join('.')}.`));
}

export const builtInType = (spelled: string): string | undefined =>
  builtIn.find(([type, short]) => spelled === short || spells(spelled, type))?.[0];
