import { groups, unique } from '../../../collections.ts';
import { isAdmission, Pods } from '../../../kube/builtins.ts';
import { is, refKey } from '../../../kube/objects.ts';
import type { Consent } from '../../../syntax/consent.ts';
import { listOf, t } from '../../../text/text.ts';
import { borrowApi } from '../../actions/definitions.ts';
import { remove } from '../../actions/delete.ts';
import { memberOf } from '../../graph/queries.ts';
import { agree, forKubectl, named } from '../../phrases.ts';
import { holdsNamespace, isPending, lineage, type Member } from '../../scope.ts';
import {
  type Diagnose,
  deletion,
  type Facts,
  type Finding,
  type Label,
  type Operation,
  providedByDeleting,
} from '../finding.ts';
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

/** The namespace controller finishes no namespace while it cannot discover every API. */
export const apiService: Diagnose = ({ apiServices, scopes, namespaces }) => {
  const held = scopes.filter(holdsNamespace);
  const own = new Set(held.map(({ target }) => target.name));
  const others = [...namespaces.values()].filter(({ name, deletedAt }) => deletedAt !== undefined && !own.has(name));

  return (held.length ? apiServices : []).map(({ item, service, dead, message }): Finding => {
    // There is no point in putting it back if its Service goes with the target.
    const losesService = held.some(({ memory }) => memory.services?.includes(service));
    const goes = dead || losesService;
    const label: Label = {
      key: `api ${item.name}`,
      say(subjects) {
        if (dead) return t`delete the dead ${named(subjects)}`;
        return goes
          ? t`delete ${named(subjects)}, which would be left without its Service`
          : t`take away ${named(subjects)} (recreated afterwards)`;
      },
    };
    const risk: Consent = losesService ? 'delete' : 'force';
    const leftover = goes
      ? t`${named([item])} is not recreated. Whatever its server stored is not deleted.`
      : t`${named([item])} is still unavailable, and holds the next namespace too. What its server stores for this one is not deleted.`;
    return {
      targets: held.map(({ index }) => index),
      cause: {
        kind: 'apiservice',
        key: `apiservice ${item.name}`,
        summary: t`${named([item])} ${dead ? t`is dead (Service ${service} does not exist)` : t`is unavailable`}, and no namespace can finish deleting while it is.${
          others.length ? t` It also holds ${listOf(others, ({ name }) => name, 10)}, whose deletion then goes on.` : []
        }`,
        evidence: [t`It reports: ${message}`],
        advice: goes
          ? undefined
          : {
              text: t`Repair the server behind Service ${service}.`,
              commands: [`kubectl describe ${forKubectl(item)}`],
            },
      },
      operations: held.map(
        ({ index }): Operation => ({
          action: goes ? remove(item) : borrowApi(item),
          prepares: true,
          label,
          needs: dead ? [] : [risk],
          targets: [index],
          // It has a new UID each time it is put back.
          byName: !goes,
          argument: service,
          provides: [milestone.readable(index)],
        }),
      ),
      leftovers: [{ key: refKey(item), text: leftover, commands: [], followUp: !goes, urgency: 'high' }],
    };
  });
};
