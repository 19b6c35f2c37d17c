import { cachedOn, flatMapAsync, groupBy, groups, memoize, unique } from '../../../collections.ts';
import { cleanupOf, knownOperator, ownIdentifiers, wordsAt } from '../../../controllers/catalogue/lookup.ts';
import type { Catalogue, Operator } from '../../../controllers/catalogue/types.ts';
import { foreignFinalizers, isCustom, Volumes } from '../../../kube/builtins.ts';
import type { Item, Manifest, Ref, ResourceType } from '../../../kube/objects.ts';
import { is, typeName } from '../../../kube/objects.ts';
import { findInventoried } from '../../../kube/reader/contents.ts';
import type { Found } from '../../../kube/reader/listing.ts';
import type { Reader } from '../../../kube/reader/reader.ts';
import { decodable, merge, seenIn } from '../../../kube/reading.ts';
import {
  isLeftToProvisioner,
  isReclaimed,
  plainHandleOf,
  snapshotHandleOf,
  standsForData,
  storageKinds,
  storageOf,
} from '../../../kube/storage.ts';
import { digText } from '../../../text/json.ts';
import { redactIdentifier } from '../../../text/redact.ts';
import type { Scope } from '../../scope.ts';
import { isFinished, see } from '../../scope.ts';
import type { Edge } from '../graph.ts';
import type { FindWithEvidence } from '../search.ts';

/** Two objects can stand for one disk, snapshot or cloud resource. Deleting either then destroys what the other has. */
export const twins: FindWithEvidence = async ({ reader, scopes }, examined) => {
  const { bodies, catalogue } = await examined;
  const members = scopes.flatMap((scope) => (isFinished(scope) ? [] : scope.members));
  const isNamed = (item: Item, body?: Manifest) =>
    body && identifierFor(catalogue, { item, body })?.(body).names.length;
  // Of many objects with an unknown finalizer, only a sample has been read, and none of those that are only pruned.
  const types = groups(members, ({ item }) => typeName(item.type)).filter((same) =>
    same.some(({ item }) => bodies.has(item.uid))
      ? same.some(({ item }) => isReclaimed(item, bodies.get(item.uid)) || isNamed(item, bodies.get(item.uid)))
      : same.some(({ item }) => isCustom(item.type) && foreignFinalizers(item).length),
  );
  return flatMapAsync(types, async (same) => {
    const reading = merge(await Promise.all(variantsOf(reader, same[0].item.type).map((type) => reader.whole(type))));
    for (const scope of unique(same.map(({ scope }) => scope))) see(scope, 'effects', decodable(reading));
    const byUid = groupBy(seenIn(reading), ({ item }) => item.uid);
    const indexBy = memoize((identify: Identify) => {
      const all = seenIn(reading).filter(hasDataToLose);
      const entries = all.flatMap((twin) => identify(twin.body).names.map((name) => ({ name, twin })));
      return groupBy(entries, ({ name }) => name);
    });
    return flatMapAsync(same, async ({ item: to, role, scope }) => {
      const [own] = byUid.get(to.uid) ?? [];
      const identify = own && identifierFor(catalogue, own);
      if (!own || !identify) return [];
      const { names, details } = identify(own.body);
      const found = names
        .flatMap((name) => indexBy(identify).get(name) ?? [])
        .filter(({ name, twin }) => twin !== own && (isUnique(name) || agreeOn(details, identify(twin.body).details)));
      // Nothing in Kubernetes keeps a snapshot's content from being deleted under it.
      const user = role === 'reclaimed' || is(to, Volumes) ? undefined : await claimBoundTo(reader, scope, own);
      const used = user && isLive(user) ? [user] : [];
      const edges = await flatMapAsync(found, async ({ name, twin }): Promise<Edge[]> => {
        const claim = await claimBoundTo(reader, scope, twin);
        // The same name can mean another thing in another account.
        const isPossible = !standsForData(to) && !isUnique(name) && !name.startsWith('/');
        return [{ relation: 'same as', from: twin.item, to, identifier: redactIdentifier(name), claim, isPossible }];
      });
      return [
        ...edges,
        ...used.map((from): Edge => ({ relation: 'same as', from, to, identifier: names[0] ?? to.name })),
      ];
    });
  });
};

