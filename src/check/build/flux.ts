import { posix } from 'node:path';
import { stringify } from 'yaml';
import { flatMapAsync, unique } from '../../collections.ts';
import { fluxRelease } from '../../controllers/gitops/deployers.ts';
import type { Manifest } from '../../kube/objects.ts';
import { dig, digList, digText } from '../../text/json.ts';
import { t } from '../../text/text.ts';
import { directoriesAbove, type Files, fileOf, filesOf, isDirectory, NO_FILES, pathOf } from '../files/tree.ts';
import { filesOfSource, sourceOf } from './flux-sources.ts';
import { chartIn, type Release, template, valuesFile } from './helm.ts';
import { componentsOf, edited, isKustomization, kustomizationIn, kustomize } from './kustomize.ts';
import { digTexts, mapping } from './manifests.ts';
import type { Output, Side } from './types.ts';

// How Flux renders. Source: fluxcd/pkg kustomize/kustomize_generator.go and kustomize_varsub.go, and fluxcd/helm-controller.

export async function renderKustomization(side: Side, { metadata, spec }: Manifest): Promise<Output> {
  const directory = pathOf(digText(spec, 'path') ?? '.');
  const files = await filesOfSource(side, await sourceOf(side, dig(spec, 'sourceRef'), metadata.namespace), directory);
  if (!isDirectory(files, directory)) side.refuse(t`there is no directory ${directory}`);
  const own = kustomizationIn(files, directory);
  const resources = own ? [] : resourcesIn(files, directory);
  const namespace = digText(spec, 'targetNamespace');
  const { namePrefix, nameSuffix, patches } = mapping(spec);
  const edits = edited({}, { namePrefix, nameSuffix, patches, components: componentsOf(spec, files, directory) });

  const plain = resources.map((name) => files.get(pathOf(directory, name)));
  const objects =
    !own && !Object.keys(edits).length && plain.every((file) => file !== undefined)
      ? plain.flatMap((file, at) => side.parse(file, pathOf(directory, resources[at] ?? ''))).map(into(namespace))
      : side.parse(await kustomize(side, files, directory, edited(own ?? { resources }, { ...edits, namespace })));
  return {
    objects: await substituted(side, objects, dig(spec, 'postBuild'), metadata.namespace),
    namespace: 'default',
  };
}

/** Without a kustomization, Flux takes every YAML file, and each directory that has a kustomization as a whole. */
function resourcesIn(files: Files, directory: string): string[] {
  return files
    .list(directory, (all) => {
      const bases = new Set(all.filter(isKustomization).map(posix.dirname));
      const resources = all.flatMap(
        (path) => directoriesAbove(path).findLast((one) => bases.has(one)) ?? (/\.ya?ml$/.test(path) ? path : []),
      );
      return unique(resources);
    })
    .map((path) => posix.relative(`/${directory}`, `/${path}`));
}

const into = (namespace?: string) => (object: Manifest) =>
  namespace
    ? { ...object, metadata: { ...object.metadata, [object.kind === 'Namespace' ? 'name' : 'namespace']: namespace } }
    : object;

/** The data of the ConfigMap or Secret that a reference names. */
async function dataOf(side: Side, reference: unknown, namespace?: string): Promise<Record<string, string>> {
  const [kind = '', name = ''] = ['kind', 'name'].map((key) => digText(reference, key));
  const data = await side.data({ group: '', kind, name, namespace });
  if (!data && !dig(reference, 'optional')) side.refuse(t`${kind} ${name} does not exist`);
  return data ?? {};
}

