/** Most names are DNS labels. Those of RBAC objects and a few others can hold anything but `/` and `%`. */
export const hasFreeNames = (type: string): boolean =>
  /^events$|\.((rbac\.authorization|certificates|events)\.k8s\.io|policy)$/.test(type);

/** Phones and word processors turn `--` into one long dash, and `-` into a short one. */
export const plainDashes = (word: string): string =>
  word
    .replace(/^-?[\u2010-\u2015\u2212]+-?(?=[a-z]{2})/i, '--')
    .replace(/^[\u2010-\u2015\u2212]/, '-')
    .replace(/[\u2010-\u2015\u2212]/g, '-');

/** The names that a word lists. Only for types whose names cannot hold a comma, a space or a long dash. */
export const listedNames = (word: string): string[] =>
  word
    .split(',')
    .map((name) => plainDashes(name.trim()))
    .filter((name) => name || !word.trim());

/** What a shell, a phone, Markdown or a table would change, what cannot be seen, and what would begin a flag. */
const fragile = /^[- ]| $|(?<= ) |["'\\`|<%/]|[^\p{L}\p{N} -~]|\p{Default_Ignorable_Code_Point}/gu;

/** A name as one word that survives being printed and pasted. No name holds `%`, so its escapes are never ambiguous. */
export const escapeName = (name: string): string =>
  name.replace(fragile, (character) => Buffer.from(character).toString('hex').toUpperCase().replace(/../g, '%$&'));

/** Undefined when a `%` begins no escape. */
export function unescapeName(word: string): string | undefined {
  try {
    return decodeURIComponent(word);
  } catch {
    return undefined;
  }
}

/** GitHub ignores letter case in logins, repositories, teams and labels, and unstick in the names of clusters. */
export const sameName = (a: string, b: string): boolean => a.toLowerCase() === b.toLowerCase();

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