const isLive = (ref: Ref | Item): ref is Item => 'uid' in ref && ref.deletedAt === undefined;

const isUnique = (name: string) => /^(arn:|https:|\/subscriptions\/)/.test(name);

/** A volume that is being deleted still serves its claim, and one that is retained leaves its data. */
function hasDataToLose({ item, body }: Found): boolean {
  const phase = digText(body, 'status', 'phase');
  if (standsForData(item) && (phase === 'Bound' || !isReclaimed(item, body))) return true;
  return item.deletedAt === undefined && !(isLeftToProvisioner(item, body) && phase === 'Released');
}

/** Two objects are the same if they share one of the `names`, and differ in none of the `details` that both have. */
interface Identity {
  names: string[];
  details: Map<string, string>;
}

const agreeOn = (some: Identity['details'], others: Identity['details']) =>
  [...some].every(([label, value]) => (others.get(label) ?? value) === value);

type Identify = (body: Manifest) => Identity;

/** Undefined for an object whose deletion destroys nothing outside the cluster that has a name. */
function identifierFor(catalogue: Catalogue, { item, body }: Found): Identify | undefined {
  if (standsForData(item)) return isReclaimed(item, body) ? dataIdentity : undefined;
  const rows = foreignFinalizers(item)
    .filter((name) => cleanupOf(catalogue, name, item, body).kind !== 'nothing')
    .map((name) => knownOperator(catalogue, name, item.type));
  const row = rows.find((one) => one?.identity);
  if (row) return identityBy(row);
  return rows.includes(undefined) && isCustom(item.type) ? evidentIdentity : undefined;
}

const evidentIdentity: Identify = (body) => ({ names: ownIdentifiers(body), details: new Map() });

function dataIdentity(body: Manifest): Identity {
  const handle = storageOf(body).handle ?? snapshotHandleOf(body);
  const driver = digText(body, 'spec', 'csi', 'driver') ?? digText(body, 'spec', 'driver');
  const disk = plainHandleOf(body);
  const details: [string, string][] =
    driver && handle
      ? [
          ['driver', driver],
          ['handle', handle],
        ]
      : [];
  return { names: disk ? [disk] : [], details: new Map(details) };
}

const identityBy = cachedOn(
  ({ identifiers = {}, identity = [] }: Operator): Identify =>
    (body) => {
      const values = Object.entries(identifiers).map(
        ([label, path]) => [label, `${wordsAt(body, path) ?? ''}`] as const,
      );
      const details = new Map(values.filter(([, value]) => value));
      return { names: identity.flatMap((label) => details.get(label) ?? []), details };
    },
);

/** An operator can serve one Kind in two groups, such as `rds.aws.example.com` and `rds.aws.m.example.com`. */
function variantsOf({ discovery }: Reader, type: ResourceType): ResourceType[] {
  const ends = (group: string) => group.replace(/^([^.]+)\..*(\.[^.]+\.[^.]+)$/, '$1$2');
  const others = discovery.types.filter((other) => other.kind === type.kind && other.group !== type.group);
  return [type, ...others.filter(({ group }) => isCustom(type) && ends(group) === ends(type.group))];
}

/** Protection is usually on the claim or its namespace, and not on the volume. */
async function claimBoundTo(reader: Reader, scope: Scope, { item, body }: Found): Promise<Ref | Item | undefined> {
  const kind = storageKinds.find(({ data }) => is(item, data));
  const [name, namespace] = ['name', 'namespace'].map((key) => kind && digText(body, 'spec', kind.reference, key));
  if (!kind || !name || !namespace) return undefined;
  const ref = { type: kind.claim, name, namespace };
  return see(scope, 'effects', decodable(await findInventoried(reader, { ...kind.claim, name, namespace })))[0] ?? ref;
}
