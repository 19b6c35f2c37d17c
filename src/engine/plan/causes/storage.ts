import { groups } from '../../../collections.ts';
import { Attachments, Claims, Pods, Volumes } from '../../../kube/builtins.ts';
import { type Item, is } from '../../../kube/objects.ts';
import { digText } from '../../../text/json.ts';
import { list, t, words } from '../../../text/text.ts';
import { usersOf } from '../../graph/queries.ts';
import { agree, askFor, fullName, named } from '../../phrases.ts';
import { isInChain } from '../../scope.ts';
import type { Diagnose, Facts, Finding } from '../finding.ts';
import { deletion, type Label, targetsOf } from '../finding.ts';
import { marked } from '../order/milestones.ts';

/** Claim and volume protection, resolved through what it waits for. */
export const storage: Diagnose = (facts) => [...inUse(facts), ...held(facts)];

const usedAs = (claims: Item[]) => words(claims.every((claim) => is(claim, Claims)) ? 'mounted' : 'used');

const inUse = ({ doomed, graph }: Facts): Finding[] =>
  doomed.flatMap((member): Finding[] => {
    const { item, scope } = member;
    const [user, ...others] = usersOf(graph, member);
    if (!user) return [];
    const users = [user, ...others];
    const targets = [scope.index];
    if (!is(item, Volumes)) {
      const summary = t`${named([item])} is ${usedAs([item])} by the running ${named(users)}. Stop what runs ${agree(users, 'it', 'them')}, and the claim goes by itself.`;
      return [
        { targets, cause: { kind: 'claim', key: `claim ${item.namespace}/${item.name}`, summary }, blocks: true },
      ];
    }
    const summary = t`${named([item])} is bound to ${fullName(user)}, which still exists.`;
    const refusal = t`${named([item])} is not deleted while its claim exists. That is a separate decision: ${askFor(user)}`;
    const cause = { kind: 'volume' as const, key: `volume ${item.name}`, summary };
    // A volume that a controller only waits for is no reason to refuse that controller's object.
    return [isInChain(member) ? { targets, cause, blocks: true } : { targets, cause, refusal }];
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
            summary: t`${named(holding)} ${agree(holding, 'is', 'are')} still ${usedAs(holding)} by ${named(items)}, finished or being deleted.`,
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
