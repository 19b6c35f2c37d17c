import { groups } from '../../../collections.ts';
import { refKey } from '../../../kube/objects.ts';
import type { Advice } from '../../../syntax/stored-text.ts';
import { list, sh, t, words } from '../../../text/text.ts';
import { recreatorOf } from '../../graph/queries.ts';
import { agree, askFor, forKubectl, fullName, named } from '../../phrases.ts';
import type { Recreator } from '../../scope.ts';
import type { Diagnose } from '../finding.ts';
import { targetsOf } from '../finding.ts';
import { isNewcomer, teardownOf } from '../teardown/teardown.ts';

export const comesBack: Diagnose = (facts) => [...targetsAgain(facts), ...contentAgain(facts)];

/** A target that its owner, Argo CD or Flux will create again. The new one has another UID, and is never touched. */
const targetsAgain: Diagnose = ({ scopes, graph }) =>
  groups(
    scopes.flatMap((scope) => {
      const recreator = recreatorOf(graph, scope);
      return recreator ? [{ ...scope, ...recreator }] : [];
    }),
    ({ item, onlyAtNextSync }) => `${item.uid} ${onlyAtNextSync}`,
  ).map((same) => {
    const { item, by } = same[0];
    const names = list(same.map(({ target }) => target.name));
    const who = whoIs(same[0]);
    const already = same.every(({ successor }) => successor);
    const targets = same.map(({ index }) => index);
    if (same[0].onlyAtNextSync && !already) {
      const note = t`${who} still deploys ${names}. It does not react to a deletion, but its next sync or upgrade undoes this one.`;
      return { targets, notes: [note] };
    }
    const fix = by === 'owner' ? t`change or delete that owner` : t`remove it from Git, or suspend the sync`;
    const text = t`${names} ${already ? t`was` : t`will be`} created again by ${who}. To be rid of it, ${fix}.`;
    return {
      targets,
      cause: { kind: 'comes-back', key: `comes-back ${refKey(item)}`, summary: text },
      leftovers: already ? [{ key: `comes-back ${refKey(item)}`, text, commands: [], followUp: by !== 'owner' }] : [],
    };
  });

const whoIs = ({ item, by }: Recreator) => t`${by === 'owner' ? t`its owner` : words(by)} ${fullName(item)}`;

/** What goes ahead of its Namespace or CRD can be created again, until that is deleted too. */
const contentAgain: Diagnose = (facts) => {
  const { ahead, lastChance } = teardownOf(facts);
  const contested = [...ahead.keys()].filter(
    (member) => recreatorOf(facts.graph, member) || (isNewcomer(member) && lastChance.has(member)),
  );
  return groups(contested, (member) => recreatorOf(facts.graph, member)?.item.uid).map((members) => {
    const recreator = recreatorOf(facts.graph, members[0]);
    const items = members.map(({ item }) => item);
    const it = agree(items, 'it', 'them');
    const what = recreator
      ? t`${named(items)} may be created again by ${whoIs(recreator)} before the rest is deleted.`
      : t`${named(items)} ${agree(items, 'was', 'were')} created after this deletion was planned, so something may be making ${it} again.`;
    const risk = members.some((member) => lastChance.has(member))
      ? t` The controller that cleans up after ${it} goes with this plan, and would not be there for a successor.`
      : [];
    return {
      targets: targetsOf(members),
      cause: {
        kind: 'comes-back',
        key: `comes-back ${recreator ? refKey(recreator.item) : 'content'}`,
        summary: t`${what}${risk}`,
        advice: recreator && howToStop(recreator),
      },
    };
  });
};

function howToStop({ item, by }: Recreator): Advice {
  if (by === 'owner') return { text: t`Delete that owner: ${askFor(item)}`, commands: [] };
  const spec = by === 'Flux' ? { suspend: true } : { syncPolicy: { automated: null } };
  return {
    text: t`Suspend the sync, or remove the objects from Git.`,
    commands: [`kubectl patch ${forKubectl(item)} ${sh`--type=merge -p ${JSON.stringify({ spec })}`}`],
  };
}
