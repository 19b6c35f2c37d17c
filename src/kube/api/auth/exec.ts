import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { basename, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { z } from 'zod';
import type { Environment } from '../../../environment.ts';
import { tryParse } from '../../../text/json.ts';
import { expected, Problem, t } from '../../../text/text.ts';
import type { ExecEntry, KubeContext } from '../kubeconfig.ts';
import { bearer, type Credential } from './credential.ts';

const field = z.string().nullish();
const ExecCredential = z.object({
  status: z.object({ token: field, clientCertificateData: field, clientKeyData: field, expirationTimestamp: field }),
});

/** Runs a kubeconfig's credential plugin. Nothing that it prints enters an error, which may end up in a comment. */
export async function execCredential(
  context: KubeContext,
  exec: ExecEntry,
  ca: string | undefined,
  processEnv: Environment,
): Promise<Credential> {
  const plugin = t`The credential plugin ${exec.command} of context ${context.name}`;
  const tryIt = t`Run ${'kubectl version'} with the same kubeconfig to see what it needs.`;
  const attended = context.personal && !context.signal && Boolean(process.stdin.isTTY);
  const interactive = attended && exec.interactiveMode !== 'Never';
  // A person may have to log in through a browser.
  const seconds = attended ? 180 : 20;
  const env = {
    ...processEnv,
    ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value ?? ''])),
    KUBERNETES_EXEC_INFO: execInfo(context, exec, ca, interactive),
  };
  const command =
    basename(exec.command) === exec.command ? exec.command : resolve(context.user.directory, exec.command);
  const signal = AbortSignal.timeout(seconds * 1000);
  context.signal?.throwIfAborted();
  const child = spawn(command, exec.args ?? [], {
    env,
    stdio: [interactive ? 'inherit' : 'ignore', 'pipe', context.personal ? 'inherit' : 'ignore'],
  });
  function stop() {
    child.kill('SIGKILL');
    // The plugin's own children may keep its output open after it has gone.
    child.stdout.destroy();
  }
  for (const each of [signal, context.signal]) each?.addEventListener('abort', stop);

  const [output, [code]] = await Promise.all([text(child.stdout), once(child, 'exit')]).catch(
    (error: NodeJS.ErrnoException) => {
      if (signal.aborted) throw new Problem(t`${plugin} did not finish in ${seconds} s. ${tryIt}`);
      if (error.code !== 'ENOENT') throw new Problem(t`${plugin} cannot be started: ${error.code ?? 'unknown error'}.`);
      return [undefined, []] as const;
    },
  );
  if (output === undefined) {
    const builtIn = await (await import('./eks.ts')).eksCredential(exec, env).catch((error) => {
      throw new Problem(
        t`${plugin} is not installed, so unstick tried to make the token itself. ${expected(error).text}`,
      );
    });
    if (builtIn) return builtIn;
    throw new Problem(
      t`${plugin} is not installed, or not on ${'PATH'}. Install it, or use a kubeconfig with a token.`,
    );
  }
  if (code !== 0) throw new Problem(t`${plugin} failed. ${tryIt}`);
  const { status } = ExecCredential.safeParse(tryParse(output)).data ?? {};
  const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = status ?? {};
  if (!token && !(cert && key)) throw new Problem(t`${plugin} printed no token or certificate. ${tryIt}`);
  return {
    authorization: token ? bearer(token) : undefined,
    certificate: cert && key ? { cert, key } : undefined,
    renewAt: Date.parse(expirationTimestamp ?? '') - 10_000 || undefined,
  };
}

function execInfo({ cluster }: KubeContext, exec: ExecEntry, ca: string | undefined, interactive: boolean): string {
  const clusterInfo = {
    server: cluster.server,
    'tls-server-name': cluster['tls-server-name'],
    'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'],
    'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
    'proxy-url': cluster['proxy-url'],
    config: cluster.extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension,
  };
  return JSON.stringify({
    apiVersion: exec.apiVersion,
    kind: 'ExecCredential',
    spec: { interactive, cluster: exec.provideClusterInfo ? clusterInfo : undefined },
  });
}
