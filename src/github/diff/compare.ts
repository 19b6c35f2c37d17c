import { posix } from 'node:path';
import { flatMapAsync, groupBy } from '../../collections.ts';
import { type Text, t } from '../../text/text.ts';
import {
  ANYTHING,
  type Change,
  directoriesAbove,
  isPlainManifest,
  losesAnything,
  NOTHING,
  type Opaque,
  opaqueIn,
  type Revision,
  tooMuchToRead,
} from './change.ts';
import { type Manifests, withoutVersion } from './manifests.ts';
import { type Placement, readOverlays } from './overlays.ts';

/** A file's objects, in the namespace that its kustomizations give them. */
export interface Source extends Manifests {
  path: string;
  /** Why the cluster's objects may not be these, or may stay without them. */
  doubt?: Text;
}

/** The two sides of a change, less what it leaves as it is. */
export interface Diff {
  before: Source[];
  after: Source[];
  opaque: Opaque[];
  /** Some kustomizations were not read, and may use the same files. */
  isPartial: boolean;
}

/** Compares what a cluster gets before and after a change. `within` says whether a file belongs to that cluster. */
export async function compare(change: Change, within: (path: string) => boolean): Promise<Diff> {
  const [opaque, loses] = await Promise.all([opaqueIn(change, within), losesAnything(change)]);
  const overlays = loses ? await readOverlays(change, within) : { before: [], after: [], complete: true };
  const { old, now, steady } = differences(change.paths, overlays, within);

  async function kustomizationsAbove(side: Revision, { path, through }: Placement) {
    const directories = loses && !through.length ? directoriesAbove(path) : [];
    const found = await Promise.all(directories.map(side.kustomizationIn));
    return found.filter((one) => one !== undefined);
  }
  /** A patch looks like a whole manifest, and neither makes an object nor keeps one. */
  const isPatch = async (side: Revision, placement: Placement) =>
    (await kustomizationsAbove(side, placement)).some(({ patches }) => patches.includes(placement.path));

  async function doubtAbout(placement: Placement): Promise<Text | undefined> {
    const { path, through } = placement;
    const [root] = through;
    if (!root) {
      if (!directoriesAbove(path).length) return t`it is too many directories deep to look for its kustomization`;
      const { length } = await kustomizationsAbove(change.before, placement);
      return length ? t`its kustomization does not list it as a resource, so it may be a patch` : undefined;
    }
    if (placement.rewritesNames) return t`its kustomization changes names`;
    const other = steady.get(outcomeOf(placement))?.[0].through[0];
    if (other) return t`${other} still lists it`;
    // Flux and Argo CD apply the files of a directory that has no kustomization.
    const home = posix.dirname(root);
    const isBare = directoriesAbove(path).includes(home) && !(await change.after.kustomizationIn(home));
    return isBare && (await change.after.manifestsIn(path)) ? t`${root} is removed, but the file stays` : undefined;
  }

  await Promise.all([checkSize(change.before, old), checkSize(change.after, now)]);
  const [before, after] = await Promise.all([
    flatMapAsync(old, async (one) =>
      (await isPatch(change.before, one)) ? [] : sourcesOf(change.before, one, await doubtAbout(one)),
    ),
    flatMapAsync(now, async (one) => ((await isPatch(change.after, one)) ? [] : sourcesOf(change.after, one))),
  ]);
  const arriving = new Set(now.map(outcomeOf));
  const dropped = old
    .filter((one) => one.generated && !arriving.has(outcomeOf(one)))
    .map(({ path, generated }) => ({ path, entry: generated, isRemoved: true }));
  const rest = opaque.filter(({ path }) => !dropped.some((one) => one.path === path));
  return { before, after, opaque: [...dropped, ...rest], isPartial: !overlays.complete };
}

/** A file counts once for each overlay that uses it. */
const MOST_OBJECTS = 200_000;

async function checkSize(side: Revision, placements: Placement[]): Promise<void> {
  const files = placements.filter(({ generated, isUnknown }) => !generated && !isUnknown);
  const manifests = await Promise.all(files.map(({ path }) => side.manifestsIn(path)));
  if (manifests.reduce((sum, one) => sum + (one?.objects.length ?? 0), 0) > MOST_OBJECTS) throw tooMuchToRead();
}

async function sourcesOf(side: Revision, placement: Placement, doubt?: Text): Promise<Source[]> {
  const { path, namespace, generated, isUnknown } = placement;
  if (generated) return [];
  const { objects, unclearKinds, mayHoldAnything } = isUnknown ? ANYTHING : ((await side.manifestsIn(path)) ?? NOTHING);
  const source = { path, objects, unclearKinds, mayHoldAnything };
  if (!namespace) return [{ ...source, doubt }];
  if (!/^[a-z0-9][a-z0-9-]{0,62}$/.test(namespace)) {
    return [{ ...source, objects: [], unclearKinds: [...unclearKinds, ...objects.map(({ kind }) => kind)] }];
  }
  // Some versions of Kustomize rename a Namespace after the `namespace` setting.
  const renamed = objects.filter(({ kind, name }) => kind === 'Namespace' && name !== namespace);
  const moved = objects.filter((object) => !renamed.includes(object)).map((object) => ({ ...object, namespace }));
  return [
    { ...source, objects: moved, doubt },
    { path, objects: renamed, unclearKinds: [], doubt: t`its kustomization may rename it to ${namespace}` },
  ];
}

/** Placements that share this give the same objects. */
const outcomeOf = ({ path, generated, namespace, rewritesNames }: Placement): string =>
  JSON.stringify([generated ? withoutVersion(generated) : path, namespace, rewritesNames]);

const keyOf = (placement: Placement) => `${placement.through[0]} ${outcomeOf(placement)}`;

/** The placements that a change ends or edits, those that it begins or edits, and the `steady` rest by outcome. */
function differences(
  paths: Change['paths'],
  { before, after }: { before: Placement[]; after: Placement[] },
  within: (path: string) => boolean,
) {
  const [oldPaths, newPaths] = [paths.map(({ from }) => from), paths.map(({ to }) => to)];
  const changed = new Set([...oldPaths, ...newPaths]);
  const [oldKeys, newKeys] = [new Set(before.map(keyOf)), new Set(after.map(keyOf))];
  const ours = (side: Placement[]) => side.filter(({ path, through }) => [path, ...through].some(within));
  const differs = (placement: Placement, others: Set<string>) =>
    !others.has(keyOf(placement)) || (!placement.generated && changed.has(placement.path));

  function unlisted(files: (string | undefined)[], placements: Placement[]): Placement[] {
    const listed = new Set(placements.map(({ path }) => path));
    const loose = files.filter(isPlainManifest).filter((path) => within(path) && !listed.has(path));
    return loose.map((path) => ({ path, through: [] }));
  }
  const steady = ours(after).filter((one) => !differs(one, oldKeys));
  return {
    old: [...ours(before).filter((one) => differs(one, newKeys)), ...unlisted(oldPaths, before)],
    // A file that is dropped from `resources` is not applied, even if it is edited too.
    now: [...ours(after).filter((one) => differs(one, oldKeys)), ...unlisted(newPaths, [...before, ...after])],
    steady: groupBy(steady, outcomeOf),
  };
}
