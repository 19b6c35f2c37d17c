import type { V1APIService } from '@kubernetes/client-node';
import { cachedOn, groupBy } from '../collections.ts';
import { isTiller, markedFor, releaseNameOf } from '../controllers/helm/marks.ts';
import { fullName } from '../engine/phrases.ts';
import {
  ApiServices,
  Claims,
  ClusterRoleBindings,
  Namespaces,
  RoleBindings,
  Secrets,
  ServiceAccounts,
  Services,
  Volumes,
} from '../kube/builtins.ts';
import { keptMarkOf } from '../kube/kept.ts';
import { type Item, is, type Manifest, type Ref, type ResourceType, toItem, typeName } from '../kube/objects.ts';
import { lookFor } from '../kube/reader/contents.ts';
import { availability } from '../kube/reader/extensions.ts';
import { type Found, getWhole, listAs } from '../kube/reader/listing.ts';
import type { Reader } from '../kube/reader/reader.ts';
import { isAbsent, merge, narrow, type Reading, readingOf, seenIn } from '../kube/reading.ts';
import { claimOf, claimRefOf, isReclaimed, plainHandle, plainHandleOf, storageOf } from '../kube/storage.ts';
import { KEPT } from '../syntax/leftovers.ts';
import { targetOf } from '../syntax/target.ts';
import { readTargetWords, requestWords } from '../syntax/words.ts';
import { dig, digList, digText } from '../text/json.ts';
import { excerpt } from '../text/redact.ts';
import { request, type Text, t } from '../text/text.ts';
import { checkClaim } from './claims.ts';
import { checkKept } from './kept.ts';
import { readProtection } from './protected.ts';
import { checkRelease } from './releases.ts';
import type { Sighting } from './sighting.ts';
import { readWhyTicked } from './ticked.ts';
import { type Recheck, unchecked } from './types.ts';

/** How long after its run a volume can still be released from the claim that the run deleted. */
const RELEASE_LAG = 60_000;

const byName = cachedOn((all: Found[]) => new Map(all.map((found) => [found.item.name, found])));

/** Every object of a type and namespace is read once, however many are asked about. */
export async function wholeObject(reader: Reader, { type, name, namespace }: Ref): Promise<Reading<Found>> {
  const all = await reader.whole(type, { namespace });
  if (!all.complete) return getWhole(reader.cluster, { type, name, namespace });
  const found = byName(all.items).get(name);
  return readingOf(found ? [found] : []);
}

