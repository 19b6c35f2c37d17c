import { dirname, resolve } from 'node:path';
import { z } from 'zod';
import { type Environment, readNamedFile, required } from '../environment.ts';
import { systemNamespaces } from '../kube/builtins.ts';
import { Consent } from '../syntax/consent.ts';
import { usage } from '../syntax/table.ts';
import { matchesGlob } from '../text/glob.ts';
import { Problem, type Text, t } from '../text/text.ts';
import { checkPreviews, PreviewPattern } from './previews.ts';
import { type ClusterAccess, defaultRules, type EtcdAccess, type KubeconfigSource, type Rules } from './rules.ts';
import { Duration, NamespacePattern, Retention, Size } from './values.ts';
import { parseConfig } from './yaml.ts';

/** Where a secret is kept. The configuration never holds one itself. */
const Secret = z.union(
  [
    z.strictObject({ file: z.string().min(1) }),
    z.strictObject({ env: z.string().regex(/^\w{1,100}$/, 'expected the name of a variable, not its value') }),
    z.strictObject({ awsSecret: z.string().regex(/^[\w/+=.@:-]+$/, 'expected the name or ARN of a secret') }),
  ],
  'expected { file: PATH }, { env: NAME } or { awsSecret: ID }',
);
type Secret = z.infer<typeof Secret>;

/** Read at each use, so that a rotated secret needs no restart. */
async function readSecret(secret: Secret, env: Environment, what: Text): Promise<string> {
  if ('file' in secret) return readNamedFile(secret.file, what);
  if ('awsSecret' in secret) return (await import('../net/aws.ts')).readAwsSecret(env, secret.awsSecret);
  const value = env[secret.env];
  if (!value?.trim()) throw new Problem(t`Cannot read ${what}: the variable ${secret.env} is not set, or is empty.`);
  return value;
}

const Etcd = z.strictObject({
  endpoints: z
    .array(z.url({ protocol: /^https?$/, error: 'expected a URL such as https://etcd.example:2379' }))
    .min(1, 'list at least one endpoint'),
  ca: Secret.optional(),
  cert: Secret.optional(),
  key: Secret.optional(),
  prefix: z.string().min(1).optional().describe("The API server's --etcd-prefix. The default is /registry."),
});

const GithubOidc = z.strictObject({
  server: z
    .url({ protocol: /^https$/, error: "expected the API server's URL, such as https://api.example:6443" })
    .describe("The API server's URL."),
  ca: Secret.optional().describe("The authority of its certificate. The default is the system's."),
  audience: z.string().trim().min(1).optional().describe("The token's audience. The default is the server's URL."),
});

const Repository = z
  .string()
  .trim()
  .regex(/^[\w-]+\/[\w.-]+$/, 'expected one repository as OWNER/NAME');

const Preview = z.strictObject({
  repository: Repository.describe("One of the cluster's repositories."),
  namespace: PreviewPattern.describe("The namespace's name, with {number} for the pull request's."),
  releases: z
    .boolean()
    .optional()
    .describe('Also uninstalls its Helm releases, with the cluster-scoped objects that serve only it.'),
});

const AutoApproveRule = z.strictObject({
  namespaces: z
    .array(
      NamespacePattern.refine(
        (pattern) => /[a-z]/.test(pattern) && !systemNamespaces.some((name) => matchesGlob(pattern, name)),
        'this matches too much; use a pattern such as "shop-pr-*" that has a word and matches no system namespace',
      ),
    )
    .min(1, 'list at least one namespace')
    .describe('A plan has to stay inside these. * is a wildcard.'),
  allow: z
    .array(z.literal('delete', 'expected delete, since repair, force and etcd always need a person'))
    .default([])
    .describe('[delete] also begins deletions. The default is routine steps only.'),
});
export type AutoApproveRule = z.infer<typeof AutoApproveRule>;

const ClusterConfig = z.strictObject({
  kubeconfig: z
    .union(
      [...Secret.options, z.strictObject({ inCluster: z.literal(true) }), z.strictObject({ githubOidc: GithubOidc })],
      'expected { file: PATH }, { env: NAME }, { awsSecret: ID }, { inCluster: true } or { githubOidc: { server: URL, ca: { env: NAME } } }',
    )
    .describe(
      "Where the kubeconfig is kept, inCluster for the pod's own ServiceAccount, or githubOidc for an Actions job's own token.",
    ),
  context: z.string().min(1).optional().describe("The default is the kubeconfig's current context."),
  repositories: z
    .array(Repository)
    .min(1, 'list at least one repository')
    .describe('No other repository can see or use this cluster.'),
  approvals: z
    .int()
    .min(0, 'expected 0 or more')
    .default(1)
    .describe('People besides the requester who must approve. With 0 the requester confirms.'),
  allow: z.array(Consent).default(['delete', 'repair', 'force']).describe('The flags that an approval may give.'),
  readOnly: z.boolean().default(false).describe('Plans only.'),
  stuckAfter: Duration.default(defaultRules.stuckAfter).describe('When a deletion counts as stuck. The default is 5m.'),
  protected: z.array(NamespacePattern).default([]).describe('Namespaces that no step may touch. * is a wildcard.'),
  allowKubeSystem: z.boolean().default(false).describe('Lifts the protection of objects in kube-system.'),
  quoteLogs: z.boolean().default(false).describe("Plans quote a controller's log lines, redacted."),
  allowPublicRepositories: z.boolean().default(false).describe('A plan shows cluster internals to every reader.'),
  backupLimit: Size.optional().describe(
    "The largest compressed backup. The default is 64Mi, or 8Mi where etcd's quota is not known.",
  ),
  keepBackups: Retention.optional().describe('How long a backup stays in the cluster. The default is 30d.'),
  keepData: Retention.optional().describe(
    'Keeps the volumes and snapshots that a deletion would destroy for this long, so that a restore brings them back.',
  ),
  dashboard: z.boolean().default(true).describe("false keeps it out of its repositories' dashboard issues."),
  previews: z.array(Preview).default([]).describe("Closing a pull request asks for its namespace's deletion."),
  autoApprove: z.array(AutoApproveRule).default([]).describe('Plans that run without a person.'),
  etcd: Etcd.optional().describe('Direct access to etcd, for the last resort.'),
});
export type ClusterConfig = z.infer<typeof ClusterConfig>;

