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
