import { Namespaces } from '../../model/builtins.ts';
import { is } from '../../model/objects.ts';
import { t } from '../../model/text.ts';
import type { Diagnose } from '../finding.ts';
import { milestone } from '../milestones.ts';
import { deletion, type Label, targetsOf } from '../operation.ts';
import { agree, named } from '../phrases.ts';

/** An object that nobody has asked to delete. */
export const live: Diagnose = (facts) => {
  const roots = facts.doomed.filter(
    ({ item, scope }) => item === scope.root && item.deletedAt === undefined && scope.since === undefined,
  );
  if (!roots.length) return [];
  const items = roots.map(({ item }) => item);
  const label: Label = { key: 'live', say: (subjects) => t`delete ${named(subjects)}` };
  return [
    {
      targets: targetsOf(roots),
      cause: {
        kind: 'live',
        key: 'live',
        summary: t`${named(items)} ${agree(items, 'is', 'are')} not stuck: no deletion was asked for.`,
      },
      operations: roots.map((member) =>
        deletion(member, {
          label,
          needs: member.item.type.namespaced || is(member.item, Namespaces) ? ['delete'] : ['delete', 'force'],
          provides: [milestone.begun(member.scope.index)],
        }),
      ),
    },
  ];
};
