import type { Memory } from '../../commands/target.ts';
import { uniqueBy, unlessEmpty } from '../../data/collections.ts';
import { dependentsOf } from '../../graph/edges/dependents.ts';
import type { Reader } from '../../inspect/reads/reader.ts';
import { groupOf, type Ref, typeName } from '../../kubernetes/objects.ts';
import type { Scope } from '../../model/scope.ts';

/** What a record names, and is no longer there. */
export interface Departed {
  ref: Ref;
  unproven: boolean;
}

/**
 * Those of a release's objects that have gone and still have dependents, which an earlier try at uninstalling left. Only
 * the dependents know their owners' UIDs by now.
 */
export async function formerOwners(reader: Reader, scope: Scope, departed: Departed[]): Promise<Memory['owners']> {
  const owners = departed.map(({ ref, unproven }) => ({ ...ref, unproven }));
  const found = (await dependentsOf(reader, scope, owners))
    .filter(({ owner, item, uid }) =>
      item.owners.some((one) => one.uid === uid && groupOf(one.apiVersion) === owner.type.group),
    )
    .map(({ owner, uid }) => ({ ...owner, type: typeName(owner.type), uid }));
  return unlessEmpty(uniqueBy([...(scope.memory.owners ?? []), ...found], ({ uid }) => uid));
}
