// How names of workloads, programs, field managers and domains are compared.

const set = (words: string) => new Set(words.split(' '));

const controllerWords = set('controller controllers operator operators manager provisioner reconciler');

/** Words that any product's names can have. */
const commonWords = new Set([
  ...controllerWords,
  ...set('server system service sa serviceaccount account default main app apps core internal config cluster cloud'),
  ...set('k8s kube kubernetes x xk8s sigs example test github leader election lock lease'),
  ...set('finalizer finalizers cleanup protection resource resources networking storage delete deletion'),
]);

/** What a product runs beside its controller. */
const sideJobs = set(
  'webhook webhooks admission injector cainjector dashboard ui console frontend metrics exporter apiserver api proxy dns notifications',
);

export const tokens = (name: string): string[] => name.toLowerCase().match(/[a-z0-9]+/g) ?? [];

export const squash = (name: string): string => tokens(name).join('');

/** The words that tell a name from others: `keda` of `keda-operator`. */
export const distinctive = (name: string): string[] => tokens(name).filter((word) => !commonWords.has(word));

export const within = (some: string[], all: string[]): boolean =>
  some.length > 0 && some.every((word) => all.includes(word));

export const isControllerName = (name: string): boolean => tokens(name).some((word) => controllerWords.has(word));

export const sideJobsOf = (name: string): string[] => tokens(name).filter((word) => sideJobs.has(word));

/** Tries every run of a name's words, so that `cert-manager` is found in `prod-cert-manager` but `cert` not in `concert`. */
export function mentions(name: string, word: string): boolean {
  const words = tokens(name);
  return words.some((_, from) => {
    let run = '';
    for (let to = from; to < words.length && run.length < word.length; to++) run += words[to];
    return run !== '' && run === word;
  });
}

/** `prod-kettle-operator` is the controller of `kettle`, and `kettle-cert-controller` is not. */
export function isControllerOf(name: string, word: string): boolean {
  const words = tokens(name);
  const end = words.findLastIndex((last) => !controllerWords.has(last)) + 1;
  const stem = words.slice(0, end);
  return squash(name) === word || (end < words.length && stem.some((_, from) => stem.slice(from).join('') === word));
}

/** The labels of a domain that name a product or a part of one, with the owner's last. */
export function domainWords(domain: string): string[] {
  const labels = domain.replace(/\.(\w\w|com|org|net|dev|run|info|tech|tools)$/, '').split('.');
  return labels.filter((label) => distinctive(label).length).map((label) => squash(label.replace(/-finalizers?$/, '')));
}

/** `keda-operator` is alike to `keda`, `velero` shorter than `velero-node-agent`, and `keda-admission` longer than `keda`. */
export function likeness(name: string, other: string): 'same' | 'alike' | 'shorter' | 'longer' | undefined {
  const [own, others] = [distinctive(name), distinctive(other)];
  // Helm puts a release's name in front.
  if (squash(name) === squash(other)) return 'same';
  if (others.length && name.endsWith(`-${other}`)) return isControllerName(other) ? 'same' : 'alike';
  if (within(own, others)) return within(others, own) ? 'alike' : 'shorter';
  if (others.length && isControllerOf(name, others.join(''))) return 'alike';
  return within(others, own) ? 'longer' : undefined;
}

export const isAlike = (name: string, other: string): boolean =>
  ['same', 'alike'].includes(likeness(name, other) ?? '');