const ClusterName = z
  .string()
  .regex(/^[A-Za-z0-9][\w.-]{0,39}$/, 'name a cluster with up to 40 letters, digits, dots, dashes and underscores');

/** The stored kubeconfigs, and the limits that no repository can loosen. */
export const OperatorConfig = z.strictObject({
  clusters: z
    .record(ClusterName, ClusterConfig.superRefine(checkPreviews))
    .refine((clusters) => Object.keys(clusters).length > 0, 'list at least one cluster')
    .refine((clusters) => {
      const names = Object.keys(clusters).map((name) => name.toLowerCase());
      return new Set(names).size === names.length;
    }, 'two names differ only in letter case'),
});
export type OperatorConfig = z.infer<typeof OperatorConfig>;

/** Reads `UNSTICK_CONFIG`: a path, or the YAML itself. Paths in a file start from that file's directory. */
export async function loadOperatorConfig(env: Environment): Promise<OperatorConfig> {
  const setting = required(env, 'UNSTICK_CONFIG', "the path of unstick's configuration, or to its YAML");
  // The untrimmed value, because the first line's indentation matters.
  if (/\n|^\{|:\s/.test(setting)) return parseConfig(env.UNSTICK_CONFIG ?? '', OperatorConfig, 'UNSTICK_CONFIG');
  const config = parseConfig(await readNamedFile(setting, t`${'UNSTICK_CONFIG'}`), OperatorConfig, setting);
  for (const secret of secretsIn(config)) if ('file' in secret) secret.file = resolve(dirname(setting), secret.file);
  return config;
}

const secretsIn = ({ clusters }: OperatorConfig) =>
  Object.values(clusters).flatMap(({ kubeconfig, etcd }) =>
    ['githubOidc' in kubeconfig ? kubeconfig.githubOidc.ca : kubeconfig, etcd?.ca, etcd?.cert, etcd?.key].flatMap(
      (secret) => secret ?? [],
    ),
  );

export function clusterConfig(config: OperatorConfig, name: string): ClusterConfig {
  const cluster = Object.hasOwn(config.clusters, name) ? config.clusters[name] : undefined;
  if (!cluster) throw usage(t`No cluster named ${name} is configured.`);
  return cluster;
}

export function clusterRules(config: OperatorConfig, name: string): Rules {
  const {
    stuckAfter,
    protected: patterns,
    allowKubeSystem,
    quoteLogs,
    backupLimit,
    keepBackups,
    keepData,
    readOnly,
  } = clusterConfig(config, name);
  const limits = backupLimit === undefined ? {} : { backupLimit, cautiousBackupLimit: backupLimit };
  return {
    ...defaultRules,
    stuckAfter,
    protected: patterns,
    allowKubeSystem,
    quoteLogs,
    keepBackups,
    keepData,
    readOnly,
    ...limits,
  };
}

/** Fetches a cluster's kubeconfig. */
export async function storedKubeconfig(
  config: OperatorConfig,
  name: string,
  env: Environment,
): Promise<KubeconfigSource> {
  const { kubeconfig: stored, context } = clusterConfig(config, name);
  if ('inCluster' in stored) return { kind: 'in-cluster' };
  if ('githubOidc' in stored) {
    const { ca, ...rest } = stored.githubOidc;
    return { kind: 'github-oidc', ...rest, ca: ca && (await readSecret(ca, env, t`${'githubOidc.ca'} of ${name}`)) };
  }
  const yaml = await readSecret(stored, env, t`the kubeconfig of ${name}`);
  const file = 'file' in stored ? stored.file : undefined;
  const secretVariables = secretsIn(config).flatMap((secret) => ('env' in secret ? [secret.env] : []));
  // With this, one cluster's plugin could fetch the job's token for another.
  if (Object.values(config.clusters).some(({ kubeconfig }) => 'githubOidc' in kubeconfig))
    secretVariables.push('ACTIONS_ID_TOKEN_REQUEST_TOKEN');
  return { kind: 'stored', yaml, context, file, directory: file && dirname(file), secretVariables };
}

/** Fetches a cluster's secrets. */
export async function clusterAccess(config: OperatorConfig, name: string, env: Environment): Promise<ClusterAccess> {
  const { etcd: settings } = clusterConfig(config, name);

  async function readEtcd(): Promise<EtcdAccess | undefined> {
    if (!settings) return undefined;
    const read = (field: 'ca' | 'cert' | 'key') =>
      settings[field] && readSecret(settings[field], env, t`${`etcd.${field}`} of ${name}`);
    const [ca, cert, key] = await Promise.all([read('ca'), read('cert'), read('key')]);
    return { endpoints: settings.endpoints, prefix: settings.prefix, ca, cert, key };
  }
  const [kubeconfig, etcd] = await Promise.all([storedKubeconfig(config, name, env), readEtcd()]);
  return { name, kubeconfig, etcd };
}
