import { unique } from '../../../collections.ts';
import { isCustom } from '../../../kube/builtins.ts';
import { t } from '../../../text/text.ts';
import { removeIfUnchanged } from '../../actions/delete.ts';
import { agree, named } from '../../phrases.ts';
import type { Member } from '../../scope.ts';
import type { Diagnose } from '../finding.ts';
import { deletion, type Label, targetsOf } from '../finding.ts';
import { gone } from '../order/milestones.ts';
import { teardownOf } from '../teardown/teardown.ts';

const label: Label = {
  key: 'dependents',
  say: (subjects) =>
    t`delete ${named(subjects)} once ${agree(subjects, 'its owner has', 'their owners have')} gone, as Kubernetes would`,
};

/** With its default settings the garbage collector deletes this many at once, and then 20 a second. */
const BURST = 30;

/**
 * The garbage collector takes up to a minute to learn of a new type, one broken API can stall it altogether, and it is
 * slow at great numbers.
 */
export const dependents: Diagnose = (facts) => {
  const { doomed, isStuck } = facts;
  const going = new Set(doomed.map(({ item }) => item.uid));
  // An owner that is not waited for, such as one that Argo CD has yet to prune, still keeps its dependents alive.
  const byUid = new Map(facts.scopes.flatMap(({ members }) => members.map(({ item }) => [item.uid, item])));
  const pending = doomed.filter(({ item, role }) => role === 'dependent' && item.deletedAt === undefined);
  /** Its owner has gone and left it, or is stuck and of a type that the collector may not know. */
  const mayBeOverlooked = ({ parent, scope }: Member) =>
    !parent || (isStuck(scope) && parent.item.deletedAt !== undefined && isCustom(parent.item.type));

  /**
   * It waits for nothing but its turn in the collector's queue. Only a target's children and grandchildren count, such
   * as a Deployment's ReplicaSets and their pods, since each generation costs two more round trips.
   */
  function isOnlyQueued(member: Member): boolean {
    const { item, parent } = member;
    const isClose = parent?.role === 'target' || parent?.parent?.role === 'target';
    const hasOtherStep = !item.namespace || item.finalizers.length > 0 || teardownOf(facts).ahead.has(member);
    return isClose && !hasOtherStep && item.owners.every(({ uid }) => going.has(uid));
  }
  const queued = pending.filter(isOnlyQueued);
  const members = unique([...pending.filter(mayBeOverlooked), ...(queued.length > BURST ? queued : [])]);
  const operations = members.map((member) =>
    deletion(member, {
      // Its owner could yet be told to orphan it, which would change it.
      action: removeIfUnchanged(member.item),
      label,
      needs: [],
      optional: true,
      after: [gone(member.item.owners.flatMap(({ uid }) => byUid.get(uid) ?? []))],
    }),
  );
  return [{ targets: targetsOf(members), operations }];
};
