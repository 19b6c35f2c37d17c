import type { FieldManager } from '../../kubernetes/objects.ts';
import type { Wanted } from '../restore.ts';

/** The field managers that come back. Those of a status that does not are left to its controller. */
const managersOf = ({ saved, manifest }: Wanted): FieldManager[] =>
  (saved.metadata.managedFields ?? []).filter(
    ({ manager, subresource }) => manager !== 'unstick' && (subresource !== 'status' || manifest.status !== undefined),
  );

/** A creation gives every field to one manager, as an update. If that is how it was, no second request is needed. */
export function soleManager(wanted: Wanted): string | undefined {
  const [first, ...others] = managersOf(wanted);
  return !others.length && first?.operation === 'Update' && !first.subresource ? first.manager : undefined;
}

/**
 * The `managedFields` to write, given each owner's old and new UID. Where none were saved, nobody gets any field but the
 * name, so that the next server-side apply meets no conflict, whoever makes it. An empty list would not do that: the
 * API server then gives all fields to `before-first-apply`.
 */
export function managedFields(wanted: Wanted, uids: [string, string][]): FieldManager[] {
  const managers = managersOf(wanted);
  if (managers.length)
    return JSON.parse(uids.reduce((text, [old, now]) => text.replaceAll(old, now), JSON.stringify(managers)));
  const { apiVersion } = wanted.saved;
  const fieldsV1 = { 'f:metadata': { 'f:name': {} } };
  return [{ manager: 'unstick-restore', operation: 'Update', apiVersion, fieldsType: 'FieldsV1', fieldsV1 }];
}
