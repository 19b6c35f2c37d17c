import type { CoreV1Event } from '@kubernetes/client-node';
import { groupBy, memoize, unique } from '../../data/collections.ts';
import { digText } from '../../data/dig.ts';
import { Events, isCustom } from '../../kubernetes/builtins.ts';
import type { Item } from '../../kubernetes/objects.ts';
import { seenIn } from '../../model/reading.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { errorsIn } from '../controllers/complaints.ts';
import type { Reader } from '../reads/reader.ts';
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
      errors: cut([...errorsIn(status), ...messages(events.filter((event) => event.type === 'Warning'))]),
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
