import { getObject, METADATA } from '../../cluster/objects.ts';
import { hasFreeNames, listedNames } from '../../commands/names.ts';
import { unique } from '../../data/collections.ts';
import type { Reader } from '../../inspect/reads/reader.ts';
import { Crds, isCustom } from '../../kubernetes/builtins.ts';
import { type ResourceType, typeName } from '../../kubernetes/objects.ts';

/** Reads `a,b` as two names, and drops stray spaces, only for a type in which no object can have such a name. */
export async function meantNames({ cluster }: Reader, type: ResourceType, typed: string[]): Promise<string[]> {
  const listed = unique(typed.flatMap(listedNames));
  const same = listed.length === typed.length && listed.every((name, at) => name === typed[at]);
  if (same || hasFreeNames(typeName(type)) || !listed.length || listed.some((name) => !/^\w/.test(name))) return typed;
  // A custom type without a CRD is an extension server's, which has its own rules for names.
  const strict = !isCustom(type) || (await getObject(cluster.kube, { type: Crds, name: typeName(type) }, METADATA));
  return strict ? listed : typed;
}
