import { builtInFinalizers, JOB_TRACKING, VOLUME_CLEANUP } from '../../model/builtins.ts';
import { groups } from '../../model/collections.ts';
import type { Member } from '../../model/snapshot.ts';
import { t, words } from '../../model/text.ts';
import { type Case, type Diagnose, type Finding, type Label, type Operation, on, targetsOf } from '../finding.ts';
import { agree, named } from '../phrases.ts';
import { undeletableStorage } from '../undeletable-storage.ts';

const nudge: Label = {
  stage: 'nudge',
  say: (subjects) => t`have Kubernetes look at ${named(subjects)} again, with an annotation`,
};
const untrack: Label = {
  stage: 'remove finalizers',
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
    const marked = members.filter(({ item }) => item.deletedAt !== undefined);
    const items = marked.map(({ item }) => item);
    const outermost = marked.some(({ role }) => role === 'target');
    const summary = t`${named(items)} ${agree(items, 'is', 'are')} held by ${name}, which waits for ${words(builtInFinalizers.get(name) ?? '')}.`;
    const operations = members
      .filter(({ item, scope }) => scope.since !== undefined && !scope.target.failed?.includes(item.uid))
      .map(
        (member): Operation => ({
          ...on(member),
          action: { kind: 'nudge', item: member.item },
          label: nudge,
          needs: [],
          optional: true,
          awaits: { marked: member.item },
        }),
      );
    return [
      { targets: targetsOf(members), operations, waits: outermost ? [t`Kubernetes to clear ${name}`] : [] },
      ...(marked.length
        ? [{ targets: targetsOf(marked), cause: { kind: 'built-in', key: `finalizer ${name}`, summary } }]
        : []),
      ...(name === JOB_TRACKING ? abandoned(facts, marked) : []),
      ...(name === VOLUME_CLEANUP ? undeletableStorage(facts, marked) : []),
    ];
  });
};

/** The Job controller can lose track of a pod. While a webhook stands in its way, it has not had its turn. */
function abandoned(facts: Case, marked: Member[]): Finding[] {
  const members = marked.filter((member) => facts.isOverdue(member.item.deletedAt) && !facts.gated.has(member));
  const operations = members.map(
    (member): Operation => ({
      ...on(member),
      action: { kind: 'remove-finalizer', item: member.item, finalizer: JOB_TRACKING },
      label: untrack,
      needs: ['force'],
      argument: JOB_TRACKING,
      patience: 15_000,
      overridesController: true,
    }),
  );
  return [{ targets: targetsOf(members), operations }];
}
