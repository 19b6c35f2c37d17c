import { posix } from 'node:path';
import { dig, digList, digText } from '../../text/json.ts';
import { t } from '../../text/text.ts';
import { type File, type Files, fileOf, isDirectory, leadsOut, pathOf, type Tree, textOf } from '../files/tree.ts';
import { template, valuesFile } from './helm.ts';
import { digTexts, documentsIn, mapping, settingsIn } from './manifests.ts';
import { addressOf } from './remote.ts';
import type { Side } from './types.ts';

// Kustomize gets a copy of just the files that a kustomization names. Whatever is remote, or outside a kustomization's
// directory, is copied in and renamed. So it needs no network, and its own rule against reading elsewhere stays on.

type Settings = Record<string, unknown>;

export const KUSTOMIZATION_NAMES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

export const isKustomization = (path: string): boolean => KUSTOMIZATION_NAMES.includes(posix.basename(path));

export function kustomizationIn(files: Files, directory: string): Settings | undefined {
  const path = KUSTOMIZATION_NAMES.map((name) => pathOf(directory, name)).find((one) => files.get(one));
  return path === undefined ? undefined : settingsIn(files.get(path), path);
}

/** A kustomization with a deployer's own settings. Lists are added to, and anything else is replaced. */
export function edited(settings: Settings, edits: Settings): Settings {
  const changes = Object.entries(edits).flatMap(([key, value]) => {
    if (!Array.isArray(value)) return value ? [[key, value]] : [];
    return value.length ? [[key, [...digList(settings, key), ...value]]] : [];
  });
  return { ...settings, ...Object.fromEntries(changes) };
}

/** The components that a deployer adds to the kustomization in a directory. */
export const componentsOf = (options: unknown, files: Files, directory: string): string[] =>
  digTexts(options, 'components').filter(
    (path) => !dig(options, 'ignoreMissingComponents') || isDirectory(files, pathOf(directory, path)),
  );

/** What a field's strings can name. Kustomize takes a field in any letter case. */
const roles: [RegExp, Role][] = [
  [/^(resources|bases|components)$/iu, 'base'],
  [/^(generators|transformers|validators)$/iu, 'plugin'],
  [/^(crds|configurations|patchesStrategicMerge|paths?|files|envs?|targetFilePath)$/iu, 'file'],
  [/^((common)?(labels|annotations)|metadata|fieldSpecs)$/iu, 'data'],
];
type Role = 'base' | 'plugin' | 'file' | 'data';

/** Overlays can include each other without end through remote bases. */
const MOST_BASES = 5000;

/** What `kustomize build` prints for a directory, whose kustomization is taken to be `settings`. */
export async function kustomize(side: Side, files: Files, directory: string, settings: Settings): Promise<string> {
  const input: Tree = new Map();
  const roots = new Map<Files, string>();
  const added = new Set<string>();

  async function addBase(files: Files, directory: string, own = kustomizationIn(files, directory)): Promise<string> {
    if (!roots.has(files)) roots.set(files, `source-${roots.size}`);
    const home = pathOf(roots.get(files) ?? '', directory);
    if (!own || added.size > MOST_BASES) side.refuse(t`there is no kustomization in ${directory}`);
    else if (added.size < added.add(home).size) {
      const { helmCharts, helmGlobals, ...rest } = own;
      const base = { side, files, directory, home, input, addBase };
      const rewritten = mapping(await rewrite(base, rest));
      const resources: string[] = [];
      for (const chart of digList(own, 'helmCharts')) {
        resources.push(copy(base, 'chart.yaml', fileOf(await inflate(base, chart, helmGlobals))));
      }
      input.set(`${home}/kustomization.yaml`, valuesFile(edited(rewritten, { resources })));
    }
    return home;
  }
  return side.run('kustomize', [await addBase(files, directory, settings)], input);
}

/** One kustomization on its way into the `input`, where its directory is `home`. */
interface Base {
  side: Side;
  files: Files;
  directory: string;
  home: string;
  input: Tree;
  addBase(files: Files, directory: string): Promise<string>;
}

/** A generator's key is the name of its file, so that stays. */
function copy({ home, input }: Base, name: string, file: File): string {
  const path = `.copies/${input.size}/${posix.basename(name)}`;
  input.set(`${home}/${path}`, file);
  return path;
}

