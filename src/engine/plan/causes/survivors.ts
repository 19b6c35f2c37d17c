import { groups } from '../../../collections.ts';
import { Pods, Volumes } from '../../../kube/builtins.ts';
import { type Item, is, refKey, typeName } from '../../../kube/objects.ts';
import { standsForData } from '../../../kube/storage.ts';
import { type Leftover, OBJECT } from '../../../leftovers/types.ts';
import { targetOf } from '../../../syntax/target.ts';
import { requestWords } from '../../../syntax/words.ts';
import { listOf, request, type Text, t } from '../../../text/text.ts';
import { agree, fullName, named } from '../../phrases.ts';
import type { Scope } from '../../scope.ts';
import type { Diagnose } from '../finding.ts';

/** As many names as fit in a command that somebody will read. */
const NAMES_IN_A_COMMAND = 20;

/** What the plan said would go with a target that has gone, and is still there. */
export const survivors: Diagnose = ({ scopes }) =>
  scopes.map(({ index, survivors }) => {
    // A volume has a leftover of its own, which follows it to its disk.
    const objects = survivors.filter(({ item }) => !is(item, Volumes));
    const those = (isGoing: boolean) => objects.flatMap((one) => (one.isGoing === isGoing ? one.item : []));
    const what = (same: Item[]) => t`${named(same)}${same[0]?.namespace ? t` in ${same[0].namespace}` : []}`;
    const staying = stillThere(
      those(false),
      (same) =>
        t`${what(same)} ${agree(same, 'was', 'were')} expected to go, and ${agree(same, 'is', 'are')} still there.`,
    );
    const going = stillThere(
      those(true),
      (same) => t`${what(same)} ${agree(same, 'has', 'have')} not gone yet, and should go without help.`,
    );
    return { targets: [index], leftovers: [...staying, ...going.map((one) => ({ ...one, followUp: false }))] };
  });

/** Says which objects outlived a target, for the line that reports it gone. */
export function describeSurvivors({ survivors }: Scope): Text | undefined {
  const sentences = groups(survivors, ({ isGoing }) => isGoing).map((same) => {
    const items = same.map(({ item }) => item);
    return t`${same[0].isGoing ? t`Still on the way out` : t`Still there`}: ${listOf(items, fullName, 5)}.`;
  });
  return sentences.length ? sentences.flatMap((sentence, at) => (at ? t` ${sentence}` : sentence)) : undefined;
}

/** The survivors that are worth a moment's wait. Pods and volumes take longer than that to go. */
export const lingering = ({ survivors }: Scope): Item[] =>
  survivors.flatMap(({ item }) => (is(item, Pods) || standsForData(item) ? [] : item));

/**
 * One to-do for each object that a deletion leaves in the cluster, with the command that deletes it. `say` gives the
 * sentence before that command, for one object or for several of one type and namespace.
 */
export function stillThere(items: Item[], say: (same: Item[]) => Text): Leftover[] {
  function sentence(same: [Item, ...Item[]]): Text {
    const names = same.map(({ name }) => name);
    return t`${say(same)} To delete ${agree(same, 'it', 'them')}: ${request(requestWords(targetOf(same[0]), names))}`;
  }
  return groups(items, ({ type, namespace }) => `${typeName(type)} ${namespace}`)
    .flatMap((same) => groups(same.entries(), ([index]) => Math.floor(index / NAMES_IN_A_COMMAND)))
    .flatMap(([[, first], ...rest]) => {
      const same: [Item, ...Item[]] = [first, ...rest.map(([, item]) => item)];
      const alike = rest.length ? { shared: sentence(same) } : undefined;
      return same.map((item) => ({
        key: `${OBJECT} ${refKey(item)}`,
        text: sentence([item]),
        commands: [],
        followUp: true,
        alike,
        details: { objects: [targetOf(item)] },
      }));
    });
}
