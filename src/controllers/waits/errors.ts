import { flatMapAsync, memoize, uniqueBy } from '../../collections.ts';
import { isAlias, namesOf } from '../../kube/api/discovery.ts';
import { ServiceAccounts } from '../../kube/builtins.ts';
import { type Item, type Ref, type ResourceType, refKey, toItem, typeName } from '../../kube/objects.ts';
import { listAs } from '../../kube/reader/listing.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { isAbsent, type Reading, seenIn } from '../../kube/reading.ts';
import { allows } from '../rbac.ts';
import { readsOf } from '../reads.ts';
import type { Lead } from './types.ts';

// Controllers pass on the API server's own words. An error can be old, so what it claims is checked against the cluster.

const NOT_FOUND =
  /\b([a-z][a-z\d]{1,62})((?:\.[a-z\d-]+){0,8}) \\{0,3}"(?:([a-z\d-]+)\/)?([a-z\d][a-z\d.-]{0,252})\\{0,3}" not found/i;

const FORBIDDEN =
  /User \\{0,3}"system:serviceaccount:([a-z\d-]+):([a-z\d.-]+)\\{0,3}" cannot (get|list|watch|create|update|patch|delete|deletecollection) resource \\{0,3}"([a-z\d-]+)(\/[a-z]+)?\\{0,3}" in API group \\{0,3}"([a-z\d.-]*)\\{0,3}"(?: in the namespace \\{0,3}"([a-z\d-]+))?/;

const namesakes = (reader: Reader) =>
  memoize(
    (type: ResourceType, name: string) =>
      listAs(reader.cluster, type, { fieldSelector: `metadata.name=${name}` }, (found) => toItem(type, found)),
    (type, name) => `${typeName(type)} ${name}`,
  );

/** An object by its name. If it is not in this namespace, or none is given, those of that name in any other. */
export async function findByName(reader: Reader, { type, name, namespace }: Ref): Promise<Reading> {
  const here = !type.namespaced || namespace ? await reader.get({ type, name, namespace }) : undefined;
  return here && (!type.namespaced || !isAbsent(here)) ? here : reader.once(namesakes)(type, name);
}

/** The object that an error about `item` says was not found. The error seldom says where it looked. */
export function notFoundIn(
  { discovery }: Reader,
  item: Item,
  error: string,
): (Ref & { isPlaced: boolean }) | undefined {
  const [, kind = '', group = '', namespace, name] = NOT_FOUND.exec(error) ?? [];
  if (!name) return undefined;
  const types = discovery.types.filter((type) => !isAlias(type) && namesOf(type).includes(kind.toLowerCase()));
  const type = types.find((one) => one.group === group.slice(1)) ?? (!group && types.length === 1 && types[0]);
  // A controller that has just let go of an object often fails to find it.
  if (!type || (typeName(type) === typeName(item.type) && name === item.name)) return undefined;
  return { type, name, namespace: type.namespaced ? (namespace ?? item.namespace) : undefined, isPlaced: !!namespace };
}

/** What an error says is missing: as it is now, or as a lead if it is still missing. */
async function checkNotFound(reader: Reader, item: Item, error: string, by: 'error' | 'log'): Promise<Checked> {
  const claimed = notFoundIn(reader, item, error);
  if (!claimed) return {};
  const { isPlaced, ...ref } = claimed;
  const found = await (isPlaced ? reader.get(ref) : findByName(reader, ref));
  return isAbsent(found) ? { lead: { kind: 'missing', ref, by } } : { exists: seenIn(found)[0] };
}

async function checkForbidden(reader: Reader, error: string): Promise<Checked> {
  const [, home, name, verb, resource, part = '', group, namespace] = FORBIDDEN.exec(error) ?? [];
  const type = resource && reader.served(typeName({ resource, group: group ?? '' }));
  if (!type || !name || !verb) return {};
  const unread: string[] = [];
  const { grants } = await readsOf(reader, unread).clusterWide();
  const own = grants.filter(
    ({ subject }) => 'namespace' in subject && subject.namespace === home && [name, '*'].includes(subject.name),
  );
  const wanted = { ...type, resource: type.resource + part };
  if (own.some((grant) => ['*', namespace].includes(grant.namespace) && allows(grant.role, verb, wanted))) {
    return { isAllowed: true };
  }
  const account = { type: ServiceAccounts, name, namespace: home };
  const role = (own.find((grant) => allows(grant.role, 'list', type)) ?? own[0])?.role.item;
  return unread.length ? {} : { lead: { kind: 'right', account, verb, type, part, namespace, role } };
}

interface Checked {
  /** The error still holds. */
  lead?: Lead;
  /** What it did not find is there now. */
  exists?: Item;
  /** What it was refused is allowed now. */
  isAllowed?: boolean;
}

export const checkError = async (reader: Reader, item: Item, error: string, by: 'error' | 'log'): Promise<Checked> => ({
  ...(await checkNotFound(reader, item, error, by)),
  ...(await checkForbidden(reader, error)),
});

/** What some errors about an object claim, and is still true. */
export async function leadsIn(reader: Reader, item: Item, errors: string[], by: 'error' | 'log'): Promise<Lead[]> {
  const claims = uniqueBy(errors, (error) => `${NOT_FOUND.exec(error)?.[0]} ${FORBIDDEN.exec(error)?.[0]}`);
  return flatMapAsync(claims.slice(0, 10), async (error) => {
    const { lead } = await checkError(reader, item, error, by);
    return lead ? [lead] : [];
  });
}

export function leadKey(lead: Lead): string {
  if (lead.kind === 'missing') return refKey(lead.ref);
  return lead.kind === 'right' ? `${lead.verb} ${typeName(lead.type)}` : lead.kind;
}
