import { flatMapAsync, memoize, uniqueBy } from '../collections.ts';
import { isNeverPrunedByArgo } from '../controllers/gitops/argo-cd.ts';
import {
  type Fate,
  fluxRelease,
  type Inventoried,
  inventoryKey,
  inventoryOf,
  isDeployedBy,
  isGitOps,
  kept,
  keyInInventory,
  mayBePruned,
  namedOn,
  PRUNED,
  unknown,
} from '../controllers/gitops/deployers.ts';
import { isNeverPrunedByFlux, releasedObjects, releaseFate, storedManifest } from '../controllers/gitops/flux.ts';
import { isKept, RESOURCE_POLICY } from '../controllers/helm/manifest.ts';
import { releaseNameOf } from '../controllers/helm/marks.ts';
import { deployedBy } from '../engine/graph/edges/pruned.ts';
import { fullName, qualified } from '../engine/phrases.ts';
import { typeOfKind } from '../kube/api/discovery.ts';
import { Claims } from '../kube/builtins.ts';
import { groupOf, type Item, type Manifest } from '../kube/objects.ts';
import { findInventoried } from '../kube/reader/contents.ts';
import type { Found } from '../kube/reader/listing.ts';
import type { Reader } from '../kube/reader/reader.ts';
import { itemsOrThrow, merge, permitted, type Reading, seenIn } from '../kube/reading.ts';
import { dig, digest } from '../text/json.ts';
import { flatten, list, listOf, type Text, t } from '../text/text.ts';
import { deployerKindOf, differences } from './build/deployers.ts';
import { ProgramFailed } from './build/programs.ts';
import { doubtsAboutFiles, hidingPlaces, quoting } from './doubts.ts';
import { droppedIn, follow, type Rendered } from './follow.ts';
import { deletesWhenScaled, fatesUnder, inventoryNow, isReplaced, isScaledAway, whyNoPruning } from './pruning.ts';
import type { Change, CheckOptions, Doubt, Removal, Removals, Workspace } from './types.ts';

/** The live objects that a merge takes out of Git, what becomes of each, and what else it may do. It changes nothing. */
export async function removalsBy(
  reader: Reader,
  change: Change,
  options: CheckOptions,
  workspace: Workspace,
): Promise<Removals> {
  const followed = await follow(reader, change, options, workspace);
  const { traced, rendered } = followed;
  const quote = quoting(change, followed);
  const followers = traced.flatMap(({ unit, traces }) => (traces.before.follows && unit.deployer?.live?.item) || []);
  const wanted = new Map(rendered.flatMap((one) => [...one.after.keys()].map((key) => [key, one] as const)));

  const forbidden = new Set<string>();
  function seen(reading: Reading): Item[] {
    const items = itemsOrThrow(permitted(reading));
    if (!reading.complete) for (const { type } of reading.unreadable) forbidden.add(type);
    return items;
  }

  const judged = await Promise.all(
    rendered.map(async (one) => {
      const live = one.unit.deployer?.live;
      const name = live ? one.unit.name : quote(one.unit.name);
      if (one.problem) {
        const output = one.problem instanceof ProgramFailed && !followed.hasReadValues ? one.problem.output : undefined;
        const text = t`${name} could not be rendered: ${quote(one.problem.text)}.`;
        return { live, removals: [], doubts: [{ text, output }] };
      }
      const context = { reader, one, wanted, quote, seen };
      const { removals, doubts } = await (live ? underDeployer(context, live) : withoutDeployer(context, followers));
      return {
        live,
        removals: [...removals, ...(await scaledAway(reader, one))].map((removal) => ({ ...removal, by: live?.item })),
        doubts: doubts.map((text): Doubt => ({ text: t`${name}: ${text}.` })),
      };
    }),
  );

  // A deployer that is deleted renders nothing again. What its deletion prunes is an effect.
  const going = new Set<string>();
  async function noteGoing(item: Item): Promise<void> {
    if (going.has(item.uid)) return;
    going.add(item.uid);
    const owned = judged.flatMap(({ live }) =>
      live?.item.owners.some(({ uid }) => uid === item.uid) ? live.item : [],
    );
    const pruned = isGitOps(item) ? seenIn(await deployedBy(reader, item)).flatMap(mayBePruned) : [];
    await Promise.all([...owned, ...pruned].map(noteGoing));
  }
  const deleted = judged
    .flatMap(({ removals }) => removals)
    .filter(({ fate, isLeft }) => fate.is === 'pruned' && !isLeft);
  await Promise.all(deleted.map(({ item }) => noteGoing(item)));
  // It may sync once more first, so what it could render still counts.
  const doubts = judged.flatMap(({ live, doubts }) => (live && going.has(live.item.uid) ? [] : doubts));
  if (forbidden.size) {
    doubts.push({
      text: t`The change may remove ${list([...forbidden].sort())}, which these credentials may not read.`,
    });
  }
  const hidingPlaceOf = hidingPlaces(change, followed);
  const removals = judged
    .flatMap((one) => one.removals)
    .map((one) => {
      const path = one.fate.is === 'pruned' && !one.isWanted && hidingPlaceOf(one.item.type.kind);
      return path ? { ...one, fate: unknown(t`it may have moved to ${path}, which was not rendered`) } : one;
    })
    .toSorted((a, b) => rank(a) - rank(b));
  return {
    removals: uniqueBy(removals, ({ item }) => item.uid),
    doubts: uniqueBy([...doubts, ...doubtsAboutFiles(change, options, followed)], ({ text }) => flatten(text)),
  };
}

