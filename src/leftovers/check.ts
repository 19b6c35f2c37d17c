import { readTargetWords } from '../commands/words.ts';
import { cachedOn } from '../data/collections.ts';
import { digText } from '../data/dig.ts';
import { isTiller, markedFor, releaseNameOf } from '../helm/marks.ts';
import { lookFor } from '../inspect/reads/contents.ts';
import { type Found, getWhole } from '../inspect/reads/listing.ts';
import type { Reader } from '../inspect/reads/reader.ts';
import { Namespaces, Secrets } from '../kubernetes/builtins.ts';
import { storageOf } from '../kubernetes/handles.ts';
import type { Item, Manifest, Ref } from '../kubernetes/objects.ts';
import { claimOf, claimRefOf } from '../kubernetes/storage.ts';
import { isAbsent, merge, narrow, type Reading, readingOf, seenIn } from '../model/reading.ts';
import type { Sighting } from '../model/sighting.ts';
import { excerpt } from '../text/redact.ts';
import { t } from '../text/text.ts';
import { type Recheck, unchecked } from './recheck.ts';
import { checkObject } from './standing.ts';

/** How long after its run a volume can still be released from the claim that the run deleted. */
const RELEASE_LAG = 60_000;

const byName = cachedOn((all: Found[]) => new Map(all.map((found) => [found.item.name, found])));

/** Every object of a type is read once, however many are asked about. */
export async function wholeObject(reader: Reader, { type, name }: Ref): Promise<Reading<Found>> {
  const all = await reader.whole(type);
  if (!all.complete) return getWhole(reader.cluster, { type, name });
  const found = byName(all.items).get(name);
  return readingOf(found ? [found] : []);
}

/** Looks again at what a run left in the cluster. A later object of the same name is another thing. */
export async function checkSighting(reader: Reader, sighting: Sighting): Promise<Recheck> {
  if (sighting.kind === 'object') return checkSurvivor(reader, sighting);
  if (!sighting.ref) return checkRelease(reader, sighting);
  const reading = await wholeObject(reader, sighting.ref);
  if (!reading.complete) return unchecked(reading);
  const [found] = reading.items;
  const isSuccessor = found && !isSame(sighting, found);
  // An APIService is its name, and a run that takes one away puts it back with a new UID.
  if (!found || (isSuccessor && sighting.kind !== 'apiservice')) return { standing: 'gone' };
  const check = await checkObject(reader, found, (volume) => isAsLeft(sighting, volume));
  if (!isSuccessor || check.standing !== 'unused') return { ...check, found };
  return { standing: 'shared', note: t`It has been created again since.`, found };
}

/** Some records have no UIDs. What they saw is older than their end, and a volume has the handle that they give. */
function isSame({ uid, at, handle }: Sighting, { item, body }: Found): boolean {
  if (uid) return item.uid === uid;
  // A handle that was taken from a sentence may be redacted.
  return item.createdAt <= at && (!handle || excerpt(handle) === excerpt(storageOf(body).handle ?? ''));
}

/** Without the claim's UID, a volume has to have been released by then, and from a namespace that the run was about. */
function isAsLeft({ claim, at, record }: Sighting, volume: Manifest): boolean {
  if (claim) return claim === claimOf(volume);
  const releasedAt = Date.parse(digText(volume, 'status', 'lastPhaseTransitionTime') ?? '');
  const namespaces = record.targets.map(readTargetWords).map(({ name, namespace }) => namespace ?? name);
  return !(releasedAt > at + RELEASE_LAG) && namespaces.includes(claimRefOf(volume).namespace ?? '');
}

/** Nothing shows whether an object of any type is still wanted, so it is never called unused. */
async function checkSurvivor(reader: Reader, { objects = [], leftover }: Sighting): Promise<Recheck> {
  const left = await lookFor(reader, objects, (item, { uid }) => item.uid === uid);
  if (!left.complete) return unchecked(left);
  return left.items.length ? { standing: 'shared', note: leftover.text } : { standing: 'gone' };
}

export function namedRelease({ identifier }: Sighting): { name: string; namespace: string } {
  const [namespace = '', name = ''] = identifier.split('/');
  return { name, namespace };
}

/** What a Helm release had outside the namespace that was deleted. */
async function checkRelease(reader: Reader, sighting: Sighting): Promise<Recheck> {
  const { name, namespace } = namedRelease(sighting);
  const [left, home] = await Promise.all([
    objectsOfRelease(reader, sighting),
    reader.get({ type: Namespaces, name: namespace }),
  ]);
  if (isAbsent(left)) return { standing: 'gone' };
  if (!left.complete && !left.seen.length) return unchecked(left);
  if (!home.complete) return unchecked(home);
  if (!home.items.length) return { standing: 'unused' };
  const secrets = await reader.list(Secrets, namespace);
  if (seenIn(secrets).some((item) => releaseNameOf(item) === name)) return { standing: 'in-use' };
  return { standing: 'shared', note: t`Namespace ${namespace} exists, and may need it.` };
}

async function objectsOfRelease(reader: Reader, sighting: Sighting): Promise<Reading> {
  const { name, namespace } = namedRelease(sighting);
  const isItsOwn = (item: Item) => {
    const marked = markedFor(item);
    return marked ? marked.name === name && marked.namespace === namespace : undefined;
  };
  if (!sighting.objects) {
    const all = merge(await Promise.all([reader.sweep('cluster-scoped'), reader.sweep({})]));
    return narrow(all, (item) => isItsOwn(item) ?? (isTiller(item) && releaseNameOf(item) === name));
  }
  // Another release may have adopted it.
  return lookFor(reader, sighting.objects, (item, { uid }) => isItsOwn(item) ?? item.uid === uid);
}
