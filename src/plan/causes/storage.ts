import { groups } from '../../data/collections.ts';
import { digText } from '../../data/dig.ts';
import { Attachments, Claims, Pods } from '../../kubernetes/builtins.ts';
import { is } from '../../kubernetes/objects.ts';
import { list, t } from '../../text/text.ts';
import type { Diagnose, Facts, Finding } from '../finding.ts';
import { deletion, type Label, targetsOf } from '../operation.ts';
import { marked } from '../order/milestones.ts';
import { agree, askFor, fullName, named } from '../phrases.ts';

/** Claim and volume protection, resolved through what it waits for. */
export const storage: Diagnose = (facts) => [...inUse(facts), ...held(facts)];

const inUse = ({ doomed }: Facts): Finding[] =>
  doomed.flatMap(({ item, scope }): Finding[] => {
    const [user, ...others] = scope.users.get(item.uid) ?? [];
    if (!user) return [];
    const users = [user, ...others];
    const targets = [scope.index];
    if (is(item, Claims)) {
      const summary = t`${named([item])} is mounted by the running ${named(users)}. Stop what runs ${agree(users, 'it', 'them')}, and the claim goes by itself.`;
      return [
        { targets, cause: { kind: 'claim', key: `claim ${item.namespace}/${item.name}`, summary }, blocks: true },
      ];
    }
    const summary = t`${named([item])} is bound to ${fullName(user)}, which still exists.`;
    const refusal = t`${named([item])} is not deleted while its claim exists. That is a separate decision: ${askFor(user)}`;
    return [{ targets, cause: { kind: 'volume', key: `volume ${item.name}`, summary }, refusal }];
  });

function held(facts: Facts): Finding[] {
  const pods: Label = { key: 'finished pods', say: (subjects) => t`delete the finished ${named(subjects)}` };
  const attachments: Label = {
    key: 'attachments',
    say: (subjects) => t`delete ${named(subjects)}, detaching the volume`,
  };
  return groups(
    facts.doomed.filter(({ role }) => role === 'holder'),
    ({ item }) => is(item, Pods),
  ).map((members) => {
    const items = members.map(({ item }) => item);
    const holding = members.flatMap(({ parent }) => parent?.item ?? []);
    const attached = is(members[0].item, Attachments);
    const nodes = items.flatMap(({ uid }) => digText(facts.bodies.get(uid), 'spec', 'nodeName') ?? []);
    return {
      targets: targetsOf(members),
      cause: attached
        ? {
            kind: 'volume',
            key: 'volume attached',
            summary: t`${named(holding)} ${agree(holding, 'is', 'are')} still attached to node ${list(nodes)}.`,
          }
        : {
            kind: 'claim',
            key: 'claim mounted',
            summary: t`${named(holding)} ${agree(holding, 'is', 'are')} still mounted by ${named(items)}, finished or being deleted.`,
          },
      operations: members
        .filter(({ item }) => item.deletedAt === undefined)
        .map((member) =>
          deletion(member, {
            label: attached ? attachments : pods,
            needs: attached ? ['force'] : [],
            after: member.parent && [marked(member.parent.item)],
          }),
        ),
    };
  });
}
