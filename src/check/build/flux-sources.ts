import { posix } from 'node:path';
import ignore from 'ignore';
import { flatMapAsync, memoize, unique } from '../../collections.ts';
import type { Manifest } from '../../kube/objects.ts';
import { dig, digList, digText } from '../../text/json.ts';
import { t } from '../../text/text.ts';
import { directoriesAbove, type Files, leadsOut, NO_FILES, pathOf, textOf } from '../files/tree.ts';
import type { Side } from './types.ts';

// The files that Flux's sources give. Source: the documentation of fluxcd/source-controller and fluxcd/source-watcher.

export const SOURCES = 'source.toolkit.fluxcd.io';

/** The source that a reference names. `namespace` is that of the object which has the reference. */
export async function sourceOf(side: Side, reference: unknown, namespace?: string): Promise<Manifest | undefined> {
  const [kind = '', name = ''] = ['kind', 'name'].map((key) => digText(reference, key));
  const wanted = { group: SOURCES, kind, name, namespace: digText(reference, 'namespace') ?? namespace };
  // A generator makes this one, and says what is in it.
  if (kind === 'ExternalArtifact') return { kind, metadata: wanted };
  return (await side.objects(wanted))[0] ?? side.refuse(t`its source ${kind} ${name} does not exist`);
}

/** `path` is where the deployer looks. */
export async function filesOfSource(side: Side, source: Manifest | undefined, path?: string): Promise<Files> {
  if (!source) return NO_FILES;
  if (source.kind === 'ExternalArtifact') return generatedArtifact(side, source, path);
  const { spec } = source;
  if (['include', 'sparseCheckout'].some((key) => digList(spec, key).length)) {
    side.refuse(t`its source includes other repositories, or only some directories`);
  }
  const revision = ['commit', 'name', 'semver', 'tag', 'branch'].flatMap((key) => digText(spec, 'ref', key) ?? [])[0];
  const url = source.kind === 'GitRepository' ? digText(spec, 'url') : undefined;
  return withoutIgnored(await side.repository({ url, revision, path }), digText(spec, 'ignore'));
}

/** Those of Flux's default exclusions that could be taken for manifests. */
const EXCLUDED =
  '.github/\n.circleci/\n.travis.yml\n.gitlab-ci.yml\n.drone.yml\n.goreleaser.yml\n.sops.yaml\n.flux.yaml';

function withoutIgnored(files: Files, patterns?: string): Files {
  const rulesIn = memoize((directory: string) => {
    const own = textOf(files.get(pathOf(directory, '.sourceignore')));
    const rules = directory === '.' ? [patterns === undefined ? EXCLUDED : '', own, patterns ?? ''].join('\n') : own;
    return rules && ignore({ ignorecase: false, allowRelativePaths: true }).add(rules);
  });
  function isKept(path: string): boolean {
    const verdicts = directoriesAbove(path).map((directory) => {
      const rules = rulesIn(directory);
      return rules ? rules.test(posix.relative(`/${directory}`, `/${path}`) || '.') : undefined;
    });
    return !verdicts.find((verdict) => verdict?.ignored || verdict?.unignored)?.ignored;
  }
  return {
    get: (path) => (!leadsOut(path) && isKept(path) ? files.get(path) : undefined),
    list: (directory, pick = (all) => all) => files.list(directory, (all) => pick(all.filter(isKept))),
  };
}

/** An ArtifactGenerator puts an artifact together from directories and files of other sources. */
async function generatedArtifact(
  side: Side,
  { metadata: { name, namespace } }: Manifest,
  path?: string,
): Promise<Files> {
  const generators = await side.objects({ group: 'source.extensions.fluxcd.io', kind: 'ArtifactGenerator', namespace });
  const artifactOf = ({ spec }: Manifest) => digList(spec, 'artifacts').find((one) => digText(one, 'name') === name);
  const generator = generators.find(artifactOf);
  if (!generator) return side.repository({ path });

  const copies = await flatMapAsync(digList(artifactOf(generator), 'copy'), async (copy) => {
    const [, alias, from = '', all] = /^@([^/]+)\/([^*?[{]*?)(\/?\*\*)?$/.exec(digText(copy, 'from') ?? '') ?? [];
    const to = digText(copy, 'to')?.replace(/^@artifact/, '') ?? '';
    const reference = digList(generator.spec, 'sources').find((one) => digText(one, 'alias') === alias);
    const isPlain = !dig(copy, 'exclude') && (digText(copy, 'strategy') ?? 'Overwrite') === 'Overwrite';
    if (!reference || !isPlain || dig(reference, 'kind') === 'ExternalArtifact') {
      return side.refuseUnbounded(t`its ArtifactGenerator does more than copy files and directories`) ?? [];
    }
    const files = await filesOfSource(side, await sourceOf(side, reference, namespace));
    return [{ files, from: pathOf(from), to: pathOf(to, !all && to.endsWith('/') ? posix.basename(from) : '') }];
  });
  const moved = (path: string, from: string, to: string) => {
    const inside = posix.relative(`/${from}`, `/${path}`);
    return leadsOut(inside) ? [] : [pathOf(to, inside)];
  };
  return {
    get: (path) =>
      copies.flatMap(({ files, from, to }) => moved(path, to, from).flatMap((one) => files.get(one) ?? [])).at(-1),
    list(directory, pick = (all) => all) {
      const paths = copies.flatMap(({ files, from, to }) => {
        const inArtifact = (all: string[]) =>
          all.flatMap((one) => moved(one, from, to)).filter((one) => directoriesAbove(one).includes(directory));
        return files.get(from) ? inArtifact([from]) : files.list(from, inArtifact);
      });
      return pick(unique(paths).sort());
    },
  };
}