/** Of two things said about one object, the worse holds. */
const rank = ({ fate, isLeft }: Removal) => ['pruned', 'unknown', 'kept'].indexOf(fate.is) + (isLeft ? 1.5 : 0);

interface Context {
  reader: Reader;
  one: Rendered;
  /** Who renders each object after the merge. */
  wanted: Map<string, Rendered>;
  quote(text: Text): Text;
  /** What a read found. A type that the credentials may not read becomes a doubt, and any other failure an error. */
  seen(reading: Reading): Item[];
}

interface Judgement {
  removals: Removal[];
  /** Each reads on from a colon. */
  doubts: Text[];
}

const spelled = (objects: Inventoried[]) => listOf(objects, (one) => t`${one.kind} ${qualified(one)}`, 5);

/** Only marks tell what a deployer has put here from a namesake in another cluster. A chart's own labels do not. */
function hasMarksOf(item: Item, { apiVersion = '', kind = '', metadata }: Manifest): boolean {
  const named = namedOn(item, `${kind.toLowerCase()}s.${groupOf(apiVersion)}`);
  const { namespace = named?.namespace } = metadata;
  return kind === 'ApplicationSet' || (named?.name === metadata.name && (named.namespace ?? namespace) === namespace);
}

async function findLive({ reader, seen }: Context, objects: Inventoried[]): Promise<Item[]> {
  reader.expect(
    objects.flatMap((one) => {
      const type = typeOfKind(reader.discovery, one.group, one.kind);
      return type ? [{ ...one, type }] : [];
    }),
  );
  return seen(merge(await Promise.all(objects.map((one) => findInventoried(reader, one)))));
}

async function underDeployer(context: Context, live: Found): Promise<Judgement> {
  const { reader, one, wanted, quote } = context;
  const { before: old = live.body, after: now = live.body } = one.unit.deployer ?? {};
  const doubts: Text[] = [];
  const understood = [...(deployerKindOf(now)?.understood.split(' ') ?? []), 'kubeConfig'];
  const strange = differences(old, now).filter((key) => !understood.includes(key));
  if (strange.length) doubts.push(quote(t`unstick does not know what changing ${list(strange)} does`));
  const [remote, next] = [old, now].map((body) => inventoryOf(live.item, body).remote);
  if (digest(remote) !== digest(next)) {
    return { removals: [], doubts: [t`it moves to another cluster, and leaves what it has deployed in the old one`] };
  }

  const inventory = remote && now.kind === 'HelmRelease' ? [] : await inventoryNow(reader, live);
  if (!inventory) doubts.push(t`the record of its release could not be read`);
  // Pausing by hand is not written in Git.
  const effective = {
    ...now,
    spec: { suspend: dig(old.spec, 'suspend') ? undefined : dig(live.body.spec, 'suspend'), ...(now.spec ?? {}) },
  };
  const idle = whyNoPruning(effective, !one.after.size);
  const isResumed = !!whyNoPruning(old, !one.before.size);
  const unrendered = idle
    ? []
    : (inventory ?? []).filter((each) => [one.before, one.after].every((side) => !side.has(inventoryKey(each))));
  const dropped = [...droppedIn(one), ...unrendered.filter(({ isDue }) => isDue || isResumed)];
  const unexplained = await findLive(
    context,
    unrendered.filter(({ isDue }) => !isDue && !isResumed),
  );
  if (unexplained.length) {
    const names = spelled(unexplained.map((item) => ({ ...item, ...item.type })));
    doubts.push(t`it has deployed ${names}, which unstick's rendering of the base branch does not give`);
  }

  const isHere = (item: Item) => !remote || hasMarksOf(item, live.body);
  const items = (await findLive(context, dropped)).filter(isHere);
  if (remote && (one.isReinstalled || items.length < dropped.length)) {
    doubts.push(t`it deploys to another cluster, where unstick cannot see what this removes`);
  }
  const fateOf = await fatesUnder(reader, { item: live.item, body: effective });
  const removals = items.map((item): Removal => {
    const [fate, taker] = [fateOf(item), wanted.get(keyInInventory(item))];
    if (fate.is === 'kept') return { item, fate, isWanted: !!taker };
    if (idle) return { item, fate: kept(idle), isLeft: !taker, isWanted: !!taker };
    const race = taker && unknown(t`${quote(taker.unit.name)} takes over, but may come second`);
    return { item, fate: race ?? fate, isWanted: !!taker };
  });
  if (one.isReinstalled && !remote) return { removals: await uninstalled(reader, live, wanted), doubts };
  const edited = [...one.after].flatMap(([key, object]) => {
    const earlier = one.before.get(key);
    return earlier && isReplaced(now, earlier.manifest, object.manifest) ? object : [];
  });
  const replaced = (await findLive(context, edited)).filter(isHere).map((item) => ({
    item,
    fate: PRUNED,
    isWanted: true,
    cause: t`its deployer is set to replace what cannot be edited`,
  }));
  return {
    removals: [...removals.filter(({ fate, isWanted }) => fate.is !== 'kept' || !isWanted), ...replaced],
    doubts,
  };
}