/** Adds all that some settings name to the input, and gives them with the names that hold there. */
async function rewrite(base: Base, value: unknown, role?: Role): Promise<unknown> {
  if (role === 'data') return value;
  if (typeof value === 'string') return role ? locate(base, value, role) : value;
  if (!value || typeof value !== 'object') return value;
  const entries: [string, unknown][] = [];
  for (const [key, inner] of Object.entries(value)) {
    const its = Array.isArray(value) ? role : roles.find(([pattern]) => pattern.test(key))?.[1];
    entries.push([key, await rewrite(base, inner, its)]);
  }
  return Array.isArray(value) ? entries.map(([, inner]) => inner) : Object.fromEntries(entries);
}

async function locate(base: Base, written: string, role: Role): Promise<string> {
  const { side, files, directory, home, input } = base;
  const isInline = /\n|: /.test(written);
  if (isInline && role !== 'base') return role === 'plugin' ? rewritePlugins(base, written) : written;
  const [, key = '', name = written] = (role === 'file' && /^([\w.-]+=)(.*)/.exec(written)) || [];
  const path = pathOf(directory, name);
  const isLocal = !name.startsWith('/') && !leadsOut(path);
  const file =
    /^https?:\/\/[^?]*\.\w+$/i.test(name) && !name.endsWith('.git')
      ? await side.file(name)
      : isLocal && files.get(path);

  if (file && role === 'plugin') return copy(base, name, fileOf(await rewritePlugins(base, textOf(file))));
  if (file && (/^\.\.|:/.test(pathOf(name)) || isKustomization(name))) return key + copy(base, name, file);
  if (file) {
    input.set(pathOf(home, name), file);
    return key + pathOf(name);
  }
  const toBase = async (where: Files, within: string) =>
    posix.relative(`/${home}`, `/${await base.addBase(where, within)}`);
  if (role === 'base' && isLocal && isDirectory(files, path)) return toBase(files, path);
  const remote = role === 'base' && remoteBase(name);
  if (remote) return toBase(await side.repository(remote), remote.directory);
  if (role === 'plugin' && isDirectory(files, path)) side.refuseUnbounded(t`${path} is a directory of plugins`);
  return side.refuse(t`${name} is not a file of the repository`) ?? written;
}

/** Kustomize's built-in plugins name files too, from the directory of the kustomization that uses them. */
async function rewritePlugins(base: Base, text: string): Promise<string> {
  const documents = documentsIn(text)?.filter(Boolean);
  if (documents?.some((one) => dig(one, 'apiVersion') !== 'builtin') ?? true) {
    base.side.refuseUnbounded(t`the kustomization in ${base.directory} uses a plugin, and unstick runs none`);
  }
  const rewritten = (await rewrite(base, documents ?? [])) as unknown[];
  return rewritten.map((one) => `---\n${JSON.stringify(one)}\n`).join('');
}

/** Such as `https://host/owner/repository//directory?ref=v1`. Without `//` or `.git`, the repository has two names. */
function remoteBase(written: string) {
  const address = /^(\w+:\/\/|git(@|::)|[\w-]+(\.[\w-]+)+\/)/.test(written) ? addressOf(written) : undefined;
  if (!address) return undefined;
  const { protocol, host, pathname, searchParams } = address;
  const [, repository, directory = ''] =
    /^(.+?)\/\/(.*)$/.exec(pathname) ??
    /^(.+?\.git)(\/.*)?$/.exec(pathname) ??
    /^(\/[^/]+\/[^/]+)(.*)$/.exec(pathname) ??
    [];
  const revision = searchParams.get('ref') ?? searchParams.get('version') ?? undefined;
  return repository && { url: `${protocol}//${host}${repository}`, revision, directory: pathOf(directory) };
}

/** An entry of `helmCharts`. Kustomize would fetch the chart from wherever it says. */
async function inflate({ side, files, directory }: Base, chart: unknown, globals: unknown): Promise<string> {
  const field = (key: string) => digText(chart, key);
  const [name = '', url] = [field('name'), field('repo')];
  const local = pathOf(directory, digText(globals, 'chartHome') ?? 'charts', name);
  const read = (path: string) => files.get(pathOf(directory, path)) ?? side.refuse(t`there is no file ${path}`) ?? [];
  const values = [...[field('valuesFile') ?? []].flat().flatMap(read), valuesFile(dig(chart, 'valuesInline'))];
  return template(side, {
    values: [
      ...(field('valuesMerge') === 'merge' ? values.toReversed() : values),
      ...digTexts(chart, 'additionalValuesFiles').flatMap(read),
    ],
    name: field('releaseName') ?? 'release-name',
    namespace: field('namespace'),
    flags: dig(chart, 'includeCRDs') ? ['--include-crds'] : [],
    ...(url && !isDirectory(files, local)
      ? { files: await side.chart({ url, name, version: field('version') }), directory: '.' }
      : { files, directory: local }),
  });
}
