import { stringify } from 'yaml';
import { ACCOUNT, HOME_NAMESPACE } from '../config/rules.ts';
import type { Environment } from '../environment.ts';
import { readPem, serverUrl } from '../kube/api/connection.ts';
import { audienceFor, loadContext } from '../kube/api/kubeconfig.ts';
import { usage } from '../syntax/table.ts';
import { dig, digText, tryParse } from '../text/json.ts';
import { expected, Problem, t } from '../text/text.ts';
import { origin, outputOf } from './origin.ts';

// What `init --github-oidc` sets up. The job's identity has one right, which is to act as unstick's ServiceAccount.

const NAME = 'unstick-github';
const UNKNOWN_BRANCH = 'DEFAULT_BRANCH';
const PREFIX = 'unstick:';
const yaml = (value: unknown) => stringify(value, { lineWidth: 0 });

/** The job that the cluster is to trust. What could not be found out is a placeholder, which no token matches. */
function trustedJob(repo: string | undefined) {
  const own = origin();
  const name = repo ?? own?.name;
  if (!name) throw usage(t`This directory has no origin on GitHub. Name the repository with ${'--repo OWNER/NAME'}.`);
  const host = own?.host ?? 'github.com';
  const known = tryParse(outputOf('gh', 'api', '--hostname', host, `repos/${name}`));
  const id = dig(known, 'id');
  const clonedAt = name === own?.name ? outputOf('git', 'symbolic-ref', '--short', 'refs/remotes/origin/HEAD') : '';
  const branch = digText(known, 'default_branch') ?? (clonedAt.replace(/^origin\//, '') || UNKNOWN_BRANCH);
  const repository = digText(known, 'full_name') ?? name;
  return {
    // Another host is trusted only once it has answered as GitHub does.
    issuer: issuerOf(id ? host : 'github.com'),
    repository,
    id: id ? String(id) : undefined,
    workflow: `${repository}/.github/workflows/unstick.yml@refs/heads/${branch}`,
  };
}
type Job = ReturnType<typeof trustedJob>;

function issuerOf(host: string): string {
  if (host === 'github.com') return 'https://token.actions.githubusercontent.com';
  return host.endsWith('.ghe.com') ? `https://token.actions.${host}` : `https://${host}/_services/token`;
}

function authentication({ issuer, repository, id = 'REPOSITORY_ID', workflow }: Job, audience: string): string {
  // A name can pass to a stranger once its owner gives it up. An id cannot.
  const claims = { repository, repository_id: id, workflow_ref: workflow, environment: 'unstick' };
  return yaml({
    apiVersion: 'apiserver.config.k8s.io/v1beta1',
    kind: 'AuthenticationConfiguration',
    jwt: [
      {
        issuer: { url: issuer, audiences: [audience] },
        claimValidationRules: Object.entries(claims).map(([claim, requiredValue]) => ({ claim, requiredValue })),
        claimMappings: { username: { claim: 'workflow_ref', prefix: PREFIX }, uid: { claim: 'run_id' } },
      },
    ],
    // The number that takes its place has to be text.
  }).replace(/: (REPOSITORY_ID)$/m, ': "$1"');
}

/** For kubectl, where nobody would see a placeholder. */
export function certainBinding(repo: string | undefined): string {
  const job = trustedJob(repo);
  if (!job.workflow.endsWith(UNKNOWN_BRANCH)) return jobBinding(job);
  throw new Problem(t`The default branch of ${job.repository} is not known. Run ${'gh auth login'}, and try again.`);
}

function jobBinding({ workflow }: Job): string {
  const apiGroup = 'rbac.authorization.k8s.io';
  const head = (kind: string) => ({
    apiVersion: `${apiGroup}/v1`,
    kind,
    metadata: { name: NAME, namespace: HOME_NAMESPACE },
  });
  const rules = [{ apiGroups: [''], resources: ['serviceaccounts'], resourceNames: [ACCOUNT], verbs: ['impersonate'] }];
  const subjects = [{ apiGroup, kind: 'User', name: PREFIX + workflow }];
  return [
    { ...head('Role'), rules },
    { ...head('RoleBinding'), roleRef: { apiGroup, kind: 'Role', name: NAME }, subjects },
  ]
    .map(yaml)
    .join('---\n');
}

/** The workflow's edits and the step to print, for the caller's current context. It does not contact the cluster. */
export async function oidcSetUp(repo: string | undefined, env: Environment) {
  const job = trustedJob(repo);
  const chosen = await loadContext({ kind: 'caller' }, env).catch((error: unknown) => {
    expected(error);
    throw new Problem(
      t`${'--github-oidc'} takes the cluster's address from your current context, which cannot be read. Check that with ${'kubectl config view --minify'}, or set ${'KUBECONFIG'}.`,
    );
  });
  const server = audienceFor(serverUrl(chosen).href);
  if (!server.startsWith('https:')) {
    throw new Problem(
      t`Context ${chosen.name} has no HTTPS address to send a token to. Choose another with ${'kubectl config use-context'}.`,
    );
  }
  // The workflow is committed, and a PEM file can hold a key too.
  const pem = await readPem(chosen, chosen.cluster, 'certificate-authority');
  const ca = pem
    ?.match(/-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----/g)
    ?.flatMap((one) => one.split(/\r?\n/));
  const setting = `kubeconfig: { githubOidc: { server: ${JSON.stringify(server)}${ca ? ', ca: { env: STAGING_CA }' : ''} } }`;
  const variable = ca
    ? `        env:\n          STAGING_CA: |\n${ca.map((line) => `            ${line}\n`).join('')}`
    : '';
  const unknown = `
   gh could not say what ${job.repository} is. Log in with "gh auth login" and run this again, or check the name's letter
   case and fill in what is in capitals from: gh api repos/${job.repository} --jq '.full_name, .id, .default_branch'`;
  return {
    edit: (workflow: string) =>
      workflow
        .replace(
          / {2}# For .*\n {2}# id-token: write/,
          "  # The job's own token is the cluster's credential.\n  id-token: write",
        )
        .replace(/ {8}env:\n.*STAGING_KUBECONFIG.*\n/, () => variable)
        .replace('kubeconfig: { env: STAGING_KUBECONFIG }', () => setting),
    step: `Have ${server} trust the workflow's own token. Save this as a file beside each API server, and name it in
   --authentication-config (Kubernetes 1.30 or later).
   For a managed cluster, or a server that has --oidc flags or such a file already, first read docs/install-actions.md.${job.id ? '' : unknown}

${authentication(job, server)}
   Let that job act as unstick:

kubectl apply -f - <<'END'
${jobBinding(job)}END

   If you had a workflow already, give it the permission "id-token: write",
   ${ca ? "the cluster's CA certificate as STAGING_CA in the step's env, " : ''}and:

${setting}
`,
  };
}
