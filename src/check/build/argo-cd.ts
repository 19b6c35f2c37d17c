import { posix } from 'node:path';
import { flatMapAsync } from '../../collections.ts';
import type { Manifest } from '../../kube/objects.ts';
import { matchesGlob } from '../../text/glob.ts';
import { dig, digList, digText } from '../../text/json.ts';
import { type Text, t } from '../../text/text.ts';
import { type File, type Files, fileOf, isDirectory, NO_FILES, pathOf, subtree } from '../files/tree.ts';
import { type Release, template, valuesFile } from './helm.ts';
import { componentsOf, edited, kustomizationIn, kustomize } from './kustomize.ts';
import { digTexts, mapping, overlaid, settingsIn } from './manifests.ts';
import type { Output, Side } from './types.ts';

// How Argo CD renders. Source: argoproj/argo-cd reposerver/repository/repository.go (GenerateManifests).

/** One of an Application's sources, and the directory that it points at. */
interface Source {
  side: Side;
  application: Manifest;
  source: unknown;
  files: Files;
  directory: string;
}

const sourcesOf = ({ spec }: Manifest) =>
  digList(spec, 'sources').length ? digList(spec, 'sources') : [dig(spec, 'source')];

const repositoryOf = (side: Side, source: unknown) =>
  side.repository({
    url: digText(source, 'repoURL') ?? '',
    revision: digText(source, 'targetRevision'),
    path: pathOf(digText(source, 'path') ?? '.'),
  });

/** Argo CD never prunes a hook, and may delete an object that becomes one. */
const isHook = ({ metadata }: Manifest) =>
  ['argocd.argoproj.io/hook', 'helm.sh/hook'].some((key) => {
    const hook = digText(metadata, 'annotations', key);
    return hook && hook !== 'Skip' && hook !== 'crd-install';
  });

export async function renderApplication(side: Side, application: Manifest): Promise<Output> {
  if (dig(application.spec, 'sourceHydrator')) side.refuseUnbounded(t`it uses the source hydrator`);
  const objects = await flatMapAsync(sourcesOf(application), async (source) => {
    const [url = '', name, version] = ['repoURL', 'chart', 'targetRevision'].map((key) => digText(source, key));
    if (name || url.startsWith('oci://')) {
      const isBare = url.startsWith('oci://') || !name;
      const files = await side.chart({
        url: url.includes('://') ? url : `oci://${url}`,
        name: isBare ? '' : name,
        version,
      });
      return renderChart({ side, application, source, files, directory: '.' });
    }
    // Such a source only lends its files to the others.
    if (dig(source, 'ref') && !digText(source, 'path')) return [];
    const [files, directory] = [await repositoryOf(side, source), pathOf(digText(source, 'path') ?? '.')];
    const overrides = ['', `-${application.metadata.name}`].map((suffix) =>
      pathOf(directory, `.argocd-source${suffix}.yaml`),
    );
    const settings = overrides.map((path) => settingsIn(files.get(path), path)).reduce(overlaid, source);
    return renderDirectory({ side, application, source: settings, files, directory });
  });
  return {
    objects: objects.filter((object) => !isHook(object)),
    namespace: digText(application.spec, 'destination', 'namespace') ?? 'default',
  };
}

async function renderDirectory(from: Source): Promise<Manifest[]> {
  const { side, source, files, directory } = from;
  if (!isDirectory(files, directory)) side.refuse(t`there is no directory ${directory}`);
  const tool = ['plugin', 'helm', 'kustomize', 'directory'].find(
    (key) => Object.keys(mapping(dig(source, key))).length,
  );
  if (tool === 'plugin' || dig(source, 'plugin')) return refuseTool(from, t`it uses a plugin, and unstick runs none`);
  if (tool === 'helm' || (!tool && files.get(pathOf(directory, 'Chart.yaml')))) return renderChart(from);
  const own = tool === 'directory' ? undefined : kustomizationIn(files, directory);
  if (!own) return plainManifests(from);
  const options = dig(source, 'kustomize');
  const { namePrefix, nameSuffix, namespace, patches } = mapping(options);
  const replicas = digList(options, 'replicas').map((one) => ({
    name: dig(one, 'name'),
    count: Number(dig(one, 'count')),
  }));
  const edits = {
    namePrefix,
    nameSuffix,
    namespace,
    patches,
    replicas,
    components: componentsOf(options, files, directory),
  };
  return side.parse(await kustomize(side, files, directory, edited(own, edits)));
}