/** Flux uninstalls a release before it installs it under another name, in another place or from another chart. */
async function uninstalled(reader: Reader, release: Found, wanted: Context['wanted']): Promise<Removal[]> {
  const stored = await storedManifest(reader, fluxRelease(release.item, release.body));
  const items = stored ? itemsOrThrow(await releasedObjects(reader, release, stored)) : [];
  return items.map((item) => ({
    item,
    fate: releaseFate(release, stored, item),
    cause: t`Flux uninstalls a release whose name, namespace or chart changes, and then installs it afresh`,
    isWanted: wanted.has(keyInInventory(item)) || !!releaseNameOf(item),
  }));
}

function fateByMarks(item: Item, deployer?: Manifest): Fate {
  const isMarked =
    isNeverPrunedByArgo(item) ||
    isNeverPrunedByFlux(item) ||
    (deployer?.kind === 'HelmRelease' && isKept(item.annotations[RESOURCE_POLICY], false));
  return isMarked ? kept(t`it asks not to be pruned`) : PRUNED;
}

/** For files that no deployer reads, and for a deployer that is in Git and not in this cluster. */
async function withoutDeployer(context: Context, followers: Item[]): Promise<Judgement> {
  const { reader, one, wanted, quote, seen } = context;
  const { deployer, isUnlisted } = one.unit;
  const dropped = one.isReinstalled
    ? [...one.before.values()]
    : droppedIn(one).filter((each) => !wanted.has(inventoryKey(each)));
  const typeOf = ({ group, kind }: Inventoried) => typeOfKind(reader.discovery, group, kind);
  const hasPlaceholder = ({ name, namespace }: Inventoried) => /\$[{(\w]|\{\{|<.*>/.test(`${name} ${namespace}`);
  const isHomeless = (each: Inventoried) => typeOf(each)?.namespaced && !each.namespace;
  const isLoose = (item: Item) => !followers.some((follower) => isDeployedBy(item, follower));

  const namesakes = memoize(async (each: Inventoried) => {
    const type = typeOf(each);
    return type ? seen(await reader.list(type)).filter(isLoose) : [];
  }, typeOf);
  const vague = dropped.filter((each) => hasPlaceholder(each) && typeOf(each));
  const homeless = await flatMapAsync(dropped.filter(isHomeless), async (each) =>
    (await namesakes(each)).some(({ name }) => name === each.name) ? [each] : [],
  );
  const known = await findLive(
    context,
    dropped.filter((each) => !hasPlaceholder(each) && !isHomeless(each)),
  );
  const items = known.filter(isLoose);
  const mayHaveMoved = (item: Item) =>
    !!item.namespace && wanted.has(keyInInventory({ ...item, namespace: undefined }));
  const unsure = items.filter((item) => isUnlisted || mayHaveMoved(item));
  const doubts = [
    vague.length > 0 && quote(t`${spelled(vague)} has a placeholder in its name`),
    homeless.length > 0 && t`${quote(spelled(homeless))} has no namespace. Give it with ${'-n NAMESPACE'}`,
    unsure.length > 0 &&
      t`${listOf(unsure, fullName, 5)} ${isUnlisted ? t`is in a file that its kustomization does not list` : t`may have moved to a manifest that has no namespace`}`,
  ];
  const removals = items
    .filter((item) => !unsure.includes(item))
    .map((item): Removal => {
      const fate = fateByMarks(item, deployer?.before);
      const mayBeNamesake = !!deployer?.before && !hasMarksOf(item, deployer.before);
      const isUnseen =
        deployer && fate.is === 'pruned' && (mayBeNamesake || !deployer.after || whyNoPruning(deployer.after, false));
      const isWanted = wanted.has(keyInInventory(item));
      return { item, fate: isUnseen ? unknown(t`its deployer is not in this cluster`) : fate, isWanted };
    });
  return { removals, doubts: doubts.filter((doubt) => doubt !== false) };
}

async function scaledAway(reader: Reader, { before, after }: Rendered): Promise<Removal[]> {
  const sets = [...after].filter(
    ([key, { manifest, namespace }]) =>
      namespace && deletesWhenScaled(manifest) && digest(manifest) !== digest(before.get(key)?.manifest ?? manifest),
  );
  return flatMapAsync(sets, async ([, { manifest, namespace }]) =>
    itemsOrThrow(await reader.list(Claims, namespace))
      .filter(({ name }) => isScaledAway(manifest, name))
      .map((item) => ({
        item,
        fate: PRUNED,
        isWanted: true,
        cause: t`its StatefulSet is scaled down, and has ${'whenScaled: Delete'}`,
      })),
  );
}
