import { flatMapAsync } from '../collections.ts';
import { type Inventoried, inventoryKey, keyInInventory } from '../controllers/gitops/deployers.ts';
import { typeOfKind } from '../kube/api/discovery.ts';
import type { Manifest } from '../kube/objects.ts';
import type { Reader } from '../kube/reader/reader.ts';
import { digest } from '../text/json.ts';
import { expected, Problem, t } from '../text/text.ts';
import { deployerKindOf, deployerKinds, differences, isInput, mentionsDeployer } from './build/deployers.ts';
import { type Declared, inventoried, liveObjects, sidesOf, type Trace } from './build/side.ts';
import type { Output, Side } from './build/types.ts';
import { changedPaths, textIfAny } from './files/tree.ts';
import { isProse, looseUnits } from './loose.ts';
import { inventoryNow } from './pruning.ts';
import type { Change, CheckOptions, Sides, Workspace } from './types.ts';
import { deployerUnit, isEdited, type Traced, type Unit } from './units.ts';

// Finds the deployers that a merge touches, and renders both sides of each. What one renders can be another deployer, or
// its source or values. So this goes round until nothing new turns up.

/** A unit's objects by `inventoryKey`. Their namespace is as the cluster would have it, if that is known. */
export type Objects = Map<string, Inventoried & { manifest: Manifest }>;

export interface Rendered extends Traced, Sides<Objects> {
  /** Why a side could not be rendered. Both are then empty. */
  problem?: Problem;
  /** Its Helm release is uninstalled first. */
  isReinstalled?: boolean;
}

export const droppedIn = ({ before, after }: Rendered) =>
  [...before].flatMap(([key, object]) => (after.has(key) ? [] : object));

const MOST_ROUNDS = 12;

