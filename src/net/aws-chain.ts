import { Readable } from 'node:stream';
import { fromIni } from '@aws-sdk/credential-provider-ini';
import { defaultProvider } from '@aws-sdk/credential-provider-node';
import { parseKnownFiles } from '@smithy/core/config';
import type { HttpRequest } from '@smithy/core/protocols';
import type { Environment } from '../environment.ts';
import { Problem, sh, type Text, t } from '../text/text.ts';
import { sendToAws } from './aws-http.ts';

// The warning is about later versions of the SDK, and the bundle holds this one.
Object.assign(process.env, { AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true' });

/** The SDK reads `process.env`, so whatever a kubeconfig may have set differently is handed to it. */
const profileOptions = (env: Environment) => ({
  profile: env.AWS_PROFILE || 'default',
  configFilepath: env.AWS_CONFIG_FILE || undefined,
  filepath: env.AWS_SHARED_CREDENTIALS_FILE || undefined,
  // Login tools rewrite these files while the server runs.
  ignoreCache: true,
});

/** The settings of the chosen profile. Only the default one may be absent. */
export async function awsProfile(env: Environment): Promise<Record<string, string | undefined>> {
  const options = profileOptions(env);
  const settings = (await parseKnownFiles(options))[options.profile];
  if (settings || options.profile === 'default') return settings ?? {};
  throw new Problem(
    t`There is no AWS profile named ${options.profile}. ${'aws configure list-profiles'} lists those of this machine.`,
  );
}

/** What the AWS SDK finds: a profile, a web identity (IRSA), a container's role (Pod Identity, ECS) or the instance's. */
export async function chainCredentials(env: Environment, region: string) {
  const settings = Object.keys(await awsProfile(env));
  // The chain passes over a profile that fails, and would act as the machine instead.
  const profileLogsIn = settings.some((name) =>
    /^(aws_access_key_id|role_arn|credential_process|sso_|login_)/.test(name),
  );
  let unreachable: Problem | undefined;
  const requestHandler = handler(env, (problem) => {
    unreachable = problem;
  });
  // STS and SSO are called through the handler. The metadata and container endpoints are always reached directly.
  const caller = { requestHandler, region: async () => region };
  const options = {
    ...profileOptions(env),
    roleArn: env.AWS_ROLE_ARN,
    roleSessionName: env.AWS_ROLE_SESSION_NAME,
    webIdentityTokenFile: env.AWS_WEB_IDENTITY_TOKEN_FILE,
    clientConfig: { requestHandler },
    logger: { debug() {}, info() {}, warn() {}, error() {} },
  };
  try {
    const provider = profileLogsIn ? fromIni(options) : defaultProvider(options);
    return await inTime(provider({ callerClientConfig: caller }));
  } catch (error) {
    throw unreachable ?? new Problem(explain(error as NodeJS.ErrnoException, env, profileLogsIn));
  }
}

/** The SDK would wait for ever on a `credential_process` that waits for a person. */
function inTime<T>(work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(Object.assign(new Error(), { code: 'timed out' })), 30_000);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** The SDK wraps what a handler throws, so `failed` is told of it first. */
const handler = (env: Environment, failed: (problem: Problem) => void) => ({
  async handle({ protocol, hostname, port, path, query, method, headers, body }: HttpRequest) {
    const url = new URL(`${protocol}//${hostname}:${port ?? ''}${path}`);
    url.search = String(new URLSearchParams(query as Record<string, string>));
    const reply = await sendToAws(env, url, { method, headers, body }).catch((problem: Problem) => {
      failed(problem);
      throw problem;
    });
    return { response: { ...reply, body: Readable.from([reply.body]) } };
  },
});

/** Never the SDK's message, which can quote what a `credential_process` printed and may end up in a comment. */
function explain({ code, name }: NodeJS.ErrnoException, env: Environment, profileLogsIn: boolean): Text {
  const reason = code ?? name;
  if (profileLogsIn) {
    const { profile } = profileOptions(env);
    return t`The AWS profile ${profile} gave no credentials (${reason}). Log in again, or run ${sh`aws sts get-caller-identity --profile ${profile}`} to see what it needs.`;
  }
  if (env.AWS_WEB_IDENTITY_TOKEN_FILE && env.AWS_ROLE_ARN) {
    return t`Cannot assume the role in ${'AWS_ROLE_ARN'} (${reason}). Check that ${'AWS_WEB_IDENTITY_TOKEN_FILE'} is readable, and that the role's trust policy names this ServiceAccount.`;
  }
  if (env.AWS_CONTAINER_CREDENTIALS_FULL_URI || env.AWS_CONTAINER_CREDENTIALS_RELATIVE_URI) {
    return t`The container's AWS endpoint gave no credentials. Check the Pod Identity agent and association, or the ECS task's role.`;
  }
  return t`There are no AWS credentials. Set ${'AWS_PROFILE'} or ${'AWS_ACCESS_KEY_ID'}, or give this pod or machine a role.`;
}
