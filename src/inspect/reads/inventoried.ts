import { typeOfKind } from '../../cluster/discovery.ts';
import type { Inventoried } from '../../model/pruning.ts';
import { type Reading, readingOf } from '../../model/reading.ts';
import { unservedIn } from './extensions.ts';
import type { Reader } from './reader.ts';

/** The live object that a status or a manifest names by its kind. Anyone may have written that name. */
export async function findInventoried(reader: Reader, { group, kind, name, namespace }: Inventoried): Promise<Reading> {
  const type = typeOfKind(reader.discovery, group, kind);
  if (!type) return unservedIn(reader.discovery, group);
  if (/^\.{0,2}$/.test(name) || (type.namespaced && /^\.{0,2}$/.test(namespace ?? ''))) return readingOf([]);
  return reader.get({ type, name, namespace: type.namespaced ? namespace : undefined });
}
