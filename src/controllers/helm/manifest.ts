import { newAllowance, plainValue, readYaml } from '../../config/yaml.ts';
import { groupOf, type Manifest, versionOf } from '../../kube/objects.ts';
import { dig, digList, digText } from '../../text/json.ts';

/** One object that a release's manifest names. */
export interface Named {
  group: string;
  version: string;
  kind: string;
  name: string;
  namespace?: string;
  /** Its `helm.sh/resource-policy`, or its List's. */
  policy?: string;
}

interface Declared extends Named {
  manifest: Manifest;
}

export const RESOURCE_POLICY = 'helm.sh/resource-policy';

/** Splits as Helm does, by pattern, so that one bad document does not hide the others. */
export const splitDocuments = (manifest: string): string[] => manifest.split(/^---/m);

/** The objects in one document, or undefined if it is not a valid one or is too large to read. */
export function parseDocument(document: string, allowance = newAllowance()): Declared[] | undefined {
  let value: unknown;
  try {
    // Helm's parser follows YAML 1.1 and lets a repeated key win.
    const [parsed, more] = readYaml(document, { version: '1.1', customTags: plainTags }, allowance);
    if (more || parsed?.errors.length) return undefined;
    value = parsed ? plainValue(parsed) : null;
  } catch {
    return undefined;
  }
  if (value === null) return [];
  const isList = digText(value, 'kind')?.endsWith('List') && Array.isArray(dig(value, 'items'));
  const declared = (isList ? digList(value, 'items') : [value]).map((object) => declare(object, policyOf(value)));
  return declared.every((object) => object !== undefined) ? declared : undefined;
}

/** Kubernetes keeps a date or a time of day as the string it was written as, and has no ordered maps. */
const plainTags = <T>(tags: T[]): T[] =>
  tags.filter((tag) => dig(tag, 'format') !== 'TIME' && !/:(timestamp|omap)$/.test(digText(tag, 'tag') ?? ''));

function policyOf(object: unknown): string | undefined {
  const policy = dig(object, 'metadata', 'annotations', RESOURCE_POLICY);
  return policy === undefined ? undefined : String(policy);
}

/** A record is untrusted, and a name ends up in a request's path. */
const isName = (name: string) => !/^\.{0,2}$|[/%]/.test(name);

function declare(object: unknown, listPolicy?: string): Declared | undefined {
  const apiVersion = digText(object, 'apiVersion');
  const kind = digText(object, 'kind');
  const name = digText(object, 'metadata', 'name');
  const namespace = digText(object, 'metadata', 'namespace');
  if (!apiVersion || !kind || !name || !isName(name) || (namespace && !isName(namespace))) return undefined;
  return {
    group: groupOf(apiVersion),
    version: versionOf(apiVersion),
    kind,
    name,
    namespace,
    policy: policyOf(object) ?? listPolicy,
    manifest: object as Manifest,
  };
}

/** Helm 3 and 4 leave an object that has any policy at all. Tiller deletes one whose policy is exactly `delete`. */
export const isKept = (policy: string | undefined, tiller: boolean): boolean =>
  policy !== undefined && !(tiller && policy === 'delete');
