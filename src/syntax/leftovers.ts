import { unique } from '../collections.ts';
import { list, request, t } from '../text/text.ts';
import type { Line } from './line.ts';
import { listedNames } from './names.ts';
import { typed, usage } from './table.ts';
import { isPlanId } from './values.ts';

/** As a command it lists them, and as a target it selects those of a kind. */
export const LEFTOVERS = 'leftovers';

/** The flag with which that target also selects what no run has recorded. */
export const FOUND = 'found';

/** The kind of what `--keep-data` has kept. */
export const KEPT = 'kept';

/** These are objects, which can be looked at again and deleted. */
export const kindsInCluster = [
  'volume',
  'claim',
  KEPT,
  'binding',
  'webhook',
  'apiservice',
  'release',
  'object',
] as const;
export type KindInCluster = (typeof kindsInCluster)[number];

/** The words for commands and JSON. docs/leftovers.md has a row for each. */
export const leftoverKinds = [...kindsInCluster, 'disk', 'snapshot', 'cleanup', 'node', 'other'] as const;
export type LeftoverKind = (typeof leftoverKinds)[number];

export const isInCluster = (kind: string): kind is KindInCluster => kindsInCluster.some((one) => one === kind);

const otherWords: Record<string, KindInCluster> = {
  pv: 'volume',
  persistentvolume: 'volume',
  pvc: 'claim',
  persistentvolumeclaim: 'claim',
  clusterrolebinding: 'binding',
};

/** The kinds that a request such as `leftovers volume` names. */
export function kindsToClear(names: string[], line: Line): KindInCluster[] {
  const choices = t`Choose from ${list(
    kindsInCluster.filter((kind) => kind !== 'object'),
    10,
  )}, as in ${request([LEFTOVERS, 'volume'])}.`;
  if (!names.length || line.on('all') || line.value('selector') || line.value('namespace')) {
    throw usage(t`Leftovers are cleared by kind, with no other selection. ${choices}`);
  }
  return names.flatMap(listedNames).map((name) => {
    const word = name.toLowerCase().replace(/s$/, '');
    const kind = Object.hasOwn(otherWords, word) ? otherWords[word] : word;
    if (kind === 'object')
      throw usage(t`Those may still be wanted, so each has a command of its own. ${'unstick leftovers'} lists them.`);
    if (kind && isInCluster(kind)) return kind;
    if (!leftoverKinds.some((one) => one === kind))
      throw usage(t`${typed(name)} is not a kind of leftover. ${choices}`);
    throw usage(
      t`unstick cannot clear a leftover of the kind ${word}. Deal with it, and then tick it with ${'leftovers --tick ID'}.`,
    );
  });
}

/** The ids given with `--tick`. */
export function idsToTick(line: Line): string[] {
  const ids = line.values('tick').flatMap((value) => value.split(',').map((id) => id.trim()));
  const wrong = ids.find((id) => !isPlanId(id));
  if (wrong === undefined) return unique(ids.map((id) => id.toLowerCase()));
  throw usage(
    t`${typed(wrong) || '""'} is not a leftover's id. That is the eight hex digits in the list's first column.`,
  );
}
