import { type RestoreTarget, spellings, type Target } from '../commands/target.ts';
import type { Reader } from '../inspect/reads/reader.ts';
import type { ResolveOptions } from '../inspect/target-kind.ts';
import { itemsOrThrow } from '../model/reading.ts';
import { restoreKind } from '../restore/kind.ts';
import { readRecord } from '../store/records.ts';
import { resolveObjects } from './object/resolve.ts';

/** Velero's type is called `restore` too, and one of its objects can have a name like a plan id, such as a date. */
export async function restoreOrObject(
  reader: Reader,
  asked: RestoreTarget,
  options: ResolveOptions,
): Promise<Target[]> {
  const { name, namespace = options.defaultNamespace } = asked;
  const { word } = spellings.restore;
  const type =
    options.restoring || !namespace
      ? undefined
      : reader.discovery.types.find(({ kind }) => kind.toLowerCase() === word);
  const isObject =
    type &&
    !(await readRecord(reader.cluster, name)) &&
    itemsOrThrow(await reader.get({ type, name, namespace })).length > 0;
  return isObject
    ? resolveObjects(reader, { kind: 'named', type: word, names: [name], namespace }, options)
    : restoreKind.resolve(reader, asked, options);
}
