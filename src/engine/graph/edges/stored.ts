import type { V1Pod } from '@kubernetes/client-node';
import { flatMapAsync, groupBy, unique, uniqueBy } from '../../../collections.ts';
import { CSI_DRIVERS, driverOf } from '../../../controllers/drivers.ts';
import { domainWords, mentions } from '../../../controllers/names.ts';
import { workloadOf } from '../../../controllers/workloads.ts';
import { Claims, foreignFinalizers, isCustom, Pods, podHasFinished, Volumes } from '../../../kube/builtins.ts';
import { type Item, type Manifest, type Ref, refKey } from '../../../kube/objects.ts';
import type { Reader } from '../../../kube/reader/reader.ts';
import { decodable, seenIn } from '../../../kube/reading.ts';
import { claimRefOf, claimsOf } from '../../../kube/storage.ts';
import { dig, digText } from '../../../text/json.ts';
import { isFinished, see } from '../../scope.ts';
import type { Edge } from '../graph.ts';
import type { FindWithEvidence } from '../search.ts';

/** A driver need not register, so objects of these kinds are worth a look at the volumes in any case. */
const SOUNDS_LIKE_STORAGE = /volume|pool|filesystem|storage|disk/i;

const isVendorOf = ({ type }: Item, driver = '') =>
  domainWords(type.group).some((word) => word !== 'csi' && mentions(driver, word));

/**
 * A storage operator's pool, filesystem or volume holds the data of the volumes that name it. Their driver is the same
 * vendor's, and has the object's name in a handle or an attribute. That is a sign, and no proof.
 */
export const stored: FindWithEvidence = async ({ reader, scopes }) => {
  const held = scopes
    .flatMap((scope) => (isFinished(scope) ? [] : scope.members))
    .filter(({ item }) => isCustom(item.type) && !item.type.group.endsWith('k8s.io') && foreignFinalizers(item).length);
  const registry = held.length ? reader.served(CSI_DRIVERS) : undefined;
  const drivers = registry ? seenIn(await reader.list(registry)) : [];
  const stores = [...groupBy(held, ({ item }) => item.type).values()]
    .filter(
      ([{ item }]) => SOUNDS_LIKE_STORAGE.test(item.type.kind) || drivers.some(({ name }) => isVendorOf(item, name)),
    )
    .flat();
  if (!stores.length) return [];

  const volumes = await reader.whole(Volumes);
  for (const scope of unique(stores.map(({ scope }) => scope))) see(scope, 'effects', decodable(volumes));
  const byValue = groupBy(
    seenIn(volumes).flatMap((volume) => valuesOf(volume.body).map((value) => ({ value, volume }))),
    ({ value }) => value,
  );
  return flatMapAsync(stores, ({ item: to, scope }) => {
    // A whole storage cluster goes by its namespace.
    const names = [to.name, ...(to.type.kind.endsWith('Cluster') ? [to.namespace ?? ''] : [])];
    const found = unique(names.flatMap((name) => byValue.get(name) ?? []).map(({ volume }) => volume));
    return flatMapAsync(found, async ({ item: from, body }): Promise<Edge[]> => {
      const { name, namespace } = claimRefOf(body);
      if (!isVendorOf(to, driverOf(body)) || !name || !namespace) return [];
      const [claim] = see(scope, 'effects', decodable(await reader.get({ type: Claims, name, namespace })));
      if (!claim) return [];
      const users = await usersOf(reader, claim);
      return [{ relation: 'same as', from, to, identifier: from.name, claim, isPossible: true, users }];
    });
  });
};

const valuesOf = (volume: Manifest): string[] =>
  [
    digText(volume, 'spec', 'csi', 'volumeHandle'),
    ...Object.values(dig(volume, 'spec', 'csi', 'volumeAttributes') ?? {}),
  ].filter((value) => typeof value === 'string' && value !== '');

async function usersOf(reader: Reader, claim: Item): Promise<Ref[]> {
  const pods = seenIn(await reader.whole<V1Pod & Manifest>(Pods, { namespace: claim.namespace }));
  const mounting = pods.filter(
    ({ item, body }) => !podHasFinished(body) && claimsOf(item, body).some(({ name }) => name === claim.name),
  );
  return uniqueBy(
    mounting.map(({ item }) => workloadOf(item)),
    refKey,
  );
}
