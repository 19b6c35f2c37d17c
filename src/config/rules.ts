/** The operator's limits for one cluster, as tightened by a repository. */
export interface Rules {
  /** Milliseconds after which a deletion counts as stuck. */
  stuckAfter: number;
  /** Namespace names, with `*` as a wildcard. */
  protected: string[];
  /** Lifts the protection of objects in `kube-system`. */
  allowKubeSystem: boolean;
  /** Milliseconds for which the data that a deletion would destroy is kept. */
  keepData?: number;
  /** Milliseconds for which a backup stays in the cluster, if the operator has chosen that. */
  keepBackups?: number;
  /** Its plans are never run, so they may be provisional. */
  readOnly?: boolean;
  /** A plan may quote a controller's log. */
  quoteLogs: boolean;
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
  quoteLogs: false,
  backupLimit: 64 * 2 ** 20,
  cautiousBackupLimit: 8 * 2 ** 20,
  objectLimit: 50_000,
};

/** A request can ask for data to be kept longer than the rules say, and never for less. */
export const keepingFor = (rules: Rules, ...asked: (number | undefined)[]): Rules => ({
  ...rules,
  keepData: asked.reduce<number>((longest, one = 0) => Math.max(longest, one), rules.keepData ?? 0) || undefined,
});

export const DEFAULT_KEEP_BACKUPS = 30 * 86_400_000;

/** Where the lock, the backups and the run records live. */
export const HOME_NAMESPACE = 'unstick-system';

/** The ServiceAccount in that namespace which has unstick's rights. */
export const ACCOUNT = 'unstick';

/** How to reach an etcd. The TLS fields hold PEM text. */
export interface EtcdAccess {
  endpoints: string[];
  ca?: string;
  cert?: string;
  key?: string;
  /** The API server's `--etcd-prefix`. The default is `/registry`. */
  prefix?: string;
}

export type KubeconfigSource =
  /** The caller's own: `path`, or else `KUBECONFIG`, or else `~/.kube/config`. */
  | { kind: 'caller'; path?: string; context?: string }
  /**
   * A stored one. Relative paths in it start from `directory`, and refreshed tokens are saved to `file`. Its plugin
   * does not get `secretVariables`.
   */
  | { kind: 'stored'; yaml: string; directory?: string; file?: string; context?: string; secretVariables?: string[] }
  /** The token of the GitHub Actions job that this process runs in. `ca` is PEM text. */
  | { kind: 'github-oidc'; server: string; ca?: string; audience?: string }
  /** The ServiceAccount of the pod that this process runs in. Its files are in `directory`, if not in the usual place. */
  | { kind: 'in-cluster'; directory?: string };

export interface ClusterAccess {
  /** The default is the context's name. */
  name?: string;
  kubeconfig: KubeconfigSource;
  etcd?: EtcdAccess;
  /** Opens the cluster even if `kube-system` may not be read. That is enough for a provisional plan, and nothing else. */
  evenUnidentified?: boolean;
}
