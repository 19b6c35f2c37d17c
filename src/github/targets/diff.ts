import { posix } from 'node:path';
import pLimit from 'p-limit';
import { z } from 'zod';
import { type Allowance, newAllowance } from '../../config/read-yaml.ts';
import { flatMapAsync, memoize } from '../../data/collections.ts';
import { digList } from '../../data/dig.ts';
import { Problem } from '../../text/problem.ts';
import { t } from '../../text/text.ts';
import { type Repository, readFile } from '../repository.ts';
import { type Manifests, readDocuments, readManifests } from './manifests.ts';

export interface ChangedFile {
  path: string;
  before: Manifests;
  after: Manifests;
  /** The nearest kustomization at or above the file, as it was before. */
  kustomization?: { rewritesNames: boolean; namespace?: string; lists: boolean };
}

export interface Diff {
  /** Whether the change has reached the default branch. */
  landed: boolean;
  files: ChangedFile[];
  /** Changed files whose objects only a tool can tell, or that are too large to read. */
  opaque: string[];
}

/** Each file takes up to two requests, and an Action's token has a thousand an hour. */
const MOST_FILES = 200;
/** GitHub lists no more. */
const MOST_LISTED = 3000;

/** Each directory above a file takes two requests, for its kustomization. */
const DEEPEST = 20;

const isManifest = /\.(ya?ml|json)$/i;
const isGenerator =
  /(^|\/)(kustomization\.ya?ml|chart\.yaml|helmfile[^/]*|values[^/]*\.ya?ml)$|\.(jsonnet|libsonnet|cue|tf|tpl|gotmpl|j2)$/i;
const nothing: Manifests = { objects: [], unclearKinds: [] };

export async function readDiff(repository: Repository, pull_number: number): Promise<Diff> {
  const { github, where } = repository;
  const { data: pull } = await github.rest.pulls.get({ ...where, pull_number });
  const tooLarge = new Problem(
    t`This pull request changes more than ${MOST_FILES} YAML or JSON files, or ${MOST_LISTED} in all. Name the targets, as in ${'/unstick ns payments'}.`,
  );
  if (pull.changed_files > MOST_LISTED) throw tooLarge;
  const [changed, comparison] = await Promise.all([
    github.paginate(github.rest.pulls.listFiles, { ...where, pull_number, per_page: 100 }),
    github.rest.repos.compareCommitsWithBasehead({
      ...where,
      basehead: `${pull.base.sha}...${pull.head.sha}`,
      per_page: 1,
    }),
  ]);
  // Against the base branch's tip, whatever was added there since would look removed.
  const base = comparison.data.merge_base_commit.sha;
  const paths = changed.map(({ filename, previous_filename = filename, status }) => ({
    from: status === 'added' || status === 'copied' ? undefined : previous_filename,
    to: status === 'removed' ? undefined : filename,
  }));
  const readable = (path?: string): path is string => !!path && isManifest.test(path) && !isGenerator.test(path);
  const wanted = paths.filter(({ from, to }) => readable(from) || readable(to));
  if (wanted.length > MOST_FILES) throw tooLarge;

  const opaque = paths.flatMap(({ from }) => (from && isGenerator.test(from) ? [from] : []));
  const limit = pLimit(8);
  const allowance = newAllowance();
  const read = (path: string, ref: string) =>
    limit(() => (allowance.tokens < 0 ? undefined : readFile(repository, path, ref)));
  const manifests = async (path: string | undefined, ref: string) =>
    readable(path) ? readManifests(path, (await read(path, ref)) ?? '', allowance) : nothing;
  const kustomizationAt = memoize(async (directory: string) => {
    const texts = await Promise.all(
      ['yaml', 'yml'].map((end) => read(posix.join(directory, `kustomization.${end}`), base)),
    );
    const text = texts.find((text) => text !== undefined);
    return text === undefined ? undefined : readKustomization(directory, text, allowance);
  });

  const files = await flatMapAsync(wanted, async ({ from, to }): Promise<ChangedFile[]> => {
    const path = from ?? to ?? '';
    try {
      const [before, after] = await Promise.all([manifests(from, base), manifests(to, pull.head.sha)]);
      const kustomization = before.objects.length ? await kustomizationOf(path, kustomizationAt) : undefined;
      return [{ path, before, after, kustomization }];
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      // Anything may have moved into a file that cannot be read.
      opaque.push(path);
      return to && readable(to) ? [{ path, before: nothing, after: { objects: [], unclearKinds: ['*'] } }] : [];
    }
  });
  if (allowance.tokens < 0) {
    throw new Problem(
      t`The files that this pull request changes hold too much YAML to read. Name the targets, as in ${'/unstick ns payments'}.`,
    );
  }
  return { landed: pull.merged && pull.base.ref === repository.defaultBranch, files, opaque };
}

const Kustomization = z.looseObject({ namespace: z.string().optional() });

function readKustomization(directory: string, text: string, allowance: Allowance) {
  const settings = Kustomization.safeParse(readDocuments(text, allowance)?.[0]).data;
  const resources = digList(settings, 'resources').filter((resource) => typeof resource === 'string');
  return {
    rewritesNames:
      !settings || ['namePrefix', 'nameSuffix', 'transformers', 'replacements'].some((key) => settings[key]),
    namespace: settings?.namespace,
    paths: new Set(resources.map((resource) => posix.join(directory, resource))),
  };
}

type KustomizationAt = (directory: string) => Promise<ReturnType<typeof readKustomization> | undefined>;

async function kustomizationOf(path: string, at: KustomizationAt): Promise<ChangedFile['kustomization']> {
  if (path.split('/').length > DEEPEST + 1) throw new Problem(t`${path} is more than ${DEEPEST} directories deep.`);
  for (let directory = posix.dirname(path); ; directory = posix.dirname(directory)) {
    const found = await at(directory);
    if (found) return { rewritesNames: found.rewritesNames, namespace: found.namespace, lists: found.paths.has(path) };
    if (directory === '.') return undefined;
  }
}
