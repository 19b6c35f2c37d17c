import { flatMapAsync, uniqueBy } from '../../data/collections.ts';
import { dependentPools, ownedIn } from '../../inspect/members/dependents.ts';
import { see } from '../../inspect/members/scope.ts';
import type { Reader } from '../../inspect/reads/reader.ts';
import { groupOf, type OwnerReference, type Ref, typeName } from '../../kubernetes/objects.ts';
import { decodable, type Reading } from '../../model/reading.ts';
import type { Scope } from '../../model/scope.ts';

/** What a record names, and is no longer there. */
export interface Departed {
  ref: Ref;
  unproven: boolean;
}

/**
 * Notes those of a release's objects that have gone and still have dependents, which an earlier try at uninstalling
 * left. Only the dependents know their owners' UIDs by now.
 */
export async function rememberOwners(reader: Reader, scope: Scope, departed: Departed[]): Promise<void> {
  const searched = new Set<Reading>();
  const found = await flatMapAsync(departed, async ({ ref, unproven }) => {
    const pools = await dependentPools(reader, ref);
    for (const pool of pools) searched.add(pool);
    const isIt = ({ apiVersion, kind, name }: OwnerReference) =>
      name === ref.name && kind === ref.type.kind && groupOf(apiVersion) === ref.type.group;
    return pools
      .flatMap((pool) => ownedIn(reader, pool, ref))
      .flatMap(({ item }) => item.owners.filter(isIt))
      .map(({ uid }) => ({ ...ref, type: typeName(ref.type), uid, unproven }));
  });
  for (const pool of searched) see(scope, 'effects', decodable(pool));
  if (found.length) scope.target.owners = uniqueBy([...(scope.target.owners ?? []), ...found], ({ uid }) => uid);
}
