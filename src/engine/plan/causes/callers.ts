import { groups, unique } from '../../../collections.ts';
import { isAdmission, Pods } from '../../../kube/builtins.ts';
import { is } from '../../../kube/objects.ts';
import { t } from '../../../text/text.ts';
import { remove } from '../../actions/delete.ts';
import { memberOf } from '../../graph/queries.ts';
import { agree, named } from '../../phrases.ts';
import type { Member } from '../../scope.ts';
import { isPending, lineage } from '../../scope.ts';
import type { Diagnose, Facts } from '../finding.ts';
import { deletion, type Label, type Operation, providedByDeleting } from '../finding.ts';
import { gone, milestone } from '../order/milestones.ts';
import { teardownOf } from '../teardown/teardown.ts';

const labels = {
  first: {
    key: 'callers',
    say: (subjects) =>
      t`delete ${named(subjects)}, which would be left without ${agree(subjects, 'its', 'their')} Service`,
  },
  again: {
    key: 'callers again',
    say: (subjects) =>
      t`delete ${named(subjects)} again, if ${agree(subjects, 'it was', 'they were')} registered anew meanwhile`,
  },
} satisfies Record<string, Label>;

/** A webhook without its Service refuses requests, and such an APIService holds every namespace. So they go first. */
export const callers: Diagnose = (facts) =>
  groups(
    facts.doomed.filter(({ role }) => role === 'caller'),
    ({ scope }) => scope,
  ).map((members) => {
    const { scope } = members[0];
    const { ahead } = teardownOf(facts);
    const uncalled = milestone.uncalled(scope.index);
    // The target waits for its callers even if their Service has gone already.
    const root = scope.members.filter(({ item }) => item === scope.root);
    const leadersOf = (caller: Member) => [...calledBy(facts, caller).flatMap(lineage), ...root].filter(isPending);
    const later = scope.members.filter(
      (member) => isPending(member) && !ahead.has(member) && !isAdmission(member.item),
    );
    return {
      targets: [scope.index],
      operations: members.flatMap((member) => [first(member), ...again(facts, member)]),
      delays: later.map(({ item }) => ({ item, after: [uncalled], name: 'after the callers' })),
      // Whoever keeps the Service keeps what calls it.
      advances: members.map((member) => ({ item: member.item, before: leadersOf(member).flatMap(providedByDeleting) })),
    };
  });

const calledBy = ({ graph }: Facts, { item, scope }: Member) =>
  unique(graph.from(item, 'needs').flatMap(({ to, as }) => (as === 'service' && memberOf(scope, to)) || []));

/** Its controller may register it anew, so an approval is about its name. */
function first(member: Member): Operation {
  const removal = remove(member.item);
  return deletion(member, {
    // Only a fresh inspection can tell whether there is a successor.
    action: { ...removal, perform: (context) => removal.perform(context).then(() => 'reinspect') },
    label: labels.first,
    needs: ['delete'],
    byName: true,
    provides: [milestone.uncalled(member.scope.index)],
  });
}

function again(facts: Facts, member: Member): Operation[] {
  const { item, scope } = member;
  const pods = scope.members.map((one) => one.item).filter((one) => is(one, Pods));
  // A webhook that blocks the deletion could keep those very pods from going.
  const blocks = facts.admission.blocks.some(({ interceptor }) => interceptor.item.uid === item.uid);
  const services = calledBy(facts, member).map((service) => service.item);
  if (services.length && !pods.length) return [];
  const after = [milestone.uncalled(scope.index), gone(blocks ? services : [...services, ...pods])];
  return [
    deletion(member, {
      label: labels.again,
      needs: ['delete'],
      byName: true,
      argument: 'again',
      optional: true,
      after,
    }),
  ];
}
