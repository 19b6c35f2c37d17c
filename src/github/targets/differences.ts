import { groupBy } from '../../data/collections.ts';
import { type Change, isPlainManifest } from './change.ts';
import { withoutVersion } from './kustomization.ts';
import type { Placement } from './placements.ts';

/** Placements that share this give the same objects. */
export const outcomeOf = ({ path, generated, namespace, rewritesNames }: Placement): string =>
  JSON.stringify([generated ? withoutVersion(generated) : path, namespace, rewritesNames]);

const keyOf = (placement: Placement) => `${placement.through[0]} ${outcomeOf(placement)}`;

/** The placements that a change ends or edits, those that it begins or edits, and the `steady` rest by outcome. */
export function differences(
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
