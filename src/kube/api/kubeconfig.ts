import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { z } from 'zod';
import { unique } from '../../collections.ts';
import { ACCOUNT, HOME_NAMESPACE, type KubeconfigSource } from '../../config/rules.ts';
import { parseConfig } from '../../config/yaml.ts';
import { type Environment, readNamedFile, required } from '../../environment.ts';
import { Problem, t, words } from '../../text/text.ts';

// kubectl writes null for what is empty.
const text = z.string().nullish();
const many = <Item extends z.ZodType>(item: Item) => z.array(item).nullish();

const ClusterEntry = z.object({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': z.boolean().nullish(),
  'tls-server-name': text,
  'proxy-url': text,
  extensions: many(z.object({ name: text, extension: z.unknown().optional() })),
});
type ClusterEntry = z.infer<typeof ClusterEntry>;

const ExecEntry = z.object({
  apiVersion: text,
  command: z.string().min(1),
  args: many(z.string()),
  env: many(z.object({ name: z.string(), value: text })),
  interactiveMode: text,
  provideClusterInfo: z.boolean().nullish(),
});
export type ExecEntry = z.infer<typeof ExecEntry>;

const OidcConfig = z.object({
  'idp-issuer-url': text,
  'idp-certificate-authority': text,
  'idp-certificate-authority-data': text,
  'client-id': text,
  'client-secret': text,
  'id-token': text,
  'refresh-token': text,
});
export type OidcConfig = z.infer<typeof OidcConfig>;

const UserEntry = z.object({
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  as: text,
  'as-uid': text,
  'as-groups': many(z.string()),
  'as-user-extra': z.record(z.string(), z.array(z.string())).nullish(),
  exec: ExecEntry.nullish(),
  'auth-provider': z.object({ name: z.string(), config: OidcConfig.nullish() }).nullish(),
});
type UserEntry = z.infer<typeof UserEntry>;

const Kubeconfig = z.object(
  {
    'current-context': text,
    contexts: many(
      z.object({ name: text, context: z.object({ cluster: text, user: text, namespace: text }).nullish() }),
    ),
    clusters: many(z.object({ name: text, cluster: ClusterEntry.nullish() })),
    users: many(z.object({ name: text, user: UserEntry.nullish() })),
  },
  'expected the YAML of a kubeconfig as it is, not its path or its base64',
);

// README.md in this folder says why @kubernetes/client-node's loader is not used.

/** Relative paths in an entry start from the directory of the file that it came from. */
type Located<Entry> = Entry & { directory: string };

/** One context of a kubeconfig, with the entries that it names. */
export interface KubeContext {
  name: string;
  namespace?: string;
  cluster: Located<ClusterEntry>;
  /** `file` is the kubeconfig that holds the entry of that `name`, if it came from a file. */
  user: Located<UserEntry> & { name?: string | null; file?: string };
  /** The credential is the GitHub Actions job's token for this audience. */
  jobAudience?: string;
  /** The caller's own kubeconfig: a person may be there to log in, and to read a plugin's messages. */
  personal: boolean;
  /** Ends a plugin. A cluster that has a time limit is one of several, which cannot all have the keyboard. */
  signal?: AbortSignal;
}

