import { posix } from 'node:path';
import { z } from 'zod';
import { unique } from '../../collections.ts';
import { type Allowance, newAllowance, plainValue, readYaml } from '../../config/yaml.ts';
import { groupOf } from '../../kube/objects.ts';
import { hasFreeNames } from '../../syntax/names.ts';
import { dig, digList, digText } from '../../text/json.ts';

/** An object as a manifest names it. */
export interface ManifestObject {
  group: string;
  kind: string;
  name: string;
  namespace?: string;
}

export interface Manifests {
  objects: ManifestObject[];
  /** Kinds that the file may define under names that only a tool can tell. */
  unclearKinds: string[];
  /** Not even its kinds can be told, so it may define anything. */
  mayHoldAnything?: boolean;
  /** The directories that its Flux Kustomizations and Argo CD Applications apply. */
  deploys?: string[];
}

/** Anything else, such as `${NAME}`, is a placeholder. The names also end up in API paths. */
const Manifest = z
  .object({
    apiVersion: z.string().regex(/^([a-z0-9.-]+\/)?v\w+$/),
    kind: z.string().regex(/^[A-Z][A-Za-z0-9]*$/),
    metadata: z.object({
      name: z.string().regex(/^[^/%]{1,253}$/),
      namespace: z
        .string()
        .regex(/^([a-z0-9][a-z0-9-]{0,62})?$/)
        .nullish(),
    }),
  })
  .refine(({ apiVersion, metadata: { name } }) =>
    hasFreeNames(`.${groupOf(apiVersion)}`)
      ? !/^\.\.?$|\$[{(\w]|\{\{|<.*>/.test(name)
      : /^[a-z0-9:][\w.:@-]*$/i.test(name),
  );
const List = z.object({ kind: z.string().endsWith('List'), items: z.array(z.unknown()) });

/** Undefined unless every document is well-formed and of a size to read. JSON is YAML too. */
function readDocuments(text: string, allowance: Allowance): unknown[] | undefined {
  try {
    const documents = readYaml(text, { merge: true }, allowance);
    return documents.some(({ errors }) => errors.length) ? undefined : documents.map(plainValue);
  } catch {
    return undefined;
  }
}

/** What the lines of a file that cannot be parsed still show. */
function kindsIn(text: string, isTemplate: boolean): Manifests {
  const kinds = [...text.matchAll(/^"?kind"?: *["']?(\w*)/gm)].map(([, kind = '']) => kind);
  // JSON, or YAML in flow style, can have its kinds anywhere in a line.
  const mayHoldAnything = kinds.length ? kinds.includes('') : !isTemplate && text.includes('kind');
  return { objects: [], unclearKinds: unique(kinds.filter(Boolean)), mayHoldAnything };
}

export function readManifests(path: string, text: string, allowance = newAllowance()): Manifests {
  // A chart's templates get their namespace, and their very existence, from a release.
  const isTemplate = /(^|\/)templates\//.test(path) || /^[ \t]*(\{\{|\{%|#@)/m.test(withoutBlockText(text));
  const documents = isTemplate ? undefined : readDocuments(text, allowance);
  if (!documents) return kindsIn(text, isTemplate);
  const found: Manifests & { deploys: string[] } = { objects: [], unclearKinds: [], deploys: [] };
  for (const document of documents.flatMap((each) => List.safeParse(each).data?.items ?? [each])) {
    const kind = digText(document, 'kind');
    if (!kind || !dig(document, 'apiVersion')) continue;
    if (kind === 'Kustomization' || kind === 'Application') found.deploys.push(...directoriesOf(dig(document, 'spec')));
    const manifest = Manifest.safeParse(document).data;
    if (manifest) {
      const { apiVersion, metadata } = manifest;
      const namespace = metadata.namespace || undefined;
      found.objects.push({ group: groupOf(apiVersion), kind, name: metadata.name, namespace });
    } else found.unclearKinds.push(kind);
  }
  return found;
}

/** Alert rules and dashboards hold `{{ }}` in their block scalars, and are no templates for that. */
const withoutBlockText = (text: string) => text.replace(/^( *)\S.*[|>][-+]?\r?\n(?:\1 .*\r?\n?|\r?\n)*/gm, '');

const directoriesOf = (spec: unknown) =>
  [spec, dig(spec, 'source'), ...digList(spec, 'sources')].flatMap((source) => digText(source, 'path') ?? []);

/** What a Kustomize file says about which objects exist. unstick never runs Kustomize, which can fetch and execute. */
export interface Kustomization {
  path: string;
  /** False if it is not well-formed, so that it may list anything. */
  isReadable: boolean;
  isComponent: boolean;
  namespace?: string;
  rewritesNames: boolean;
  /** Its files and directories, from the repository's root. */
  resources: string[];
  patches: string[];
  /** Its remote resources, generators, charts and renamings, whose objects only Kustomize can tell. */
  generated: string[];
  /** Its patches and the like, for comparison. */
  otherSettings: string;
}

export const KUSTOMIZATION_NAMES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];
export const isKustomization = (path: string): boolean => KUSTOMIZATION_NAMES.includes(posix.basename(path));

const Entries = z.array(z.string()).nullish();
const Settings = z.looseObject({
  apiVersion: z.string().startsWith('kustomize.config.k8s.io/').optional(),
  namespace: z.string().nullish(),
  resources: Entries,
  bases: Entries,
  components: Entries,
});

const isRemote = (entry: string) => /:\/\/|^git@|^(github|gitlab)\.com\/|\?(ref|version)=/.test(entry);

export function readKustomization(path: string, text: string, allowance: Allowance): Kustomization {
  const documents = readDocuments(text, allowance);
  const settings = documents && Settings.safeParse(documents[0] ?? {}).data;
  const { namespace, resources, bases, components, images: _, ...others } = settings ?? {};
  const entries = [resources, bases, components].flatMap((list) => list ?? []);
  const named = (key: string) => digList(settings, key).map((one) => `${key} ${digText(one, 'name') ?? one}`);
  const affixes = ['namePrefix', 'nameSuffix'].flatMap((key) => (settings?.[key] ? `${key} ${settings[key]}` : []));
  const patches = ['patches', 'patchesStrategicMerge', 'patchesJson6902']
    .flatMap((key) => digList(settings, key))
    .flatMap((patch) => (typeof patch === 'string' ? patch : (digText(patch, 'path') ?? [])));
  const hasRewriters = ['transformers', 'replacements'].some((key) => digList(settings, key).length);
  return {
    path,
    isReadable: !!settings,
    isComponent: settings?.kind === 'Component',
    namespace: namespace || undefined,
    rewritesNames: affixes.length > 0 || hasRewriters || /\/metadata\/name|allowNameChange/.test(text),
    resources: entries.filter((entry) => !isRemote(entry)).map((entry) => inRepository(posix.dirname(path), entry)),
    patches: patches.map((entry) => inRepository(posix.dirname(path), entry)),
    generated: [
      ...entries.filter(isRemote),
      ...['configMapGenerator', 'secretGenerator', 'helmCharts', 'generators'].flatMap(named),
      ...affixes,
    ],
    otherSettings: JSON.stringify([others, entries.filter(isRemote)]),
  };
}

/** A path from the repository's root, which is `.` itself. */
export const inRepository = (...parts: string[]): string => posix.join('.', ...parts).replace(/\/$/, '');

/** A remote resource's next version is no removal. */
export const withoutVersion = (generated: string): string =>
  isRemote(generated) ? generated.replace(/\?.*|v?\d+(\.\d+)+/g, '') : generated;
