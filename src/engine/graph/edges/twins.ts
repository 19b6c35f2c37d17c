import { flatMapAsync, groupBy, groups, unique, uniqueBy } from '../../../collections.ts';
import { cleanupOf, knownOperator, ownIdentifiers, wordsAt } from '../../../controllers/catalogue/lookup.ts';
import type { Catalogue, Operator } from '../../../controllers/catalogue/types.ts';
import { foreignFinalizers, isCustom } from '../../../kube/builtins.ts';
import type { Item, Manifest, Ref, ResourceType } from '../../../kube/objects.ts';
import { is, typeName } from '../../../kube/objects.ts';
import { findInventoried } from '../../../kube/reader/contents.ts';
import type { Found } from '../../../kube/reader/listing.ts';
import type { Reader } from '../../../kube/reader/reader.ts';
import { decodable, merge, seenIn } from '../../../kube/reading.ts';
import {
  isLeftToProvisioner,
  isReclaimed,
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
  const destroyers = scopes
    .flatMap((scope) => (isFinished(scope) ? [] : scope.members))
    .flatMap((member) => {
      const body = bodies.get(member.item.uid);
      const way = body && howToCompare(catalogue, member.item, body);
      if (!body || !way) return [];
      const own = way.identify(body);
      return own.names.length ? { member, way, own } : [];
    });
  const alike = groups(destroyers, ({ member, way }) => `${typeName(member.item.type)} ${way.key}`);
  return flatMapAsync(alike, async (same) => {
    const [{ member, way }] = same;
    const reading = merge(await Promise.all(variantsOf(reader, member.item.type).map((type) => reader.whole(type))));
    for (const scope of unique(same.map(({ member }) => member.scope))) see(scope, 'effects', decodable(reading));
    const others = seenIn(reading)
      // A volume that only waits for its provisioner has no data to lose.
      .filter(
        ({ item, body }) =>
          item.deletedAt === undefined &&
          !(isLeftToProvisioner(item, body) && digText(body, 'status', 'phase') === 'Released'),
      )
      .map((found) => ({ ...found, ...way.identify(found.body) }));
    const byName = groupBy(
      others.flatMap((other) => other.names.map((name) => ({ name, other }))),
      ({ name }) => name,
    );
    const pairs = same.flatMap(({ member, own }) =>
      uniqueBy(
        own.names.flatMap((name) => byName.get(name) ?? []),
        ({ other }) => other,
      )
        .filter(({ other }) => other.item.uid !== member.item.uid && agreeOn(own.details, other.details))
        .map((pair) => ({ ...pair, member })),
    );
    return Promise.all(
      pairs.map(
        async ({ name, other, member: { item, scope } }): Promise<Edge> => ({
          relation: 'same as',
          from: other.item,
          to: item,
          identifier: redactIdentifier(name),
          claim: await claimBoundTo(reader, scope, other),
          // The same name can mean another thing in another account.
          isPossible: !standsForData(item) && !/^(arn:|\/|https:)/.test(name),
        }),
      ),
    );
  });
};

/** Two objects are the same if they share one of the `names`, and differ in none of the `details` that both have. */
interface Identity {
  names: string[];
  details: Map<string, string>;
}

const agreeOn = (some: Identity['details'], others: Identity['details']) =>
  [...some].every(([label, value]) => (others.get(label) ?? value) === value);

/** Undefined for an object whose deletion destroys nothing outside the cluster that has a name. */
function howToCompare(
  catalogue: Catalogue,
  item: Item,
  body: Manifest,
): { key: string; identify(body: Manifest): Identity } | undefined {
  if (standsForData(item)) return isReclaimed(item, body) ? { key: 'data', identify: dataIdentity } : undefined;
  const finalizers = foreignFinalizers(item).filter(
    (name) => cleanupOf(catalogue, name, item, body).kind !== 'nothing',
  );
  const rows = finalizers.map((name) => knownOperator(catalogue, name, item.type));
  const row = rows.find((one) => one?.identity);
  if (row) return { key: `${row.name} ${row.finalizers}`, identify: (other) => identityBy(row, other) };
  if (!rows.includes(undefined) || !isCustom(item.type)) return undefined;
  return { key: 'evident', identify: (other) => ({ names: ownIdentifiers(other), details: new Map() }) };
}

function dataIdentity(body: Manifest): Identity {
  const handle = storageOf(body).handle ?? snapshotHandleOf(body);
  const driver = digText(body, 'spec', 'csi', 'driver') ?? digText(body, 'spec', 'driver');
  return { names: handle ? [handle] : [], details: new Map(driver ? [['driver', driver]] : []) };
}

function identityBy({ identifiers = {}, identity = [] }: Operator, body: Manifest): Identity {
  const values = Object.entries(identifiers).map(([label, path]): [string, string] => [
    label,
    `${wordsAt(body, path) ?? ''}`,
  ]);
  const details = new Map(values.filter(([, value]) => value));
  return { names: identity.flatMap((label) => details.get(label) ?? []), details };
}

/** An operator can serve one Kind in two groups, such as `rds.aws.example.com` and `rds.aws.m.example.com`. */
function variantsOf({ discovery }: Reader, type: ResourceType): ResourceType[] {
  const ends = (group: string) => group.replace(/^([^.]+)\..*(\.[^.]+\.[^.]+)$/, '$1$2');
  const others = discovery.types.filter((other) => other.kind === type.kind && other.group !== type.group);
  return [type, ...others.filter(({ group }) => isCustom(type) && ends(group) === ends(type.group))];
}

/** Protection is usually on the claim or its namespace, and not on the volume. */
async function claimBoundTo(reader: Reader, scope: Scope, { item, body }: Found): Promise<Ref | undefined> {
  const kind = storageKinds.find(({ data }) => is(item, data));
  const [name, namespace] = ['name', 'namespace'].map((key) => kind && digText(body, 'spec', kind.reference, key));
  if (!kind || !name || !namespace) return undefined;
  const ref = { type: kind.claim, name, namespace };
  return see(scope, 'effects', decodable(await findInventoried(reader, { ...kind.claim, name, namespace })))[0] ?? ref;
}
