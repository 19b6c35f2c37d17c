import type { CoreV1Event } from '@kubernetes/client-node';
import { groupBy, unique } from '../../data/collections.ts';
import { digText } from '../../data/dig.ts';
import { Events, Namespaces } from '../../kubernetes/builtins.ts';
import { type Item, is, type Manifest } from '../../kubernetes/objects.ts';
import { merge, seenIn } from '../../model/reading.ts';
import { excerpt } from '../../text/redact.ts';
import type { Reader } from '../reads/reader.ts';

const MOST = 3;

/** What held objects report as wrong, in their status at any depth and in their warning events. */
export async function complaintsOf(reader: Reader, held: Item[], bodies: Map<string, Manifest>) {
  const namespaces = unique(held.map((item) => item.namespace ?? 'default'));
  const warningsIn = (namespace?: string) =>
    reader.whole<CoreV1Event>(Events, { namespace, fieldSelector: 'type=Warning' });
  const events = await Promise.all(namespaces.length > 5 ? [warningsIn()] : namespaces.map(warningsIn));
  // Complaints are only quoted, and nothing follows from their absence.
  const eventsOf = groupBy(seenIn(merge(events)), ({ body }) => body.involvedObject.uid);
  const complaints = new Map<string, string[]>();
  for (const item of held) {
    const { uid } = item;
    const warnings = (eventsOf.get(uid) ?? []).toSorted((a, b) => b.item.createdAt - a.item.createdAt);
    // A Namespace's conditions are about its content, and False is their good state.
    const status = is(item, Namespaces) ? undefined : bodies.get(uid)?.status;
    const messages = unique([...errorsIn(status), ...warnings.flatMap(({ body }) => body.message ?? [])]);
    const quoted = messages.slice(0, MOST).map((message) => excerpt(message));
    if (quoted.length) complaints.set(uid, quoted);
  }
  return complaints;
}

export function errorsIn(value: unknown): string[] {
  if (!value || typeof value !== 'object') return [];
  return Object.entries(value).flatMap(([key, field]) => {
    if (typeof field !== 'string') return errorsIn(field);
    const isError = /^(last)?(error|err|failure)(message|msg|reason)?$/i.test(key);
    return field && (isError || (key === 'message' && looksFailed(value))) ? [field] : [];
  });
}

/** A condition is bad when a good thing is False or a bad thing is True. */
function looksFailed(entry: unknown): boolean {
  const bad = (...keys: string[]) =>
    keys.some((key) => /error|fail|stall|degraded|block/i.test(digText(entry, key) ?? ''));
  const status = digText(entry, 'status');
  if (bad('type')) return status !== 'False';
  return status === 'False' || bad('state', 'phase', 'reason', 'status');
}
