import { flatMapAsync, memoize } from '../../../collections.ts';
import { createsNamespace, healsItself, isWantedBy } from '../../../controllers/gitops/argo-cd.ts';
import type { Inventoried } from '../../../controllers/gitops/deployers.ts';
import {
  APPLICATIONS,
  inventoryKey,
  inventoryOf,
  isDeployedBy,
  KUSTOMIZATIONS,
  trackedBy,
} from '../../../controllers/gitops/deployers.ts';
import { correctsDrift, isAppliedBy } from '../../../controllers/gitops/flux.ts';
import { FLUX_RELEASES, foreignFinalizers, Namespaces } from '../../../kube/builtins.ts';
import { groupIn, groupOf, type Item, is, type Ref, refKey, toItem } from '../../../kube/objects.ts';
import { findInventoried, namespaceContent } from '../../../kube/reader/contents.ts';
import { type Found, getWhole, listAs } from '../../../kube/reader/listing.ts';
import type { Reader } from '../../../kube/reader/reader.ts';
import { merge, narrow, type Reading, readingOf, refine, seenIn } from '../../../kube/reading.ts';
import { digText } from '../../../text/json.ts';
import { mustGo, type Recreator, see } from '../../scope.ts';
import type { Edge, Vertex } from '../graph.ts';
import type { FindWithEvidence } from '../search.ts';

/** What would create a target's held content again, if that were deleted while its Namespace or CRD is active. */
export const recreatedContent: FindWithEvidence = ({ reader, scopes }) => {
  const members = scopes.flatMap((scope) => scope.members.filter(mustGo));
  const byUid = new Map(members.map((member) => [member.item.uid, member]));
  const held = new Set(
    members.filter(
      ({ item, role, parent }) =>
        role === 'content' && parent && parent.item.deletedAt === undefined && foreignFinalizers(item).length,
    ),
  );
  for (const { item } of held)
    for (const owner of item.owners.flatMap(({ uid }) => byUid.get(uid) ?? [])) held.add(owner);

  const contested = [...held].filter(({ item, role }) => role === 'content' && item.deletedAt === undefined);
  return flatMapAsync(contested, async ({ item, scope }) => {
    const recreators = see(scope, 'report', await recreatorsOf(reader, item));
    return makeAgain(
      recreators.filter((one) => !one.onlyAtNextSync && !byUid.has(one.item.uid)),
      item,
    );
  });
};

export const makeAgain = (recreators: Recreator[], to: Vertex): Edge[] =>
  recreators.map(({ item, ...how }) => ({ relation: 'makes again', from: item, to, ...how }));

/** Thousands of objects can share an owner or a deployer. */
const sharedReads = (reader: Reader) => ({
  owner: memoize((owner: Inventoried) => findInventoried(reader, owner), inventoryKey),
  deployer: memoize((ref: Ref) => getWhole(reader.cluster, ref), refKey),
});

/**
 * The live owner, Applications and Flux objects that will create this object again, those that do so at once first.
 * `earlier` are those that the same run's last look at it as a target found.
 */
export async function recreatorsOf(reader: Reader, item: Item, earlier?: Item[]): Promise<Reading<Recreator>> {
  const readings = await Promise.all([
    ownerOf(reader, item),
    ...[KUSTOMIZATIONS, FLUX_RELEASES].map((type) => fluxObjectOf(reader, item, type)),
    applicationsOf(reader, item, earlier),
  ]);
  return refine(merge(readings), (all) =>
    all.filter((one) => one.item.deletedAt === undefined).sort((a, b) => +!!a.onlyAtNextSync - +!!b.onlyAtNextSync),
  );
}

async function ownerOf(reader: Reader, { owners, namespace }: Item): Promise<Reading<Recreator>> {
  const owner = owners.find(({ controller }) => controller);
  if (!owner) return readingOf([]);
  const found = await reader.once(sharedReads).owner({ ...owner, group: groupOf(owner.apiVersion), namespace });
  return refine(found, (all) => all.flatMap((item) => (item.uid === owner.uid ? { item, by: 'owner' } : [])));
}

async function fluxObjectOf(reader: Reader, object: Item, typeName: string): Promise<Reading<Recreator>> {
  const type = reader.served(typeName);
  const [name, namespace] = ['name', 'namespace'].map((key) => object.labels[`${groupIn(typeName)}/${key}`]);
  if (!type || !name || !namespace) return readingOf([]);
  return refine(await reader.once(sharedReads).deployer({ type, name, namespace }), (all) =>
    all
      .filter(({ body }) => isAppliedBy(body, object))
      .map(({ item, body }) => ({ item, by: 'Flux', onlyAtNextSync: !correctsDrift(item, body, object) })),
  );
}

async function applicationsOf(reader: Reader, object: Item, earlier?: Item[]): Promise<Reading<Recreator>> {
  const candidates = await likelyApplications(reader, object, earlier);
  const found = await Promise.all(seenIn(candidates).map(reader.once(sharedReads).deployer));
  const isHere = ({ item, body }: Found) => !inventoryOf(item, body).remote || isDeployedBy(object, item);
  return refine(merge([refine(candidates, (): Found[] => []), ...found]), (all) =>
    all
      .filter((one) => isHere(one) && isWantedBy(one.item, one.body, object))
      .map(({ item, body }) => ({ item, by: 'Argo CD', onlyAtNextSync: !healsItself(item, body) })),
  );
}

/** A namespace that Argo CD made has no mark. Its content has, as long as there is any. */
async function likelyApplications(reader: Reader, object: Item, earlier?: Item[]): Promise<Reading> {
  const type = reader.served(APPLICATIONS);
  if (!type) return readingOf([]);
  const isNamespace = is(object, Namespaces);
  const content = isNamespace ? seenIn(await namespaceContent(reader, object.name)) : [];
  const names = new Set([object, ...content].flatMap((item) => trackedBy(item) ?? []));
  for (const one of earlier ?? []) if (is(one, type)) names.add(one.name);
  const marked = names.size ? narrow(await reader.list(type), ({ name }) => names.has(name)) : readingOf<Item>([]);
  if (!isNamespace || object.deletedAt === undefined || earlier) return marked;
  const makers = narrow(await reader.once(namespaceMakers), ({ namespace }) => namespace === object.name);
  return merge([marked, refine(makers, (all) => all.map(({ item }) => item))]);
}

/** This reads every Application whole, and so is only for the first look at a namespace that may have been emptied. */
async function namespaceMakers(reader: Reader): Promise<Reading<{ item: Item; namespace: string }>> {
  const type = reader.served(APPLICATIONS);
  if (!type) return readingOf([]);
  return listAs(reader.cluster, type, { whole: true }, (body) => {
    const namespace = digText(body, 'spec', 'destination', 'namespace');
    return namespace && createsNamespace(body, namespace) ? { item: toItem(type, body), namespace } : undefined;
  });
}