export async function follow(reader: Reader, change: Change, options: CheckOptions, workspace: Workspace) {
  const { sideOf, hasReadValues } = sidesOf(reader, change, workspace);
  const changed = changedPaths(change.before, change.after);
  const found = await flatMapAsync(deployerKinds, ({ group, kind }) => liveObjects(reader, group, kind));
  const live = new Map(found.map((one) => [keyInInventory(one.item), one]));
  /** Deployers that turned out to read something else than this repository. */
  const strangers = new Set<string>();
  const declared: Declared = { edited: new Map(), unedited: new Map() };

  function viewOf(unit: Unit, on: keyof Sides<unknown>, trace: Trace, isTrial: boolean): Side {
    const mayGuess = !!unit.deployer?.live && !isEdited(unit) && !strangers.has(unit.key);
    return sideOf({ on, declared, trace, isTrial, mayGuess });
  }

  async function trial(unit: Unit): Promise<Traced> {
    async function traceOn(on: keyof Sides<unknown>): Promise<Trace> {
      const trace: Trace = { paths: new Set() };
      const stopped = await unit.render[on]?.(viewOf(unit, on, trace, true)).catch(expected);
      if (stopped instanceof Problem && stopped.kind === 'unreadable') throw stopped;
      trace.isUnbounded ||= stopped instanceof Problem;
      return trace;
    }
    const before = await traceOn('before');
    before.isTouched ||= isEdited(unit) || !unit.render.before || !unit.render.after;
    return { unit, traces: { before, after: before.isTouched ? await traceOn('after') : before } };
  }

  function placed({ objects, namespace = options.namespace }: Output): Objects {
    return new Map(
      objects.map((object) => {
        const named = inventoried(object);
        const type = typeOfKind(reader.discovery, named.group, named.kind);
        const where = type?.namespaced === false ? undefined : named.namespace || namespace;
        const place = { ...named, group: type?.group ?? named.group, namespace: where };
        const manifest = { ...object, metadata: { ...object.metadata, namespace: where } };
        return [inventoryKey(place), { ...place, manifest }];
      }),
    );
  }

  async function render(traced: Traced): Promise<Rendered[]> {
    const { unit, traces } = traced;
    const output = async (on: keyof Sides<unknown>): Promise<Output> =>
      (await unit.render[on]?.(viewOf(unit, on, traces[on], false))) ?? { objects: [] };
    try {
      // The base comes first, since what it fetches may then be fetched for the head.
      const old = await output('before');
      const before = placed(old);
      if (traces.before.guess && unit.deployer?.live) {
        const deployed = await inventoryNow(reader, unit.deployer.live);
        if (deployed?.length && !deployed.some((one) => before.has(inventoryKey(one)))) strangers.add(unit.key);
      }
      if (strangers.has(unit.key) && traces.before.guess) return [];
      const now = traces.before.isTouched ? await output('after') : old;
      const isReinstalled = !!old.identity && old.identity !== now.identity;
      return [{ ...traced, before, after: now === old ? before : placed(now), isReinstalled }];
    } catch (error) {
      return traces.before.isTouched
        ? [{ ...traced, before: new Map(), after: new Map(), problem: expected(error) }]
        : [];
    }
  }

  const mentions = ({ traces }: Traced, test: (text: string) => boolean) =>
    [...traces.before.paths].some((path) => test(textIfAny(change.before.get(path)) ?? ''));

  /** A deployer that is not in this cluster can only be found by rendering what declares it. */
  const mayDeclareDeployers = (one: Traced) =>
    !one.unit.deployer?.live &&
    (one.unit.deployer?.before?.kind === 'ApplicationSet' || mentions(one, mentionsDeployer));

  /** Without an inventory, only Git can say whether a dropped object is declared somewhere else as well. */
  function mayStillDeclare(traced: Traced[], touched: Rendered[]): Traced[] {
    const names = touched
      .filter(({ unit }) => !unit.deployer?.live)
      .flatMap(droppedIn)
      .map(({ name }) => name);
    const others = traced.filter(
      ({ unit, traces }) => names.length && !unit.deployer?.live && !traces.before.isTouched,
    );
    return others.filter((one) => mentions(one, (text) => names.some((name) => text.includes(name))));
  }

  async function round(): Promise<{ traced: Traced[]; unread: string[]; rendered: Rendered[] }> {
    const declaredKeys = [
      ...declared.unedited,
      ...[...declared.edited].map(([key, one]) => [key, one.after ?? one.before] as const),
    ]
      .filter(([, object]) => object && deployerKindOf(object))
      .map(([key]) => key);
    const keys = new Set([...live.keys(), ...declaredKeys]);
    const deployers = await Promise.all([...keys].map((key) => trial(deployerUnit(key, live.get(key), declared))));
    // Where the cluster knows this repository by its own address, another address is another repository.
    if (deployers.some(({ traces }) => traces.before.follows && !traces.before.guess)) {
      const others = deployers.filter(
        ({ unit, traces }) => traces.before.guess === 'mirror' && !strangers.has(unit.key),
      );
      for (const { unit } of others) strangers.add(unit.key);
      if (others.length) return round();
    }
    const traced = [...deployers, ...(await looseUnits(change, options, deployers, trial))];

    const read = new Set(traced.flatMap(({ traces }) => [...traces.before.paths, ...traces.after.paths]));
    const unread = changed.filter((path) => !read.has(path) && !isProse(path));
    for (const {
      traces: { before },
    } of traced)
      before.isTouched ||= before.isUnbounded && before.follows && unread.length > 0;
    const wanted = traced.filter((one) => one.traces.before.isTouched || mayDeclareDeployers(one));
    return { traced, unread, rendered: await flatMapAsync(wanted, render) };
  }

  const state = () => digest([...declared.edited].sort(), [...declared.unedited.keys()].sort(), strangers.size);
  for (let rounds = 0; rounds < MOST_ROUNDS; rounds++) {
    const earlier = state();
    const { traced, unread, rendered } = await round();
    note(declared, rendered);
    if (state() === earlier) {
      const touched = rendered.filter(({ traces }) => traces.before.isTouched);
      const others = await flatMapAsync(mayStillDeclare(traced, touched), render);
      return { traced, unread, rendered: [...touched, ...others], hasReadValues: hasReadValues() };
    }
  }
  throw new Problem(
    t`The deployers that this change touches are nested more than ${MOST_ROUNDS} deep, or change each other.`,
  );
}

export type Followed = Awaited<ReturnType<typeof follow>>;

/** Takes the inputs of other renders from what some have given. */
function note(declared: Declared, rendered: Rendered[]): void {
  const inputsOn = (on: keyof Sides<unknown>) =>
    new Map(
      rendered.flatMap((one) =>
        [...one[on]].flatMap(([key, { manifest }]) => (isInput(manifest) ? [[key, manifest] as const] : [])),
      ),
    );
  const [old, now] = [inputsOn('before'), inputsOn('after')];
  declared.edited.clear();
  for (const [key, object] of new Map([...now, ...old])) {
    const [before, after] = [old.get(key), now.get(key)];
    if (before && after && !differences(before, after).length) declared.unedited.set(key, object);
    else declared.edited.set(key, { before, after });
  }
}
