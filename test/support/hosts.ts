import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parse } from 'yaml';
import { atExit, until } from './processes.ts';

export const root = fileURLToPath(new URL('../..', import.meta.url));
export const shipped = (path) => readFileSync(join(root, path), 'utf8');

/** CloudFormation's tags, such as `!Ref`, are dropped and their arguments kept. */
export const template = parse(shipped('deploy/template.yaml'), { logLevel: 'error' });

export function scratch() {
  const dir = mkdtempSync(join(tmpdir(), 'unstick-'));
  atExit('rm -rf "$1"', dir);
  return dir;
}

const loopbackOnly = `--import=data:text/javascript;base64,${btoa(shipped('test/support/loopback-only.ts'))}`;

/** A fresh process that sees only the given variables, and reaches only loopback. */
function start(node, args, env, cwd) {
  const child = spawn(node, [loopbackOnly, ...args], { env, cwd, timeout: 170_000, killSignal: 'SIGKILL' });
  const seen = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].setEncoding('utf8').on('data', (text) => (seen[name] += text));
  return { child, seen, ended: once(child, 'close').then(([code, signal]) => ({ code: code ?? signal, ...seen })) };
}

const bin = join(root, 'dist/unstick.js');

export const runUnstick = (args, env = {}, cwd = undefined) => start(process.execPath, [bin, ...args], env, cwd).ended;

export async function startServer(env, node = process.execPath) {
  const { child, seen, ended } = start(node, [bin, 'serve'], { PORT: '0', ...env });
  const logs = () => seen.stdout.split('\n').slice(0, -1).map(JSON.parse);
  await until(() => child.exitCode !== null || logs().length);
  if (child.exitCode !== null) throw new Error(seen.stderr);
  return {
    url: logs()[0].url,
    pid: child.pid,
    logs,
    stop(signal = 'SIGTERM') {
      child.kill(signal);
      return ended;
    },
  };
}

/** The functions as deploy/template.yaml declares them, from a copy of their code that has no node_modules near. */
export function deployLambda(aws, { APP_ID, GITHUB_API_URL }, node = process.execPath) {
  const code = scratch();
  cpSync(join(root, 'deploy', template.Resources.Worker.Properties.CodeUri), code, { recursive: true });
  const references = { SecretPrefix: 'unstick', AppId: APP_ID, GitHubApiUrl: GITHUB_API_URL, Worker: 'the-worker' };

  /** Always a cold start. The process ends when the handler returns, as Lambda would freeze it. */
  async function invoke(name, event, seconds) {
    const { Handler, Environment, Timeout } = template.Resources[name].Properties;
    const variables = Object.entries({ ...template.Globals.Function.Environment.Variables, ...Environment.Variables });
    const env = Object.fromEntries(variables.map(([key, reference]) => [key, references[reference]]));
    const [file, exported] = Handler.split('.');
    const runtime = `
      import { json } from 'node:stream/consumers';
      const end = Date.now() + ${seconds ?? Timeout} * 1000;
      setTimeout(() => process.kill(process.pid, 'SIGKILL'), end - Date.now());
      const { ${exported}: handler } = await import('./${file}.js');
      const result = await handler(await json(process.stdin), { getRemainingTimeInMillis: () => end - Date.now() });
      console.log(JSON.stringify(result ?? null));
      process.exit();`;
    const lambdaEnv = { ...aws.env, ...env, AWS_LAMBDA_FUNCTION_NAME: name };
    const { child, ended } = start(node, ['--input-type=module', '-e', runtime], lambdaEnv, code);
    child.stdin.end(JSON.stringify(event));
    const outcome = await ended;
    return { ...outcome, result: outcome.code === 0 && JSON.parse(outcome.stdout.trim().split('\n').at(-1)) };
  }
  return {
    receiver: ({ headers, body }, isBase64Encoded = false) =>
      invoke('Receiver', {
        headers,
        isBase64Encoded,
        body: isBase64Encoded ? Buffer.from(body).toString('base64') : body,
      }),
    worker: (event, seconds) => invoke('Worker', event, seconds),
    scanner: () => invoke('Scanner', { source: 'aws.events' }),
  };
}

/**
 * The example workflow's step through action.yml's last step, as a runner would fill them in. `released` is a checkout of
 * the built Action to use instead.
 */
export function runAction(
  { name, payload, trigger },
  { github, repo, secrets, extraConfig = '', node = process.execPath, released, variables, workflow },
) {
  const action = parse(readFileSync(join(released ?? root, 'action.yml'), 'utf8'));
  const step = parse(workflow ?? shipped('deploy/repository/workflow.yml')).jobs.unstick.steps.at(-1);
  const context = { secrets, github: { repository: repo.fullName, token: repo.actionsToken() } };
  const fill = (fields = {}) =>
    Object.fromEntries(
      Object.entries(fields).map(([key, text]) => [
        key,
        text.replace(/\$\{\{ (\w+)\.(\S+) \}\}/g, (_, scope, field) => context[scope][field] ?? ''),
      ]),
    );
  const defaults = Object.fromEntries(Object.entries(action.inputs).map(([key, input]) => [key, input.default ?? '']));
  context.inputs = fill({ ...defaults, ...step.with, config: step.with.config + extraConfig });
  const eventFile = join(scratch(), 'event.json');
  // A workflow's event names no installation.
  writeFileSync(eventFile, JSON.stringify({ ...payload, installation: undefined }));
  const runner = {
    GITHUB_EVENT_NAME: trigger ?? (name === 'pull_request' ? 'pull_request_target' : name),
    GITHUB_EVENT_PATH: eventFile,
    GITHUB_REPOSITORY: repo.fullName,
    GITHUB_API_URL: github.url,
    ...variables,
  };
  if (released) {
    const inputs = Object.entries(context.inputs).map(([name, value]) => [`INPUT_${name.toUpperCase()}`, value.trim()]);
    return start(node, [join(released, action.runs.main)], {
      ...runner,
      ...fill(step.env),
      ...Object.fromEntries(inputs),
    });
  }
  const { run, env } = action.runs.steps.at(-1);
  const entry = join(root, /\$GITHUB_ACTION_PATH\/(\S+)"/.exec(run)[1]);
  return start(node, [entry], { ...runner, ...fill(step.env), ...fill(env) });
}
