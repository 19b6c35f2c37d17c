import { posix } from 'node:path';
import { z } from 'zod';
import type { Allowance } from '../../config/read-yaml.ts';
import { digList, digText } from '../../data/dig.ts';
import { readDocuments } from './manifests.ts';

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
