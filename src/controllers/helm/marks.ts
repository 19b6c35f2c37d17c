import type { Item } from '../../kube/objects.ts';

// How Helm labels and annotates live objects. Lower layers may import this one file.

/** The release that Helm 3.2 or later marked a live object for. */
export function markedFor({ annotations }: Item): { name: string; namespace?: string } | undefined {
  const name = annotations['meta.helm.sh/release-name'];
  return name ? { name, namespace: annotations['meta.helm.sh/release-namespace'] } : undefined;
}

export function isMarkedFor(item: Item, release: { name: string; namespace: string }): boolean {
  const mark = markedFor(item);
  return mark?.name === release.name && mark.namespace === release.namespace;
}

export const isHelmHook = ({ annotations }: Item): boolean => 'helm.sh/hook' in annotations;

export const isTiller = (item: Item): boolean => item.labels.OWNER === 'TILLER';

/** The release that a Secret or ConfigMap is a record of. */
export function releaseNameOf(item: Item): string | undefined {
  if (item.type.group !== '' || !['secrets', 'configmaps'].includes(item.type.resource)) return undefined;
  if (isTiller(item)) return item.labels.NAME;
  return item.labels.owner === 'helm' ? item.labels.name : undefined;
}
