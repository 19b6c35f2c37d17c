import { posix } from 'node:path';
import { unique } from '../collections.ts';
import { t } from '../text/text.ts';
import { isKustomization, KUSTOMIZATION_NAMES, kustomizationIn, kustomize } from './build/kustomize.ts';
import type { Output, Side } from './build/types.ts';
import { directoriesAbove, isUnder, pathOf, textIfAny } from './files/tree.ts';
import type { Change, CheckOptions, Sides } from './types.ts';
import type { Traced, Unit } from './units.ts';

// Kustomizations and plain manifests that no deployer reads. Something else applies them, and is taken to prune.

export const isProse = (path: string): boolean =>
  /\.(md|txt|adoc|rst|png|jpe?g|gif|svg)$|(^|\/)(licen[cs]e|readme|notice|codeowners|owners|\.git[^/]*(\/.*)?)$/i.test(
    path,
  );

export const isWithin = ({ paths }: CheckOptions, path: string): boolean =>
  !paths || paths.some((pattern) => isUnder(pattern, path));

const readBy = (some: Traced[], on: keyof Sides<unknown>) =>
  new Set(some.flatMap(({ traces }) => [...traces[on].paths]));

function kustomization(directory: string, exists: Sides<boolean>): Unit {
  async function render(side: Side): Promise<Output> {
    const { files } = side;
    const settings = kustomizationIn(files, directory) ?? {};
    return {
      objects: settings.kind === 'Component' ? [] : side.parse(await kustomize(side, files, directory, settings)),
    };
  }
  return {
    key: directory,
    name: t`The kustomization in ${directory}`,
    render: { before: exists.before ? render : undefined, after: exists.after ? render : undefined },
  };
}

function plainFile(path: string, exists: Sides<boolean>, isUnlisted: boolean): Unit {
  async function render(side: Side): Promise<Output> {
    const file = side.files.get(path);
    return { objects: file ? side.parse(file, t`it`) : [] };
  }
  const [before, after] = [exists.before, exists.after].map((one) => (one ? render : undefined));
  return { key: path, name: t`${path}`, render: { before, after }, isUnlisted };
}

export async function looseUnits(
  change: Change,
  options: CheckOptions,
  deployers: Traced[],
  trial: (unit: Unit) => Promise<Traced>,
): Promise<Traced[]> {
  const { given } = change;
  if (given) {
    const render = { before: async () => ({ objects: given.before }), after: async () => ({ objects: given.after }) };
    const traced = await trial({ key: 'given', name: t`The manifests`, render });
    traced.traces.before.isTouched = true;
    return [traced];
  }
  const paths = unique([...change.before.keys(), ...change.after.keys()]).filter((path) => isWithin(options, path));
  /** What was read before and is not any more has been dropped, and is not loose. */
  function unreadBy(some: Traced[]) {
    const [old, now] = [readBy(some, 'before'), readBy(some, 'after')];
    return (path: string): Sides<boolean> => ({
      before: change.before.has(path) && !old.has(path),
      after: change.after.has(path) && !now.has(path) && !(change.before.has(path) && old.has(path)),
    });
  }
  const isSome = ({ before, after }: Sides<boolean>) => before || after;
  const kustomizationsBeside = (some: Traced[], among: string[]) => {
    const unread = unreadBy(some);
    const roots = among.filter((path) => isSome(unread(path)));
    return Promise.all(roots.map((path) => trial(kustomization(posix.dirname(path), unread(path)))));
  };

  // One that another includes is only a base.
  const all = paths.filter(isKustomization);
  const candidates = await kustomizationsBeside(deployers, all);
  const withoutItself = candidates.map(({ unit, traces }): Traced => {
    const isOther = (path: string) => !isKustomization(path) || posix.dirname(path) !== unit.key;
    const others = (on: keyof Sides<unknown>) => ({ paths: new Set([...traces[on].paths].filter(isOther)) });
    return { unit, traces: { before: others('before'), after: others('after') } };
  });
  const tops = new Set((await kustomizationsBeside([...deployers, ...withoutItself], all)).map(({ unit }) => unit.key));
  // A base that includes its own overlay is an error, and does not make that a base too.
  const overlays = await kustomizationsBeside(
    [...deployers, ...withoutItself.filter(({ unit }) => tops.has(unit.key))],
    all,
  );

  const unread = unreadBy([...deployers, ...overlays]);
  const isBelow = (on: keyof Sides<unknown>, path: string, ...names: string[]) =>
    directoriesAbove(path).some((directory) => names.some((name) => change[on].has(pathOf(directory, name))));
  const plain = paths.flatMap((path) => {
    const exists = unread(path);
    if (!/\.(ya?ml|json)$/i.test(path) || isKustomization(path) || isProse(path) || !isSome(exists)) return [];
    if (isBelow('before', path, 'Chart.yaml') || isBelow('after', path, 'Chart.yaml')) return [];
    if (!mayHoldObjects(change, path)) return [];
    const [wasUnlisted, isUnlisted] = (['before', 'after'] as const).map((on) =>
      isBelow(on, path, ...KUSTOMIZATION_NAMES),
    );
    return plainFile(path, { ...exists, after: exists.after && (wasUnlisted || !isUnlisted) }, !!wasUnlisted);
  });
  return [...overlays, ...(await Promise.all(plain.map(trial)))];
}

/** A changed file that holds no object may be a tool's settings, and so counts as unread. */
function mayHoldObjects({ before, after }: Change, path: string): boolean {
  const files = [before.get(path), after.get(path)];
  if (files[0]?.id === files[1]?.id) return true;
  return files
    .map(textIfAny)
    .some((text) => text === undefined || (/\bapiVersion\b/.test(text) && /\bkind\b/.test(text)));
}