/** Looks again at what a run left in the cluster. A later object of the same name is another thing. */
export async function checkSighting(reader: Reader, sighting: Sighting): Promise<Recheck> {
  if (sighting.kind === 'object') return checkSurvivor(reader, sighting);
  if (!sighting.ref) return checkRecordedRelease(reader, sighting);
  const type = reader.served(typeName(sighting.ref.type)) ?? sighting.ref.type;
  const reading = await wholeObject(reader, { ...sighting.ref, type });
  if (!reading.complete) return unchecked(reading);
  const [found] = reading.items;
  const isSuccessor = found && !isSame(sighting, found);
  // An APIService is its name, and a run that takes one away puts it back with a new UID.
  if (!found || (isSuccessor && sighting.kind !== 'apiservice')) return { standing: 'gone' };
  if (sighting.kind === KEPT) {
    const check = await checkKept(reader, found);
    return { ...('unreadable' in check ? unchecked(check) : check), found };
  }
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

export function namedRelease({ identifier }: Pick<Sighting, 'identifier'>): { name: string; namespace: string } {
  const [namespace = '', name = ''] = identifier.split('/');
  return { name, namespace };
}

/** What a Helm release had outside the namespace that was deleted. */
async function checkRecordedRelease(reader: Reader, sighting: Sighting): Promise<Recheck> {
  const { name, namespace } = namedRelease(sighting);
  const [left, home] = await Promise.all([
    objectsOfRelease(reader, sighting),
    reader.get({ type: Namespaces, name: namespace }),
  ]);
  if (isAbsent(left)) return { standing: 'gone' };
  if (!left.complete && !left.seen.length) return unchecked(left);
  if (!home.complete) return unchecked(home);
  if (!home.items.length) {
    const check = await checkRelease(reader, { name, namespace }, seenIn(left));
    return check.standing === 'unused' && !left.complete ? unchecked(left) : check;
  }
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

/** Judges an object that exists. `isAsLeft` tells whether a volume has had another claim since. */
export async function checkObject(
  reader: Reader,
  found: Found,
  isAsLeft: (volume: Manifest) => boolean,
): Promise<Recheck> {
  const check = await checkUse(reader, found, isAsLeft);
  if (check.standing !== 'unused') return check;
  const why = (await reader.once(readProtection))(found.item);
  const note = why ? t`It is protected: ${why}` : (await reader.once(readWhyTicked))(found.item);
  return note ? { standing: 'shared', note } : check;
}

async function checkUse(
  reader: Reader,
  { item, body }: Found,
  isAsLeft: (volume: Manifest) => boolean,
): Promise<Recheck> {
  if (is(item, Volumes)) return checkVolume(reader, body, isAsLeft);
  if (is(item, Claims)) {
    const check = await checkClaim(reader, item);
    return 'unreadable' in check ? unchecked(check) : check;
  }
  if (is(item, ClusterRoleBindings) || is(item, RoleBindings)) return checkBinding(reader, body);
  if (is(item, ApiServices)) return checkApiService(reader, body);
  const services = digList(body, 'webhooks').map((hook) => dig(hook, 'clientConfig', 'service'));
  return checkPointers(reader, Services, services);
}

/** A namespace that exists again can get its accounts back at any moment. */
async function checkBinding(reader: Reader, body: Manifest): Promise<Recheck> {
  const accounts = digList(body, 'subjects').map((one) => (digText(one, 'kind') === 'ServiceAccount' ? one : {}));
  const check = await checkPointers(reader, ServiceAccounts, accounts);
  if (check.standing !== 'unused') return check;
  const namespaces = await reader.list(Namespaces);
  if (!namespaces.complete) return unchecked(namespaces);
  const back = namespaces.items.find(({ name }) => accounts.some((one) => digText(one, 'namespace') === name));
  return back ? { standing: 'shared', note: t`Namespace ${back.name} exists, and may need it.` } : check;
}

async function checkApiService(reader: Reader, body: Manifest): Promise<Recheck> {
  const check = await checkPointers(reader, Services, [dig(body, 'spec', 'service')]);
  if (check.standing !== 'in-use' || availability(body as V1APIService)?.status === 'True') return check;
  return { standing: 'shared', note: t`Its Service exists, but does not answer.` };
}

/** Judges by what an object points at. A pointer without a namespace, such as a URL or a user, counts as alive. */
async function checkPointers(reader: Reader, type: ResourceType, pointers: unknown[]): Promise<Recheck> {
  const namespaces = await reader.list(Namespaces);
  if (!namespaces.complete) return unchecked(namespaces);
  const refs = pointers.flatMap((pointer) => {
    const [namespace, name] = [digText(pointer, 'namespace'), digText(pointer, 'name')];
    return namespace && name ? [{ type, namespace, name }] : [];
  });
  const placed = refs.filter(({ namespace }) => namespaces.items.some(({ name }) => name === namespace));
  const existing = merge(await Promise.all(placed.map((ref) => reader.get(ref))));
  if (!existing.complete) return unchecked(existing);
  const dead = refs.length - existing.items.length;
  if (!dead) return { standing: 'in-use' };
  return dead === pointers.length
    ? { standing: 'unused' }
    : { standing: 'shared', note: t`Part of it is still in use.` };
}

async function checkVolume(reader: Reader, body: Manifest, isAsLeft: (volume: Manifest) => boolean): Promise<Recheck> {
  const ref = { type: Volumes, name: body.metadata.name };
  if (keptMarkOf(ref, body)) return { standing: 'shared', note: t`A later deletion has kept its data.` };
  const { namespace, name, uid } = claimRefOf(body);
  if (!name || !uid) return { standing: 'shared', note: t`Somebody has freed it for another claim.` };
  // The phase lags a moment behind a claim that has gone.
  if (!isReleased(body)) {
    const claims = await reader.get({ type: Claims, namespace, name });
    if (!claims.complete) return unchecked(claims);
    if (claims.items.some((claim) => claim.uid === uid)) return { standing: 'in-use' };
  }
  if (!isAsLeft(body)) return { standing: 'shared', note: t`Claim ${`${namespace}/${name}`} may have used it since.` };
  // Kubernetes has given up on the storage of one that has failed.
  if (isReclaimed(ref, body) && phaseOf(body) !== 'Failed') return { standing: 'shared', note: unreclaimed(ref, body) };
  const waiting = await reader.once(unboundClaims);
  if (!waiting.complete) return unchecked(waiting);
  const heir = waiting.items.find(({ item, volume }) =>
    volume ? volume === ref.name : item.name === name && item.namespace === namespace,
  );
  if (heir) return { standing: 'shared', note: t`${fullName(heir.item)} may be waiting for it.` };
  const isOtherUser = (other: Manifest) => other.metadata.name !== body.metadata.name && !isReleased(other);
  return (await checkDisk(reader, storageOf(body).handle, isOtherUser)) ?? { standing: 'unused' };
}

/** Whoever wants the data back makes a new claim, which stays Pending until the volume is freed of the old one. */
const unboundClaims = ({ cluster }: Reader) =>
  listAs(cluster, Claims, { whole: true }, (claim) =>
    phaseOf(claim) === 'Bound'
      ? undefined
      : { item: toItem(Claims, claim), volume: digText(claim, 'spec', 'volumeName') },
  );

/** Deleting the object ahead of a provisioner that is only slow could leak the disk, so that is a person's decision. */
function unreclaimed(ref: Ref, volume: Manifest): Text {
  const provisioner = volume.metadata.annotations?.['pv.kubernetes.io/provisioned-by'];
  const who = provisioner ? t`the provisioner ${provisioner}` : t`its provisioner`;
  return t`Its reclaim policy destroys its data, but ${who} has not done that yet. If it stays, repair the provisioner, or give up on it: ${request(requestWords(targetOf(ref)))}`;
}

const phaseOf = (volume: Manifest) => digText(volume, 'status', 'phase');
export const isReleased = (volume: Manifest): boolean => ['Released', 'Failed'].includes(phaseOf(volume) ?? '');
const byHandle = cachedOn((volumes: Found[]) => groupBy(volumes, ({ body }) => plainHandleOf(body)));

/** Why a disk must not be deleted, if anything says so. The usual way to use one again is a new volume with its handle. */
export async function checkDisk(
  reader: Reader,
  handle: string | undefined,
  isUser: (volume: Manifest) => boolean = () => true,
): Promise<Recheck | undefined> {
  if (!handle) return undefined;
  const volumes = await reader.whole(Volumes);
  if (!volumes.complete) return unchecked(volumes);
  const user = byHandle(volumes.items)
    .get(plainHandle(handle))
    ?.find(({ body }) => isUser(body));
  return (
    user && {
      standing: 'shared',
      note: t`Volume ${user.item.name} has this disk now. Do not delete it while that is needed.`,
    }
  );
}