/** For a tool that surely reads its own directory, and may read more. */
function refuseTool({ side, files, directory }: Source, reason: Text): Manifest[] {
  subtree(files, directory);
  return side.refuseUnbounded(reason) ?? [];
}

function plainManifests(from: Source): Manifest[] {
  const { side, source, files, directory } = from;
  function matches(setting: string, path: string): boolean | undefined {
    const pattern = digText(source, 'directory', setting);
    const [, head = '', choices = '', tail = ''] = /^([^{]*)\{([^{}]*)\}(.*)$/.exec(pattern ?? '') ?? ['', pattern];
    if (/[?[{\\]/.test(head + choices + tail)) side.refuse(t`unstick cannot work out the pattern ${pattern ?? ''}`);
    return pattern ? choices.split(',').some((choice) => matchesGlob(head + choice + tail, path)) : undefined;
  }
  function isTaken(path: string): boolean {
    const inside = posix.relative(`/${directory}`, `/${path}`);
    const isNear = !inside.includes('/') || !!dig(source, 'directory', 'recurse');
    return (
      isNear &&
      /\.(ya?ml|json|jsonnet)$/.test(path) &&
      !matches('exclude', inside) &&
      matches('include', inside) !== false
    );
  }
  return files
    .list(directory, (all) => all.filter(isTaken))
    .flatMap((path) => {
      const file = files.get(path);
      if (path.endsWith('.jsonnet')) return refuseTool(from, t`${path} is Jsonnet, which unstick does not run`);
      const objects = file ? side.parse(file, path) : [];
      return objects.length && file?.read().includes('+argocd:skip-file-rendering') ? [] : objects;
    });
}

async function renderChart({ side, application, source, files, directory }: Source): Promise<Manifest[]> {
  const options = dig(source, 'helm');
  const namespace = digText(application.spec, 'destination', 'namespace');
  const variables = { NAME: application.metadata.name, NAMESPACE: namespace };
  const expanded = (text = '') =>
    text.replace(/\$\{?ARGOCD_APP_(NAMESPACE|NAME)\b\}?/g, (_, key: keyof typeof variables) => variables[key] ?? '');

  async function read(written: string, isOptional = false): Promise<File[]> {
    const path = expanded(written);
    if (/^https?:\/\//.test(path)) return [await side.file(path)];
    const [, ref, rest = ''] = /^\$([\w-]+)\/(.*)/.exec(path) ?? [];
    const lender = ref && sourcesOf(application).find((one) => digText(one, 'ref') === ref);
    const lent = lender ? await repositoryOf(side, lender) : NO_FILES;
    const file = ref ? lent.get(pathOf(rest)) : files.get(pathOf(path.startsWith('/') ? '.' : directory, path));
    if (/[*?[]|:\/\//.test(path)) side.refuseUnbounded(t`unstick cannot tell which values ${path} names`);
    else if (!file && !isOptional) side.refuse(t`there is no file ${path}`);
    return file ? [file] : [];
  }
  const listed = await flatMapAsync(digTexts(options, 'valueFiles'), (path) =>
    read(path, !!dig(options, 'ignoreMissingValueFiles')),
  );
  const inline = dig(options, 'valuesObject')
    ? valuesFile(dig(options, 'valuesObject'))
    : fileOf(digText(options, 'values') ?? '');
  const settings: Release['settings'] = [
    ...digList(options, 'parameters').map((one) => {
      const value = expanded(String(dig(one, 'value') ?? ''));
      return {
        flag: dig(one, 'forceString') ? ('set-string' as const) : ('set' as const),
        path: digText(one, 'name') ?? '',
        value: /^\{.*\}$/.test(value) ? value : value.replace(/(?<!\\),/g, '\\,'),
      };
    }),
    ...(await flatMapAsync(digList(options, 'fileParameters'), async (one) =>
      (
        await read(digText(one, 'path') ?? '')
      ).map((value) => ({ flag: 'set-file' as const, path: digText(one, 'name') ?? '', value })),
    )),
  ];
  const release = {
    files,
    directory,
    name: digText(options, 'releaseName') ?? application.metadata.name,
    namespace: digText(options, 'namespace') ?? namespace,
    values: [...listed, inline],
    settings,
    flags: dig(options, 'skipCrds') ? [] : ['--include-crds'],
  };
  const [version, apis] = [digText(options, 'kubeVersion'), digTexts(options, 'apiVersions')];
  const capabilities = [
    version ? `--kube-version=${version}` : side.capabilities[0],
    apis.length ? `--api-versions=${apis.join()}` : side.capabilities[1],
  ].filter((flag) => flag !== undefined);
  return side.parse(await template({ ...side, capabilities }, release));
}
