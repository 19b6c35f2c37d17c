/** The operator's limits for one cluster, as tightened by a repository. */
export interface Rules {
  /** Milliseconds after which a deletion counts as stuck. */
  stuckAfter: number;
  /** Namespace names, with `*` as a wildcard. */
  protected: string[];
  /** Lifts the protection of objects in `kube-system`. */
  allowKubeSystem: boolean;
  /** Compressed bytes. */
  backupLimit: number;
  /** Holds too where etcd's quota is not known. An operator who sets `backupLimit` vouches for that much room. */
  cautiousBackupLimit: number;
  /** The most objects that one plan holds. It is not a setting. */
  objectLimit: number;
}

export const defaultRules: Rules = {
  stuckAfter: 5 * 60_000,
  protected: [],
  allowKubeSystem: false,
  backupLimit: 64 * 2 ** 20,
  cautiousBackupLimit: 8 * 2 ** 20,
  objectLimit: 50_000,
};

/** Where the lock, the backups and the run records live. */
export const HOME_NAMESPACE = 'unstick-system';

export const systemNamespaces = ['default', 'kube-system', 'kube-public', 'kube-node-lease', HOME_NAMESPACE];
