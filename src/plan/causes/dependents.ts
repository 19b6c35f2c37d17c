import { remove } from '../../actions/delete.ts';
import { isCustom } from '../../kubernetes/builtins.ts';
import { t } from '../../text/text.ts';
import type { Diagnose } from '../finding.ts';
import { deletion, type Label, targetsOf } from '../operation.ts';
import { gone } from '../order/milestones.ts';
import { named } from '../phrases.ts';

const label: Label = {
  key: 'dependents',
  say: (subjects) => t`delete ${named(subjects)} once its owner has gone, as Kubernetes would`,
};

/** The garbage collector takes up to a minute to learn of a new type, and one broken API can stall it altogether. */
export const dependents: Diagnose = ({ doomed, isStuck }) => {
  const byUid = new Map(doomed.map(({ item }) => [item.uid, item]));
  const members = doomed.filter(
    ({ item, role, parent, scope }) =>
      role === 'dependent' &&
      item.deletedAt === undefined &&
      (!parent || (isStuck(scope) && parent.item.deletedAt !== undefined && isCustom(parent.item.type))),
  );
  const operations = members.map((member) =>
    deletion(member, {
      // Its owner could yet be told to orphan it, which would change it.
      action: remove(member.item, { ifUnchanged: true }),
      label,
      needs: [],
      optional: true,
      after: [gone(member.item.owners.flatMap(({ uid }) => byUid.get(uid) ?? []))],
    }),
  );
  return [{ targets: targetsOf(members), operations }];
};