async function substituted(side: Side, objects: Manifest[], postBuild: unknown, namespace?: string) {
  const sources = await Promise.all(digList(postBuild, 'substituteFrom').map((one) => dataOf(side, one, namespace)));
  const variables = new Map([...sources, mapping(dig(postBuild, 'substitute'))].flatMap(Object.entries));
  if (!variables.size && dig(postBuild, 'substituteStrategy') !== 'Always') return objects;

  function expand(whole: string, name?: string, rest = ''): string {
    if (!name) return '$';
    const value = String(variables.get(name) ?? '').replaceAll('\n', '');
    const fallback = /^(?::?=|:-)(.*)/s.exec(rest)?.[1];
    if (fallback !== undefined) return value || fallback;
    return rest && value ? (side.refuse(t`unstick cannot work out ${whole}`) ?? '') : value;
  }
  return objects.flatMap((object) => {
    const { labels, annotations } = object.metadata;
    const isExempt = [labels, annotations].some(
      (one) => dig(one, 'kustomize.toolkit.fluxcd.io/substitute') === 'disabled',
    );
    if (isExempt || !JSON.stringify(object).includes('${')) return object;
    // Flux replaces text in the YAML, where `${REPLICAS}` has no quotes and so becomes a number.
    return side.parse(stringify(object, { lineWidth: 0 }).replace(/\$\$(?=\{)|\$\{([A-Za-z_]\w*)([^{}]*)\}/g, expand));
  });
}

export async function renderHelmRelease(side: Side, { metadata, spec }: Manifest): Promise<Output> {
  const { name, target, namespace } = fluxRelease(metadata, { spec });
  const { values: defaults, ...chart } = await chartOf(side, spec, metadata.namespace);
  const referred = await flatMapAsync(digList(spec, 'valuesFrom'), async (reference) => {
    const key = digText(reference, 'valuesKey') ?? 'values.yaml';
    const value = digText(await dataOf(side, reference, metadata.namespace), key);
    return value === undefined ? [] : [{ path: digText(reference, 'targetPath'), value }];
  });
  // Any other value may be a secret, which a command line would show to the whole machine.
  const settings: Release['settings'] = referred.flatMap(({ path, value }) => {
    if (!path) return [];
    return /^(true|false|null|\d{1,3})$/.test(value)
      ? { flag: 'set', path, value }
      : { flag: 'set-file', path, value: fileOf(value) };
  });
  const values = [
    ...defaults,
    ...referred.flatMap(({ path, value }) => (path ? [] : fileOf(value))),
    valuesFile(dig(spec, 'values')),
  ];
  let output = await template(side, { ...chart, name, namespace: target, values, settings, flags: ['--is-upgrade'] });
  for (const renderer of digList(spec, 'postRenderers')) {
    const { images: _, ...patches } = mapping(dig(renderer, 'kustomize'));
    const rendered = filesOf(new Map([['release.yaml', fileOf(output)]]));
    output = await kustomize(side, rendered, '.', { ...patches, resources: ['release.yaml'] });
  }
  const identity = [name, target, namespace, digText(chartIn(chart.files, chart.directory), 'name')].join(' ');
  return { objects: side.parse(output), namespace: target, identity };
}

type Chart = Pick<Release, 'files' | 'directory' | 'values' | 'hasNoDefaults'>;

async function chartOf(side: Side, release: unknown, namespace?: string): Promise<Chart> {
  const referred = dig(release, 'chartRef') ? await sourceOf(side, dig(release, 'chartRef'), namespace) : undefined;
  if (referred?.kind === 'OCIRepository') {
    const [url = '', digest] = [digText(referred.spec, 'url'), digText(referred.spec, 'ref', 'digest')];
    // Helm's search of a range passes over tags that begin with `v`. A live source says which one it has.
    const resolved = digText(referred, 'status', 'artifact', 'revision')?.split('@')[0];
    const range = digText(referred.spec, 'ref', 'semver');
    const version = range ? (resolved ?? range) : digText(referred.spec, 'ref', 'tag');
    const where = digest ? { url: `${url}@${digest}` } : { url, version };
    const files = await side.chart({ ...where, name: '', isPlainHttp: !!dig(referred.spec, 'insecure') });
    return { files, directory: '.', values: [] };
  }
  if (dig(release, 'chartRef') && referred?.kind !== 'HelmChart') {
    return { files: referred ? await filesOfSource(side, referred) : NO_FILES, directory: '.', values: [] };
  }
  const spec = referred?.spec ?? dig(release, 'chart', 'spec');
  const source = await sourceOf(side, dig(spec, 'sourceRef'), referred?.metadata.namespace ?? namespace);
  const [name = '', version] = ['chart', 'version'].map((key) => digText(spec, key));
  const isPackaged = source?.kind === 'HelmRepository';
  const directory = isPackaged ? '.' : pathOf(name);
  const files = isPackaged
    ? await side.chart({
        url: digText(source.spec, 'url') ?? '',
        name,
        version,
        isPlainHttp: !!dig(source.spec, 'insecure'),
      })
    : await filesOfSource(side, source, directory);
  const values = digTexts(spec, 'valuesFiles').flatMap((path) => {
    const file = files.get(pathOf(path));
    if (!file && !dig(spec, 'ignoreMissingValuesFiles')) side.refuse(t`there is no file ${path}`);
    return file ?? [];
  });
  return { files, directory, values, hasNoDefaults: values.length > 0 };
}
