import { nudge } from '../../actions/nudge.ts';
import { removeFinalizer } from '../../actions/remove-finalizer.ts';
import { groups } from '../../data/collections.ts';
import { builtInFinalizers, JOB_TRACKING, VOLUME_CLEANUP } from '../../kubernetes/builtins.ts';
import { isBegun, type Member } from '../../model/scope.ts';
import { t, words } from '../../text/text.ts';
import type { Diagnose, Facts, Finding } from '../finding.ts';
import { type Label, type Operation, on, targetsOf } from '../operation.ts';
import { marked } from '../order/milestones.ts';
import { agree, named } from '../phrases.ts';
import { undeletableStorage } from './undeletable-storage.ts';

const waking: Label = {
  key: 'nudge',
  say: (subjects) => t`have Kubernetes look at ${named(subjects)} again, with an annotation`,
};
const untrack: Label = {
  key: 'untrack',
  say: (subjects) => t`remove ${JOB_TRACKING} from ${named(subjects)}`,
};

/** Kubernetes' own finalizers. Other causes remove what they wait for; their controllers then need waking. */
export const builtIn: Diagnose = (facts) => {
  const holds = facts.doomed.flatMap((member) =>
    member.item.finalizers.filter((name) => builtInFinalizers.has(name)).map((name) => ({ member, name })),
  );
  return groups(holds, ({ name }) => name).flatMap((same): Finding[] => {
    const { name } = same[0];
    const members = same.map(({ member }) => member);
    const deleting = members.filter(({ item }) => item.deletedAt !== undefined);
    const items = deleting.map(({ item }) => item);
    const outermost = deleting.some(({ role }) => role === 'target');
    const summary = t`${named(items)} ${agree(items, 'is', 'are')} held by ${name}, which waits for ${words(builtInFinalizers.get(name) ?? '')}.`;
    // In a chain of foreground deletions, Kubernetes can only go on at the far end.
    const behind = new Set(name === 'foregroundDeletion' ? deleting.map(({ parent }) => parent?.item.uid) : []);
    const operations = members
      .filter(({ item, scope }) => isBegun(scope) && !scope.memory.failed?.includes(item.uid) && !behind.has(item.uid))
      .map(
        (member): Operation => ({
          ...on(member),
          action: nudge(member.item),
          label: waking,
          needs: [],
          optional: true,
          after: [marked(member.item)],
        }),
      );
    return [
      { targets: targetsOf(members), operations, waits: outermost ? [t`Kubernetes to clear ${name}`] : [] },
      ...(deleting.length
        ? [{ targets: targetsOf(deleting), cause: { kind: 'built-in' as const, key: `finalizer ${name}`, summary } }]
        : []),
      ...(name === JOB_TRACKING ? abandoned(facts, deleting) : []),
      ...(name === VOLUME_CLEANUP ? undeletableStorage(facts, deleting) : []),
    ];
  });
};

/** The Job controller can lose track of a pod. While a webhook stands in its way, it has not had its turn. */
function abandoned(facts: Facts, deleting: Member[]): Finding[] {
  const members = deleting.filter((member) => facts.isOverdue(member.item.deletedAt) && !facts.intercepted.has(member));
  const operations = members.map(
    (member): Operation => ({
      ...on(member),
      action: removeFinalizer(member.item, JOB_TRACKING),
      label: untrack,
      needs: ['force'],
      argument: JOB_TRACKING,
      patience: 15_000,
      overridesController: true,
    }),
  );
  return [{ targets: targetsOf(members), operations }];
}
