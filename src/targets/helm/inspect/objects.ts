import { createHash } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { unique, uniqueBy, unlessEmpty } from '../../../collections.ts';
import { newAllowance } from '../../../config/yaml.ts';
import {
  isKept,
  type Named,
  parseDocument,
  RESOURCE_POLICY,
  splitDocuments,
} from '../../../controllers/helm/manifest.ts';
import { isMarkedFor, markedFor } from '../../../controllers/helm/marks.ts';
import { manifestOf } from '../../../controllers/helm/stored.ts';
import { dependentsOf } from '../../../engine/graph/edges/dependents.ts';
import { type Scope, see } from '../../../engine/scope.ts';
import { typeOfKind } from '../../../kube/api/discovery.ts';
import { apiVersionOf, groupOf, type Item, type Ref, refKey, typeName } from '../../../kube/objects.ts';
import { everything, unservedCrds } from '../../../kube/reader/contents.ts';
import { removedApi, undiscovered } from '../../../kube/reader/extensions.ts';
import type { Reader } from '../../../kube/reader/reader.ts';
import { decodable, isAbsent, readingOf, servesNoVersion } from '../../../kube/reading.ts';
import type { Memory } from '../../../syntax/target.ts';
import { digText } from '../../../text/json.ts';
import { FLUX_HOME, isTrusted, type Release, type ReleaseScope } from '../release.ts';
import { type Decoded, hasRecords } from './records.ts';

/** Where a declared object lives today, or undefined if the cluster does not serve its kind. */
export function locate(reader: Reader, declared: Named, namespace: string): Ref | undefined {
  const type = typeOfKind(reader.discovery, declared.group, declared.kind);
  return (
    type && { type, name: declared.name, namespace: type.namespaced ? (declared.namespace ?? namespace) : undefined }
  );
}

/** The objects that any revision names, newest revision first. A document that several share is parsed once. */
export async function declaredIn(records: Decoded[]) {
  const allowance = newAllowance();
  const parsed = new Set<string>();
  const declared: { record: Decoded; object: Named }[] = [];
  let badDocuments = 0;
  for (const record of records.toReversed()) {
    for (const text of record.stored ? splitDocuments(manifestOf(record.stored)) : []) {
      const key = createHash('sha256').update(text).digest('base64');
      if (parsed.has(key)) continue;
      parsed.add(key);
      // Parsing takes as long as the lists that are under way, and they stall unless their replies are read.
      if (parsed.size % 8 === 0) await setImmediate();
      const objects = parseDocument(text, allowance);
      if (!objects) badDocuments++;
      // A copy, since a name that was cut from a manifest keeps the whole of it in memory.
      for (const { manifest: _, ...named } of objects ?? []) declared.push({ record, object: structuredClone(named) });
    }
  }
  return { declared, badDocuments };
}

type Sorted = Pick<Release, 'unproven' | 'kept' | 'badDocuments' | 'vanishedKinds' | 'movedKinds'> & {
  doomed: Item[];
  departed: Departed[];
};

/** Finds a release's live objects, and sorts them into those that go and those that stay. */
export async function releaseObjects(
  reader: Reader,
  scope: ReleaseScope,
  records: Decoded[],
  searchMarks: boolean,
): Promise<Sorted> {
  const {
    target,
    release: { installedIn },
  } = scope;
  const { declared, badDocuments } = await declaredIn(records);
  const placed = declared.map((entry) => ({ ...entry, ref: locate(reader, entry.object, installedIn) }));
  const located = uniqueBy(
    placed.flatMap(({ ref, ...entry }) => (ref ? [{ ...entry, ref }] : [])),
    ({ ref }) => refKey(ref),
  );
  const isServed = ({ group, version }: Named, { type }: Ref) =>
    type.group === group && reader.served(typeName(type))?.versions.includes(version);
  const movedKinds = unique(
    located
      .filter(({ object, ref }) => !isServed(object, ref))
      .map(({ object }) => `${apiVersionOf(object)} ${object.kind}`),
  );
  const sorted: Sorted = {
    doomed: [],
    departed: [],
    unproven: new Set(),
    kept: [],
    badDocuments,
    vanishedKinds: [],
    movedKinds,
  };
  const unplaced = placed.filter(({ ref }) => !ref).map(({ object }) => object);
  sorted.vanishedKinds = await vanishedKinds(reader, scope, unplaced);

  // Anyone's record can claim any namespace. Marks for that namespace are those of a release that is stored there.
  const isTaken = installedIn !== target.namespace && (await hasRecords(reader, target.name, installedIn));
  const isOurs = (item: Item) =>
    isMarkedFor(item, target) || (!isTaken && isMarkedFor(item, { ...target, namespace: installedIn }));
  const isConfirmed = (item: Item) => (target.namespace === FLUX_HOME ? isOurs(item) : isMarkedFor(item, target));
  function sort(item: Item, tiller: boolean, proven: boolean, policy?: string) {
    // Tiller never marked anything, so a marked object is a later Helm's, even under the same name.
    if (markedFor(item) && (tiller || !isOurs(item))) sorted.kept.push({ item, why: 'adopted' });
    else if (isKept(policy, tiller) || isKept(item.annotations[RESOURCE_POLICY], tiller)) {
      sorted.kept.push({ item, why: 'policy' });
    } else {
      sorted.doomed.push(item);
      if (!proven) sorted.unproven.add(item.uid);
    }
  }

  reader.expect(located.map(({ ref }) => ref));
  const listings = await Promise.all(located.map(({ ref }) => reader.get(ref)));
  const seen = new Set<string>();
  for (const [index, { record, object, ref }] of located.entries()) {
    const listing = listings[index] ?? readingOf<Item>([]);
    const isBelieved = isTrusted(record.revision) || [ref.namespace, FLUX_HOME].includes(target.namespace);
    if (isAbsent(listing)) sorted.departed.push({ ref, unproven: !isBelieved });
    for (const item of see(scope, 'content', listing)) {
      seen.add(item.uid);
      sort(item, record.revision.tiller, isConfirmed(item) || isTrusted(record.revision), object.policy);
    }
  }

  if (searchMarks || badDocuments) {
    const pool = decodable(await everything(reader));
    for (const item of see(scope, 'effects', pool)) {
      // Controllers copy annotations to what they create.
      const created = item.owners.some(({ controller }) => controller) || item.type.resource === 'endpoints';
      // With no record at all, the release may live in a store that unstick cannot see.
      if (isOurs(item) && !created && !seen.has(item.uid)) sort(item, false, records.length > 0 && isConfirmed(item));
    }
  }
  return sorted;
}

/** A kind that no longer exists has no objects. One that is only out of reach may have. */
async function vanishedKinds(reader: Reader, scope: Scope, objects: Named[]): Promise<string[]> {
  const crds = objects.length ? see(scope, 'content', await unservedCrds(reader)) : [];
  const vanished = objects.filter(({ group, kind }) => {
    const crd = crds.find(({ body }) => JSON.stringify([group, kind]) === kindOfCrd(body))?.item;
    const gaps = [...(crd ? [servesNoVersion(crd)] : []), ...undiscovered(reader.discovery, group)];
    if (!gaps.length && scope.memory.aggregated?.includes(group)) gaps.push(removedApi(group));
    see(scope, 'content', readingOf([], gaps));
    return !gaps.length;
  });
  return unique(vanished.map(({ kind }) => kind));
}

const kindOfCrd = (crd: unknown) =>
  JSON.stringify([digText(crd, 'spec', 'group'), digText(crd, 'spec', 'names', 'kind')]);

/** What a record names, and is no longer there. */
interface Departed {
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