export async function loadContext(source: KubeconfigSource, env: Environment): Promise<KubeContext> {
  if (source.kind === 'in-cluster') return serviceAccountContext(env, source.directory);
  if (source.kind === 'github-oidc') return jobContext(source);
  const personal = source.kind === 'caller';
  const files = personal
    ? await Promise.all(callerPaths(source.path, env).map(readKubeconfig))
    : [
        {
          ...parseConfig(source.yaml, Kubeconfig, 'The stored kubeconfig'),
          directory: source.directory ?? '.',
          file: source.file,
        },
      ];

  // As in kubectl, the first file to give a name or a current context wins.
  const contexts = files.flatMap((file) => file.contexts ?? []);
  const clusters = files.flatMap(({ clusters, directory }) => (clusters ?? []).map((each) => ({ ...each, directory })));
  const users = files.flatMap(({ users, directory, file }) =>
    (users ?? []).map((each) => ({ ...each, directory, file })),
  );
  const name = source.context || files.find((file) => file['current-context'])?.['current-context'];

  const choose = personal
    ? t`Choose one with ${'--context'}; ${'kubectl config get-contexts'} lists them.`
    : t`Choose one with ${'context'} in unstick's configuration.`;
  if (!name) throw new Problem(t`The kubeconfig has no current context. ${choose}`);
  const context = contexts.find((each) => each.name === name)?.context;
  if (!context) {
    const kind = personal && source.context ? 'usage' : 'failure';
    throw new Problem(t`The kubeconfig has no context named ${name}. ${choose}`, kind);
  }
  const cluster = clusters.find((each) => each.name === context.cluster);
  const user = users.find((each) => each.name === context.user);
  if (!cluster || (context.user && !user)) {
    const lacking = words(cluster ? 'user' : 'cluster');
    throw new Problem(
      t`Context ${name} names a ${lacking} that is not in the kubeconfig. Add it, or use another context.`,
    );
  }
  return {
    name,
    namespace: context.namespace || undefined,
    cluster: { ...cluster.cluster, directory: cluster.directory },
    user: { ...user?.user, directory: user?.directory ?? '.', name: user?.name, file: user?.file },
    personal,
  };
}

/** The name of every context in the caller's own kubeconfig. */
export async function contextNames(path: string | undefined, env: Environment): Promise<string[]> {
  const files = await Promise.all(callerPaths(path, env).map(readKubeconfig));
  return unique(files.flatMap((file) => file.contexts ?? []).flatMap(({ name }) => name || []));
}

function callerPaths(explicit: string | undefined, env: Environment): string[] {
  if (explicit) return [explicit];
  const paths = (env.KUBECONFIG || join(env.HOME || homedir(), '.kube', 'config')).split(delimiter);
  const present = paths.filter((path) => existsSync(path));
  if (present.length) return present;
  const absent = env.KUBECONFIG ? t`${'KUBECONFIG'} names no file that exists` : t`${'~/.kube/config'} does not exist`;
  throw new Problem(t`There is no kubeconfig: ${absent}. Give its path in ${'KUBECONFIG'} or with ${'--kubeconfig'}.`);
}

export async function readKubeconfig(path: string) {
  const yaml = await readNamedFile(path, words('the kubeconfig'));
  return { ...parseConfig(yaml, Kubeconfig, path), directory: dirname(resolve(path)), file: path };
}

/** Each cluster has an audience of its own, so that none can use a token that it was sent to get into another. */
export const audienceFor = (server: string): string => new URL(server).href.replace(/\/+$/, '');

/** The job acts as unstick's ServiceAccount, so whatever grants or limits that account's rights holds for the job too. */
function jobContext({ server, ca, audience }: Extract<KubeconfigSource, { kind: 'github-oidc' }>): KubeContext {
  return {
    name: 'githubOidc',
    cluster: { server, 'certificate-authority-data': ca && Buffer.from(ca).toString('base64'), directory: '.' },
    user: { as: `system:serviceaccount:${HOME_NAMESPACE}:${ACCOUNT}`, directory: '.' },
    jobAudience: audience ?? audienceFor(server),
    personal: false,
  };
}

function serviceAccountContext(env: Environment, directory = '/var/run/secrets/kubernetes.io/serviceaccount') {
  const host = required(
    env,
    'KUBERNETES_SERVICE_HOST',
    "the API server's address, or run in a pod as inCluster expects",
  );
  const server = `https://${host.includes(':') ? `[${host}]` : host}:${env.KUBERNETES_SERVICE_PORT || 443}`;
  return {
    name: 'in-cluster',
    cluster: { server, 'certificate-authority': 'ca.crt', directory },
    user: { tokenFile: 'token', directory },
    personal: false,
  } satisfies KubeContext;
}
