import { flatMapAsync, memoize } from '../../../collections.ts';
import { absentProjectOf, argoFate, unconfirmedIn } from '../../../controllers/gitops/argo-cd.ts';
import {
  APPLICATIONS,
  combined,
  type Deployed,
  type Fate,
  type Inventoried,
  inventoryKey,
  inventoryOf,
  isDeployedBy,
  isGitOps,
  isPruningFinalizer,
  kept,
  keyInInventory,
  mayBePruned,
  type Pruning,
  pruningOf,
  speaksFor,
} from '../../../controllers/gitops/deployers.ts';
import { kustomizationFate, releasedObjects, releaseFate, storedManifest } from '../../../controllers/gitops/flux.ts';
import { readApplication, readKustomizeVersion, targetsUnknownCluster } from '../../../controllers/gitops/settings.ts';
import { isMarkedFor, releaseNameOf } from '../../../controllers/helm/marks.ts';
import { Crds } from '../../../kube/builtins.ts';
import { type Item, typeName } from '../../../kube/objects.ts';
import { everything, findInventoried } from '../../../kube/reader/contents.ts';
import { type Found, getWhole } from '../../../kube/reader/listing.ts';
import type { Reader } from '../../../kube/reader/reader.ts';
import { decodable, merge, narrow, type Reading, readingOf, refine, seenIn } from '../../../kube/reading.ts';
import { type Text, t } from '../../../text/text.ts';
import { mustGo, see } from '../../scope.ts';
import type { Edge } from '../graph.ts';
import type { FindFromMembers } from '../search.ts';

/** An Argo CD or Flux object takes what it prunes. */
export const pruned: FindFromMembers = ({ reader }, scope, fresh) =>
  flatMapAsync(
    fresh.filter(({ item }) => isGitOps(item)),
    async (member) => {
      const { item } = member;
      // Whether one that is stuck goes on to prune depends on its controller, which `blockers` looks at.
      const isStuck = item.deletedAt !== undefined && mustGo(member);
      const mayPrune = !isStuck && item.finalizers.some(isPruningFinalizer);
      const found = see(scope, mayPrune ? 'effects' : 'report', await deployedBy(reader, item));
      return found.flatMap((deployed) => deploymentEdges(item, deployed, mayPrune));
    },
  );

export function deploymentEdges(from: Item, deployed: Deployed, mayPrune: boolean): Edge[] {
  const prunes = mayPrune && !deployed.prunesNothing;
  const going = prunes ? deployed.objects.filter(({ fate }) => fate.is !== 'kept') : [];
  return [
    { relation: 'deploys', from, deployed, prunes },
    ...going.map(
      ({ item, fate }): Edge => ({
        relation: 'takes',
        from,
        to: item,
        role: 'pruned',
        isPossible: fate.is === 'unknown' || undefined,
      }),
    ),
  ];
}

/** What it has deleted, and waits for. What it deployed to another cluster can have a namesake in this one. */
export const blockersAmong = (deployer: Item, deployed: Deployed): Item[] =>
  mayBePruned(deployed).filter(
    (one) =>
      one.deletedAt !== undefined &&
      (deployed.inventory.remote ? isDeployedBy(one, deployer) : speaksFor(deployer, one)),
  );

const deployers = (reader: Reader) =>
  memoize(
    async (deployer: Item): Promise<Reading<Deployed>> => {
      const reading = await getWhole(reader.cluster, deployer);
      const [found] = seenIn(reading);
      return found ? read(reader, { item: deployer, body: found.body }) : refine(reading, () => []);
    },
    ({ uid }) => uid,
  );

/** What an Argo CD Application or a Flux object has deployed, and what of that its deletion prunes. */
export const deployedBy = (reader: Reader, deployer: Item): Promise<Reading<Deployed>> =>
  reader.once(deployers)(deployer);

async function read(reader: Reader, deployer: Found): Promise<Reading<Deployed>> {
  const { item: self, body } = deployer;
  const inventory = inventoryOf(self, body);
  const [prunesNothing, { listed, fateOf, absentProject }] = await Promise.all([
    whyNothingIsPruned(reader, deployer, inventory),
    rulesOf(reader, deployer, inventory),
  ]);
  // An inventory that is missing is not empty: the controller may not have written it yet.
  const candidates = listed ?? (prunesNothing ? readingOf<Item>([]) : await searchMarks(reader, self, inventory));
  const isArgo = typeName(self.type) === APPLICATIONS;

  return refine(decodable(candidates), (items) => {
    const objects = items
      .filter((item) => item.uid !== self.uid && (mayBeHere(inventory) || isDeployedBy(item, self)))
      .map((item) => ({ item, fate: prunesNothing ? combined(fateOf(item), kept(prunesNothing)) : fateOf(item) }));
    const going = new Set(objects.flatMap(({ item, fate }) => (fate.is === 'kept' ? [] : keyInInventory(item))));
    const isPruned = (one: Inventoried) =>
      !prunesNothing && (inventory.remote ? !(isArgo && one.kind === Crds.kind) : going.has(inventoryKey(one)));
    return [
      {
        inventory: prunesNothing ? inventory : { ...inventory, objects: inventory.objects.filter(isPruned) },
        prunesNothing,
        objects,
        absentProject,
        unconfirmed: isArgo ? unconfirmedIn(self, body).filter(isPruned) : [],
      },
    ];
  });
}

/** This cluster can be registered under any name. Another address may be this cluster's too, if the marks say so. */
const mayBeHere = ({ remote }: Pruning) => !remote || remote.by === 'name';

async function whyNothingIsPruned(reader: Reader, deployer: Found, { remote }: Pruning): Promise<Text | undefined> {
  const { item, body } = deployer;
  if (!item.finalizers.some(isPruningFinalizer)) return t`it has no finalizer that prunes`;
  if (!pruningOf(item, body)) return t`it is suspended or not set to prune`;
  const isLost =
    remote && typeName(item.type) === APPLICATIONS && (await targetsUnknownCluster(reader, deployer, remote));
  return isLost ? t`Argo CD does not know its destination cluster` : undefined;
}

/** What each kind of deployer goes by. `listed` is absent if it has no list of its objects. */
async function rulesOf(
  reader: Reader,
  deployer: Found,
  { objects, release, remote }: Pruning,
): Promise<{ listed?: Reading; fateOf(item: Item): Fate; absentProject?: Deployed['absentProject'] }> {
  if (release) {
    const stored = remote ? undefined : await storedManifest(reader, release);
    return {
      listed: stored && (await releasedObjects(reader, deployer, stored)),
      fateOf: (item) => releaseFate(deployer, stored, item),
    };
  }
  const listed = objects.length
    ? merge(await Promise.all(objects.map((one) => findInventoried(reader, one))))
    : undefined;
  if (typeName(deployer.item.type) === APPLICATIONS) {
    const application = await readApplication(reader, deployer);
    return { listed, fateOf: (item) => argoFate(application, item), absentProject: absentProjectOf(application) };
  }
  const version = await reader.once(readKustomizeVersion);
  return { listed, fateOf: (item) => kustomizationFate(deployer.item, version, item) };
}

async function searchMarks(reader: Reader, deployer: Item, { release }: Pruning): Promise<Reading> {
  const isReleased = (item: Item) =>
    !!release &&
    (isMarkedFor(item, { name: release.name, namespace: release.target ?? '' }) ||
      (releaseNameOf(item) === release.name && item.namespace === release.namespace));
  return narrow(await everything(reader), (item) => isDeployedBy(item, deployer) || isReleased(item));
}
