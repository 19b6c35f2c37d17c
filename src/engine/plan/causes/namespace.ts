import { foreignFinalizers, Namespaces, Pods, specFinalizers } from '../../../kube/builtins.ts';
import { is } from '../../../kube/objects.ts';
import { contentFailure } from '../../../kube/refusals.ts';
import { digList } from '../../../text/json.ts';
import { excerpt } from '../../../text/redact.ts';
import { t } from '../../../text/text.ts';
import { finalize, nudge } from '../../actions/finalizers.ts';
import { agree, named, tally } from '../../phrases.ts';
import { hasUnseenContent, type Member } from '../../scope.ts';
import {
  type Diagnose,
  deletion,
  type Facts,
  type Finding,
  type Label,
  type Operation,
  on,
  targetsOf,
} from '../finding.ts';
import { gone, marked } from '../order/milestones.ts';
import { teardownOf } from '../teardown/teardown.ts';
import { tooLargeToMark } from './oversized.ts';

const labels = {
  nudge: { key: 'wake', say: () => t`wake the namespace controller with an annotation` },
  content: {
    key: 'content',
    say: (subjects) => t`delete what the namespace's deletion dooms: ${tally(subjects)}`,
  },
  finalize: { key: 'finalize', say: (subjects) => t`finalize the empty ${named(subjects)}` },
} satisfies Record<string, Label>;

/** What the namespace controller has still to do, and what to do if it does not. */
export const namespace: Diagnose = (facts) => {
  const namespaces = facts.doomed.filter(
    ({ item, role }) => ['target', 'awaited', 'blocker'].includes(role) && is(item, Namespaces),
  );
  if (!namespaces.length) return [];

  const deleting = namespaces.filter(({ item }) => item.deletedAt !== undefined);
  const items = namespaces.map(({ item }) => item);
  const operations = [
    ...namespaces.flatMap((member) => deleteContent(facts, member)),
    ...namespaces.flatMap((member) => wake(facts, member)),
  ];
  return [
    {
      targets: targetsOf(namespaces),
      operations,
      waits: [t`Kubernetes to delete the ${agree(items, 'namespace', 'namespaces')}`],
    },
    ...empty(
      facts,
      deleting.filter((member) => !facts.inside(member).length),
    ),
  ];
};

/** The controller sleeps for up to a minute after an error, and changes to the content do not wake it. */
function wake(facts: Facts, member: Member): Operation[] {
  const { item, scope } = member;
  const live = item.deletedAt === undefined;
  const { ahead } = teardownOf(facts);
  const takesRounds = facts
    .inside(member)
    .some((content) => foreignFinalizers(content.item).length && !ahead.has(content));
  // A nudge would change the revision that an etcd step was approved for.
  if ((live && !takesRounds) || scope.memory.failed?.includes(item.uid)) return [];
  return [
    { ...on(member), action: nudge(item), label: labels.nudge, needs: [], optional: true, after: [marked(item)] },
  ];
}

function deleteContent(facts: Facts, namespace: Member): Operation[] {
  const content = facts.inside(namespace);
  const unconverted = new Set(facts.admission.unconverted.map(({ member }) => member));
  const overdue = facts.isOverdue(namespace.item.deletedAt) || !!contentFailure(facts.bodies.get(namespace.item.uid));
  // As in Kubernetes, pods go first, so that none outlives the policies that confine it.
  const pods = content.map(({ item }) => item).filter((item) => is(item, Pods));
  return content
    .filter(
      (member) =>
        member.role === 'content' && member.item.deletedAt === undefined && (overdue || unconverted.has(member)),
    )
    .map((member) =>
      deletion(member, {
        label: labels.content,
        needs: [],
        optional: !unconverted.has(member),
        after: [marked(namespace.item), ...(is(member.item, Pods) ? [] : [gone(pods)])],
      }),
    );
}

function empty(facts: Facts, candidates: Member[]): Finding[] {
  const members = candidates.filter(
    (member) =>
      facts.isOverdue(member.item.deletedAt) &&
      specFinalizers(facts.bodies.get(member.item.uid)).includes('kubernetes') &&
      !hasUnseenContent(member.scope) &&
      member.scope.corrupt.length + member.scope.hidden.length + facts.apiServices.length === 0 &&
      !facts.intercepted.has(member),
  );
  if (!members.length) return [];
  const items = members.map(({ item }) => item);
  return [
    {
      targets: targetsOf(members),
      cause: {
        kind: 'namespace-controller',
        key: 'namespace-controller',
        summary: t`${named(items)} ${agree(items, 'is', 'are')} empty, and the namespace controller has not finished. It may be asleep, or down.`,
        evidence: [t`Discovery is complete, and every type was listed empty.`],
      },
      operations: members.map((member) => ({
        ...on(member),
        action: finalize(member.item, 'kubernetes'),
        label: labels.finalize,
        needs: ['force'],
        argument: 'kubernetes',
        // A controller that has written conditions was alive not long ago, and may have a queue.
        patience: digList(facts.bodies.get(member.item.uid), 'status', 'conditions').length ? 60_000 : 20_000,
      })),
    },
  ];
}

/** What the namespace controller says went wrong, where the inspection has found nothing that would explain it. */
export const failedContent: Diagnose = (facts) => {
  const explained = new Set(
    [...facts.intercepted, ...facts.admission.unconverted.map(({ member }) => member), ...tooLargeToMark(facts)].map(
      ({ scope }) => scope,
    ),
  );
  return facts.doomed.flatMap((member): Finding[] => {
    const { item, scope } = member;
    const message = is(item, Namespaces) && contentFailure(facts.bodies.get(item.uid));
    if (!message || explained.has(scope) || hasUnseenContent(scope) || scope.corrupt.length) return [];
    // The condition stays until the controller's next try.
    const left = facts.inside(member).flatMap((content) => (content.item.deletedAt === undefined ? content.item : []));
    if (!left.length) return [];
    const summary = t`Kubernetes has failed to delete ${named(left)} in ${named([item])}. It reports: ${excerpt(message)}`;
    return [{ targets: [scope.index], cause: { kind: 'namespace-controller', key: 'content-failure', summary } }];
  });
};
