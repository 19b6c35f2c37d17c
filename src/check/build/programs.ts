import { execFile } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { availableParallelism, tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import pLimit from 'p-limit';
import { memoize } from '../../collections.ts';
import { type Environment, fileFailure } from '../../environment.ts';
import { digest } from '../../text/json.ts';
import { byteSize, Problem, type Text, t, words } from '../../text/text.ts';
import type { Tree } from '../files/tree.ts';
import type { Workspace } from '../types.ts';

// A pull request chooses what these programs read, so they get no secrets, no cluster and no way out.

const SECONDS = 60;
const MOST_MEMORY = 2 ** 30;
const MOST_OUTPUT = 32 * 2 ** 20;
const MOST_WRITTEN = 256 * 2 ** 20;

/** A program's own words can quote rendered values, so they are kept apart from the reason. */
export class ProgramFailed extends Problem {
  readonly output: string;

  constructor(reason: Text, output: string) {
    super(reason);
    this.output = output;
  }
}

export async function inWorkspace<T>(env: Environment, work: (workspace: Workspace) => Promise<T>): Promise<T> {
  const directory = await mkdtemp(join(tmpdir(), 'unstick-check-')).catch((error: unknown) => {
    throw new Problem(t`No directory could be made in ${tmpdir()}: ${fileFailure(error)}. Set ${'TMPDIR'}.`);
  });
  const stop = new AbortController();
  try {
    return await work({ directory, env, signal: stop.signal });
  } finally {
    stop.abort();
    await rm(directory, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** Nothing listens at this proxy, and Git may use no protocol. */
const OFFLINE = { HTTP_PROXY: 'http://127.0.0.1:1', HTTPS_PROXY: 'http://127.0.0.1:1', GIT_ALLOW_PROTOCOL: 'none' };
const NETWORK = /^((https?|no)_proxy|SSL_CERT_(FILE|DIR))$/i;

const commands = {
  helm: 'exec helm "$@"',
  git: 'exec git "$@"',
  // kubectl has Kustomize built in, under another verb.
  kustomize: 'if command -v kustomize >/dev/null; then exec kustomize build "$@"; fi; exec kubectl kustomize "$@"',
};
export type Program = keyof typeof commands;

/** Deliveries share the machine. */
const inTurn = pLimit(availableParallelism());

/** Runs a program in a directory, and gives its output. Only one that fetches is `online`. */
export function runIn(workspace: Workspace, cwd: string, program: Program, args: string[], online = false) {
  const { directory, signal } = workspace;
  const network = Object.entries(workspace.env).filter(([name]) => NETWORK.test(name));
  const env = {
    PATH: workspace.env.PATH ?? process.env.PATH,
    HOME: join(directory, 'home'),
    TMPDIR: directory,
    ...(online
      ? { ...Object.fromEntries(network), GIT_ALLOW_PROTOCOL: 'https:http:git', GIT_TERMINAL_PROMPT: '0' }
      : OFFLINE),
  };
  const script = `ulimit -d ${MOST_MEMORY / 1024}; ulimit -f ${MOST_WRITTEN / 512}; ${commands[program]}`;
  const options = { cwd, env, signal, timeout: SECONDS * 1000, killSignal: 'SIGKILL', maxBuffer: MOST_OUTPUT } as const;
  const start = () =>
    new Promise<string>((resolve, reject) => {
      execFile('sh', ['-c', script, program, ...args], options, (error, stdout, stderr) => {
        if (error) reject(new ProgramFailed(t`${words(program)} ${failureOf(error)}`, stderr));
        else resolve(stdout);
      }).stdin?.end();
    });
  return inTurn(start);
}

function failureOf({ code, killed }: { code?: string | number | null; killed?: boolean }): Text {
  if (code === 127 || code === 'ENOENT') return t`is not installed where unstick runs`;
  if (code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER') return t`printed more than ${byteSize(MOST_OUTPUT)}`;
  return killed ? t`took more than ${SECONDS} s` : t`failed`;
}

/** Makes the function that runs a renderer on some files. The same input is rendered once. */
export const rendererIn = (workspace: Workspace) =>
  memoize(
    async (program: Program, args: string[], input: Tree): Promise<string> => {
      const cwd = await mkdtemp(join(workspace.directory, 'input-'));
      try {
        for (const [path, file] of input) write(join(cwd, path), file.read());
        return await runIn(workspace, cwd, program, args);
      } finally {
        await rm(cwd, { recursive: true, force: true });
      }
    },
    (program, args, input) => digest(program, args, [...input].map(([path, { id }]) => path + id).sort()),
  );

function write(path: string, content: Buffer): void {
  try {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
  } catch (error) {
    throw new Problem(t`its files could not be written to disk: ${fileFailure(error)}`);
  }
}
