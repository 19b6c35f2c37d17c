import { createReadStream } from 'node:fs';
import { mkdtemp, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { memoize } from '../../collections.ts';
import { LARGEST_FILE } from '../../environment.ts';
import { outboundFetch } from '../../net/outbound.ts';
import { byteSize, Problem, t } from '../../text/text.ts';
import { readArchive } from '../files/archive.ts';
import { gitIn } from '../files/git.ts';
import { type File, type Files, fileOf, filesOf, withoutLinks } from '../files/tree.ts';
import type { Workspace } from '../types.ts';
import { ProgramFailed, runIn } from './programs.ts';

/** A chart in a Helm repository, or in a registry if the address begins with `oci://`. There the name may be empty. */
export interface RemoteChart {
  url: string;
  name: string;
  version?: string;
  isPlainHttp?: boolean;
}

/** An address as Git, Helm or Kustomize take it. unstick has no SSH key, so it goes through HTTPS. */
export function addressOf(written: string): URL | undefined {
  const address = written
    .trim()
    .replace(/^git::/, '')
    .replace(/^(?:ssh:\/\/)?[\w.-]+@([\w.-]+)(?::\d+\/|[:/])/, 'https://$1/');
  const url = URL.parse(address.includes('://') ? address : `https://${address}`);
  return url?.host && /^(https?|git|oci):$/.test(url.protocol) ? url : undefined;
}

const namesIn = ({ host, pathname }: URL) =>
  `${host}${pathname.replace(/\.git(?=\/|$)/, '')}`.toLowerCase().split('/').filter(Boolean);

/** The same for all spellings of one repository. */
export function repositoryKey(written: string): string | undefined {
  const url = addressOf(written);
  return url && namesIn(url).join('/');
}

/** Who publishes at an address: its host and two more names, which on most hosts are an owner and a repository. */
export const publisherOf = (written: string): string | undefined =>
  repositoryKey(written)?.split('/').slice(0, 3).join('/');

const isPlainName = (name: string) => /^(\w[\w.+@-]*(\/\w[\w.+@-]*)*)?$/.test(name);

/** Fetches what a render needs from elsewhere, once, and without credentials. */
export function remotesIn(workspace: Workspace) {
  const newDirectory = () => mkdtemp(join(workspace.directory, 'remote-'));
  const fetch = outboundFetch(workspace.env);
  const unfetched = (url: string) => (error: unknown) => {
    const reason = t`${url} could not be fetched, or needs credentials`;
    if (error instanceof ProgramFailed) throw new ProgramFailed(t`${reason}: ${error.text}`, error.output);
    throw new Problem(error instanceof Problem ? t`${reason}: ${error.text}` : reason);
  };

  async function chart({ url, name, version, isPlainHttp }: RemoteChart): Promise<Files> {
    if (!isPlainName(name)) throw new Problem(t`${name} is not the name of a chart`);
    const cwd = await newDirectory();
    const where = url.startsWith('oci://')
      ? ['--', [url.replace(/\/$/, ''), name].filter(Boolean).join('/')]
      : [`--repo=${url}`, '--', name];
    const flags = [...(version ? [`--version=${version}`] : []), ...(isPlainHttp ? ['--plain-http'] : [])];
    await runIn(workspace, cwd, 'helm', ['pull', ...flags, ...where], true);
    const [archive = ''] = await readdir(cwd);
    return filesOf(withoutLinks(await readArchive(createReadStream(join(cwd, archive)), workspace.directory)));
  }

  async function repository(url: string, revision = 'HEAD'): Promise<Files> {
    if (!isPlainName(revision)) throw new Problem(t`${revision} is not a branch, a tag or a commit`);
    const cwd = await newDirectory();
    await runIn(workspace, cwd, 'git', ['init', '--quiet', '--bare']);
    await runIn(workspace, cwd, 'git', ['fetch', '--quiet', '--depth=1', '--', `${addressOf(url)}`, revision], true);
    return filesOf(withoutLinks(gitIn(cwd, { PATH: workspace.env.PATH, GIT_DIR: cwd }).treeAt('FETCH_HEAD')));
  }

  async function file(url: string): Promise<File> {
    const signal = AbortSignal.any([workspace.signal, AbortSignal.timeout(30_000)]);
    const { ok, status, body } = await fetch(url, { signal });
    if (!ok || !body) throw new Problem(t`it answered ${status}`);
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of body) {
      size += chunk.length;
      if (size > LARGEST_FILE) throw new Problem(t`it has more than ${byteSize(LARGEST_FILE)}`);
      chunks.push(chunk);
    }
    return fileOf(Buffer.concat(chunks));
  }

  const byArguments = (...args: unknown[]) => JSON.stringify(args);
  return {
    chart: memoize((wanted: RemoteChart) => chart(wanted).catch(unfetched(wanted.url)), byArguments),
    repository: memoize(
      (url: string, revision?: string) => repository(url, revision).catch(unfetched(url)),
      byArguments,
    ),
    file: memoize((url: string) => file(url).catch(unfetched(url))),
  };
}
