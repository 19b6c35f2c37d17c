import { LEFTOVERS } from '../commands/leftovers.ts';
import { listedNames } from '../commands/names.ts';
import type { ObjectRequest } from '../commands/target.ts';
import { typed, usage } from '../commands/usage.ts';
import { isInCluster, type KindInCluster, kindsInCluster, leftoverKinds, OBJECT } from '../model/leftover.ts';
import { list, request, t } from '../text/text.ts';

const otherWords: Record<string, KindInCluster> = {
  pv: 'volume',
  persistentvolume: 'volume',
  clusterrolebinding: 'binding',
};

/** The kinds that a request such as `leftovers volume` names. */
export function kindsToClear(asked: ObjectRequest): KindInCluster[] {
  const choices = t`Choose from ${list(
    kindsInCluster.filter((kind) => kind !== OBJECT),
    10,
  )}, as in ${request([LEFTOVERS, 'volume'])}.`;
  if (asked.kind === 'selected' || asked.namespace) {
    throw usage(t`Leftovers are cleared by kind, with no other selection. ${choices}`);
  }
  return asked.names.flatMap(listedNames).map((name) => {
    const word = name.toLowerCase().replace(/s$/, '');
    const kind = Object.hasOwn(otherWords, word) ? otherWords[word] : word;
    if (kind === OBJECT)
      throw usage(t`Those may still be wanted, so each has a command of its own. ${'unstick leftovers'} lists them.`);
    if (kind && isInCluster(kind)) return kind;
    if (!leftoverKinds.some((one) => one === kind))
      throw usage(t`${typed(name)} is not a kind of leftover. ${choices}`);
    throw usage(
      t`unstick cannot clear a leftover of the kind ${word}. Deal with it, and then tick it with ${'leftovers --tick ID'}.`,
    );
  });
}
