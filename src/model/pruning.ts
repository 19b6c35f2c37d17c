import type { Item } from '../kubernetes/objects.ts';
import type { Text } from '../text/text.ts';

/** An object as Argo CD or Flux lists it. */
export interface Inventoried {
  group: string;
  kind: string;
  name: string;
  namespace?: string;
}

/** What deleting an Application, a Kustomization or a HelmRelease deletes. */
export interface Pruning {
  objects: Inventoried[];
  release?: { name: string; target?: string; namespace: string };
  /** The other cluster that it deploys to, by its name, its address or the Secret that holds its kubeconfig. */
  remote?: { by: 'name' | 'server' | 'kubeconfig'; cluster: string };
}

/**
 * What becomes of an object when its deployer is deleted. One that is `unknown` counts as pruned for protection, consent
 * and the backup. `why` is a clause that fits one object or many, such as "Argo CD never deletes a CRD".
 */
export type Fate = { is: 'pruned' } | { is: 'kept' | 'unknown'; why: Text };

export const PRUNED: Fate = { is: 'pruned' };
export const kept = (why: Text): Fate => ({ is: 'kept', why });
export const unknown = (why: Text): Fate => ({ is: 'unknown', why });

/** One reason to keep an object is enough, and one doubt makes its pruning unsure. */
export const combined = (...fates: Fate[]): Fate =>
  fates.find((fate) => fate.is === 'kept') ?? fates.find((fate) => fate.is === 'unknown') ?? PRUNED;

/** What an Application or a Flux object has deployed, and what its deletion does to that. */
export interface Deployed {
  inventory: Pruning;
  /** Why it prunes nothing at all, here or in another cluster. */
  prunesNothing?: Text;
  /** Those in this cluster. */
  objects: { item: Item; fate: Fate }[];
  /** What Argo CD deletes only once a person has confirmed it. Until then it deletes nothing else either. */
  unconfirmed: Inventoried[];
}

export const mayBePruned = ({ objects }: Deployed): Item[] =>
  objects.flatMap(({ item, fate }) => (fate.is === 'kept' ? [] : item));

export const DELETION_APPROVED = 'argocd.argoproj.io/deletion-approved';
