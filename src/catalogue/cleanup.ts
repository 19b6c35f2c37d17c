import type { Catalogue } from '../model/catalogue.ts';
import type { Item, Manifest } from '../model/objects.ts';
import type { Text } from '../model/text.ts';
import { describeIdentified, identify } from './identifiers.ts';
import { knownOperator, rowText } from './lookup.ts';

export type Cleanup =
  | { kind: 'unknown' }
  | { kind: 'nothing' }
  /** `operator` may be a user's text. `what` reads on from "its controller deletes". `identifiers` may be empty. */
  | { kind: 'deletes'; operator: string; what: Text; identifiers: Text };

/** What a finalizer's controller would delete outside the object if its cleanup ran. */
export function cleanupOf(catalogue: Catalogue, finalizer: string, item: Item, body: Manifest | undefined): Cleanup {
  const operator = knownOperator(catalogue, finalizer, item.type);
  if (!operator?.deletes) return { kind: operator && !catalogue.unread ? 'nothing' : 'unknown' };
  return {
    kind: 'deletes',
    operator: operator.name,
    what: rowText(operator, operator.deletes),
    identifiers: describeIdentified(operator, identify(operator, body)),
  };
}
