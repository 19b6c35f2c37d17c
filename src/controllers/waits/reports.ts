import type { CoreV1Event } from '@kubernetes/client-node';
import { flatMapAsync, groupBy, memoize, unique, uniqueBy } from '../../collections.ts';
import type { Snapshot } from '../../engine/snapshot.ts';
import { Events, isCustom, Namespaces } from '../../kube/builtins.ts';
import { type Item, is, type Manifest, type Ref } from '../../kube/objects.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { isAbsent, merge, refine, seenIn } from '../../kube/reading.ts';
import { digText } from '../../text/json.ts';
import { excerpt } from '../../text/redact.ts';
import { checkError, notFoundIn } from './errors.ts';
import type { Complaint, Lack } from './types.ts';

const MOST = 3;
/** The errors of this many objects are checked against the cluster. */
const CHECKED = 50;

/** What held objects report as wrong, in their status at any depth and in their warning events. */
export async function complaintsOf(reader: Reader, held: Item[], bodies: Map<string, Manifest>) {
  const namespaces = unique(held.map((item) => item.namespace ?? 'default'));
  const warningsIn = (namespace?: string) =>
    reader.whole<CoreV1Event>(Events, { namespace, fieldSelector: 'type=Warning' });
  const events = await Promise.all(namespaces.length > 5 ? [warningsIn()] : namespaces.map(warningsIn));
  // Complaints are only quoted, and nothing follows from their absence.
  const eventsOf = groupBy(seenIn(merge(events)), ({ body }) => body.involvedObject.uid);
  const entries = await flatMapAsync(held.entries(), async ([index, item]) => {
    const warnings = (eventsOf.get(item.uid) ?? [])
      .flatMap(({ item, body }) =>
        body.message ? { message: body.message, at: lastSeen(body) ?? item.createdAt } : [],
      )
      .sort((a, b) => b.at - a.at);
    // A Namespace's conditions are about its content, and False is their good state.
    const status = is(item, Namespaces) ? undefined : bodies.get(item.uid)?.status;
    const isOld = ({ at = Infinity }: Complaint) => at < (item.deletedAt ?? 0);
    // An event that repeats a condition shows that it is current.
    const all = [...errorsIn(status), ...warnings].sort((a, b) => +isOld(a) - +isOld(b));
    const quoted = uniqueBy(all, ({ message }) => message)
      .slice(0, MOST)
      .map(async ({ message, at }): Promise<Complaint> => {
        const { exists, isAllowed } =
          index < CHECKED ? await checkError(reader, item, message.slice(0, LONGEST), 'error') : {};
        return { message: excerpt(message), at, exists, isAllowed };
      });
    return quoted.length ? [[item.uid, await Promise.all(quoted)] as const] : [];
  });
  return new Map(entries);
}

const timeIn = (value: unknown, ...keys: string[]) =>
  keys.map((key) => Date.parse(digText(value, key) ?? '')).find((at) => at > 0);

const lastSeen = (event: CoreV1Event) =>
  timeIn(event.series, 'lastObservedTime') ?? timeIn(event, 'lastTimestamp', 'eventTime');

function errorsIn(value: unknown): Complaint[] {
  if (!value || typeof value !== 'object') return [];
  return Object.entries(value).flatMap(([key, field]) => {
    if (typeof field !== 'string') return errorsIn(field);
    const isError = /^(last)?(error|err|failure)(message|msg|reason)?$/i.test(key);
    if (!field || !(isError || (key === 'message' && looksFailed(value)))) return [];
    return { message: field, at: timeIn(value, 'lastUpdateTime', 'lastProbeTime', 'lastTransitionTime', 'time') };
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

/** What an object's controller says about it. This is raw cluster text, which is searched and never shown. */
export interface Reports {
  /** The errors in its status, and its warnings. */
  errors: string[];
  /** Every value of its status with the keys that lead to it, and the message of every event. */
  remarks: string[];
}

/** Past this many namespaces, one list of events costs less than one for each. */
const FEW_NAMESPACES = 5;
/** Of one value, this many characters are searched. */
const LONGEST = 4000;

/** Makes the look-up of what is reported about each of these objects. */
export function reporter(reader: Reader, bodies: Snapshot['bodies'], items: Item[]): (item: Item) => Promise<Reports> {
  const isWide = unique(items.map(({ namespace }) => namespace)).length > FEW_NAMESPACES;
  const eventsOn = memoize(
    async (kind: string, namespace: string | undefined) => {
      const events = await reader.whole<CoreV1Event>(Events, {
        namespace,
        fieldSelector: `involvedObject.kind=${kind}`,
      });
      return groupBy(
        seenIn(events).map(({ body }) => body),
        ({ involvedObject }) => involvedObject.uid,
      );
    },
    (...all) => all.join(' '),
  );
  return async ({ type, namespace = 'default', uid }) => {
    const events = (await eventsOn(type.kind, isWide ? undefined : namespace)).get(uid) ?? [];
    const messages = (some: CoreV1Event[]) => some.flatMap(({ message }) => message ?? []);
    // The status of a built-in type is Kubernetes' own, and says nothing of a third party's finalizer.
    const status = isCustom(type) ? bodies.get(uid)?.status : undefined;
    const cut = (texts: string[]) => unique(texts.map((text) => text.slice(0, LONGEST)));
    return {
      errors: cut([
        ...errorsIn(status).map(({ message }) => message),
        ...messages(events.filter((event) => event.type === 'Warning')),
      ]),
      remarks: cut([...remarksIn(status), ...messages(events)]),
    };
  };
}

/** A reference to an object becomes "Kind namespace/name". */
export function remarksIn(value: unknown, keys = ''): string[] {
  if (typeof value === 'string') return [`${keys} ${value}`];
  if (!value || typeof value !== 'object') return [];
  const [kind = '', namespace, name] = ['kind', 'namespace', 'name'].map((key) => digText(value, key));
  return Object.entries(value).flatMap(([key, field]) => {
    if (key === 'name' && name) return `${keys} ${kind} ${namespace ? `${namespace}/` : ''}${name}`;
    const spelt = key.replace(/([a-z])([A-Z])/g, '$1 $2');
    return key === 'namespace' && name ? [] : remarksIn(field, `${keys} ${spelt}`);
  });
}

/** The API server's own words, which controllers pass on. */
const REFUSED = /new content in namespace \\?"?([a-z\d-]+)\\?"? because it is being terminated/;
const CREDENTIALS = /^(Secret|ServiceAccount|(Cluster)?ProviderConfig)$/;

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
  const claimed = notFoundIn(reader, item, error);
  if (!claimed || !CREDENTIALS.test(claimed.type.kind)) return [];
  const { type, name, namespace } = claimed;
  // A cluster-scoped object has no namespace of its own.
  const found = refine(await reader.list(type, namespace), (all) => all.filter((one) => one.name === name));
  return isAbsent(found) ? [{ type, name, namespace }] : [];
}
