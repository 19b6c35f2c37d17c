import { cachedOn } from '../../collections.ts';
import { type Allowance, plainValue, readYaml } from '../../config/yaml.ts';
import type { Manifest } from '../../kube/objects.ts';
import { dig, digList, digText } from '../../text/json.ts';
import { Problem, type Text, t } from '../../text/text.ts';
import { type File, textOf } from '../files/tree.ts';

/** Undefined unless every document is well-formed and of a size to read. JSON is YAML too. */
export function documentsIn(text: string, allowance?: Allowance): unknown[] | undefined {
  try {
    const documents = readYaml(text, { merge: true }, allowance);
    return documents.some(({ errors }) => errors.length) ? undefined : documents.map(plainValue);
  } catch {
    return undefined;
  }
}

const documentsOf = cachedOn((file: File) => documentsIn(textOf(file)));

/** The first document of a file of settings, such as a kustomization. A file that is missing is empty. */
export function settingsIn(file: File | undefined, name: string): Record<string, unknown> {
  const documents = file ? documentsOf(file) : [];
  if (!documents) throw new Problem(t`${name} is not well-formed YAML, or is too large`);
  return mapping(documents.find((document) => document !== null));
}

export const mapping = (value: unknown): Record<string, unknown> =>
  value && typeof value === 'object' && !Array.isArray(value) ? (value as Record<string, unknown>) : {};

export const digTexts = (value: unknown, ...path: string[]): string[] => digList(value, ...path).map(String);

/** Mappings are merged key by key, and anything else is replaced. */
export function overlaid(base: unknown, top: unknown): unknown {
  if (top === undefined) return base;
  if (mapping(base) !== base || mapping(top) !== top) return top;
  const keys = Object.keys({ ...mapping(base), ...mapping(top) });
  return Object.fromEntries(keys.map((key) => [key, overlaid(dig(base, key), dig(top, key))]));
}

/** A schema is most of a chart's output, and has no bearing on what is deleted. */
const withoutSchema = (document: string) =>
  /^kind: CustomResourceDefinition\r?$/m.test(document)
    ? document
        .split(/^(?=[a-z])/m)
        .filter((block) => !/^spec:\r?\n/.test(block))
        .join('')
    : document;

/** Makes the function that finds the objects in some YAML. The sides of a change share most documents, which it parses once. */
export function manifestParser(allowance: Allowance = { tokens: 20_000_000 }) {
  const known = new Map<string, unknown[] | undefined>();
  return (content: File | string, name?: string | Text): Manifest[] =>
    (typeof content === 'string' ? content : textOf(content)).split(/^(?=---(?:\s|$))/m).flatMap((text) => {
      if (!known.has(text)) known.set(text, documentsIn(withoutSchema(text), allowance));
      const documents = known.get(text);
      if (!documents) throw new Problem(t`${name ?? t`its output`} is not well-formed YAML, or is too large`);
      return documents.flatMap(objectsIn);
    });
}

function objectsIn(document: unknown): Manifest[] {
  const items = Array.isArray(document)
    ? document
    : digText(document, 'kind')?.endsWith('List') && dig(document, 'items');
  if (Array.isArray(items)) return items.flatMap(objectsIn);
  const isObject =
    digText(document, 'apiVersion') && digText(document, 'kind') && digText(document, 'metadata', 'name');
  return isObject ? [document as Manifest] : [];
}
