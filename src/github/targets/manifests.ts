import { parseAllDocuments } from 'yaml';
import { z } from 'zod';
import { hasFreeNames } from '../../model/names.ts';
import { groupOf } from '../../model/objects.ts';

/** An object as a manifest names it. */
export interface Named {
  group: string;
  kind: string;
  name: string;
  namespace?: string;
}

export interface Manifests {
  objects: Named[];
  /** Kinds that the file may define under names that only a tool can tell. `*` is any kind. */
  unclearKinds: string[];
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
const Typed = z.looseObject({ apiVersion: z.unknown(), kind: z.string() });
const List = z.object({ kind: z.string().endsWith('List'), items: z.array(z.unknown()) });

/** Undefined unless every document is well-formed. JSON is YAML too. */
export function readDocuments(text: string): unknown[] | undefined {
  try {
    const documents = parseAllDocuments(text, { merge: true, uniqueKeys: false, logLevel: 'silent' });
    return documents.some(({ errors }) => errors.length) ? undefined : documents.map((document) => document.toJS());
  } catch {
    return undefined;
  }
}

export function readManifests(path: string, text: string): Manifests {
  // A chart's templates get their namespace, and their very existence, from a release.
  const isTemplate = /(^|\/)templates\//.test(path) || /^\s*(\{\{|\{%|#@)/m.test(withoutBlockText(text));
  const documents = isTemplate ? undefined : readDocuments(text);
  if (!documents) {
    return { objects: [], unclearKinds: [...text.matchAll(/^"?kind"?: *["']?(\w*)/gm)].map(([, kind]) => kind || '*') };
  }
  const found: Manifests = { objects: [], unclearKinds: [] };
  for (const document of documents.flatMap((each) => List.safeParse(each).data?.items ?? [each])) {
    const manifest = Manifest.safeParse(document).data;
    const typed = Typed.safeParse(document).data;
    if (manifest) {
      const { apiVersion, kind, metadata } = manifest;
      const namespace = metadata.namespace || undefined;
      found.objects.push({ group: groupOf(apiVersion), kind, name: metadata.name, namespace });
    } else if (typed?.apiVersion) found.unclearKinds.push(typed.kind);
  }
  return found;
}

/** Alert rules and dashboards hold `{{ }}` in their block scalars, and are no templates for that. */
const withoutBlockText = (text: string) => text.replace(/^( *)\S.*[|>][-+]?\r?\n(?:\1 .*\r?\n?|\r?\n)*/gm, '');
