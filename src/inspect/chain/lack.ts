import { flatMapAsync } from '../../data/collections.ts';
import type { Item, Ref } from '../../kubernetes/objects.ts';
import type { Lack } from '../../model/chain.ts';
import { isAbsent, refine } from '../../model/reading.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import type { Reader } from '../reads/reader.ts';
import type { Reports } from './reports.ts';

/** The API server's own words, which controllers pass on. */
const REFUSED = /new content in namespace \\?"?([a-z\d-]+)\\?"? because it is being terminated/;
const NOT_FOUND =
  /\b(secret|serviceaccount|(?:cluster)?providerconfig)s?((?:\.[a-z\d-]+){0,8}) \\?"(?:([a-z\d-]+)\/)?([a-z\d][a-z\d.-]{0,252})\\?" not found/i;

/** What an object's errors say that its controller cannot do without. An error can be old, so each is checked. */
export async function lackOf(
  reader: Reader,
  item: Item,
  { errors }: Reports,
  namespaces: Snapshot['namespaces'],
): Promise<Lack | undefined> {
  const namespace = errors
    .flatMap((error) => REFUSED.exec(error)?.[1] ?? [])
    .find((name) => namespaces.get(name)?.deletedAt !== undefined);
  if (namespace) return { kind: 'terminating', namespace };
  const [ref] = await flatMapAsync(errors, (error) => missingCredentials(reader, item, error));
  return ref && { kind: 'credentials', ref };
}

async function missingCredentials(reader: Reader, item: Item, error: string): Promise<Ref[]> {
  const [, kind, group = '', given, name] = NOT_FOUND.exec(error) ?? [];
  const type = kind && reader.served(`${kind}s${group}`.toLowerCase());
  if (!type || !name) return [];
  const namespace = type.namespaced ? (given ?? item.namespace) : undefined;
  // The error seldom says where it looked, and a cluster-scoped object has no namespace of its own.
  const found = refine(await reader.list(type, namespace), (all) => all.filter((one) => one.name === name));
  return isAbsent(found) ? [{ type, name, namespace }] : [];
}
