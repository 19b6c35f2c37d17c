import { judgementFor } from '../../../controllers/judge.ts';
import { controllerKey, type Verdict } from '../../../controllers/types.ts';
import { Crds } from '../../../kube/builtins.ts';
import { is, type Ref, refKey } from '../../../kube/objects.ts';
import { list, type Text, t } from '../../../text/text.ts';
import { agree, distinct, fullName, named } from '../../phrases.ts';
import { isBegun, type Member } from '../../scope.ts';
import { guardsIn } from '../finalizers/waits.ts';
import type { Facts } from '../finding.ts';
import { teardownOf } from './teardown.ts';

/** The step that deletes objects ahead of the rest. */
export function deleteAhead(facts: Facts, subjects: Ref[]): Text {
  const keys = new Set(subjects.map(refKey));
  const own = teardownOf(facts).cleanups.filter(({ member }) => keys.has(refKey(member.item)));
  const what = t`${named(subjects)}${facts.where(subjects)}`;
  if (subjects.every((subject) => is(subject, Crds)))
    return t`delete ${what}, ahead of ${agree(subjects, 'its', 'their')} instances`;
  if (!own.length) return t`delete ${what}, ahead of what ${agree(subjects, 'it owns or uses', 'they own or use')}`;
  const workloads = own.flatMap(({ member, finalizers, drivers }) => [
    ...finalizers.map((finalizer) => judgementFor(facts, member.item, finalizer)?.workloads[0]?.workload),
    ...drivers,
  ]);
  const who = workloads.every((workload) => workload !== undefined)
    ? list(distinct(workloads).map(fullName))
    : agree(subjects, 'its controller', 'their controllers');
  return t`delete ${what}, and wait for ${who} to clean up`;
}

/** A controller that seems well is not in the way of objects that nobody has deleted yet. */
export function isInTheWay(facts: Facts, finalizer: string, held: Member[], verdict: Verdict): boolean {
  const seemsWell = verdict === 'running' || (verdict === 'not visible' && !held.some(({ scope }) => isBegun(scope)));
  const guards = guardsIn(facts);
  return (
    !seemsWell ||
    goesTooSoon(facts, held) ||
    held.some(({ item }) => item.deletedAt !== undefined || guards.inUse(finalizer, item))
  );
}

/** A running controller has something to answer for only once it is overdue, or reports an error while it cleans up. */
export const isAtFault = ({ isOverdue, complaints }: Facts, held: Member[], verdict: Verdict): boolean =>
  verdict !== 'running' ||
  held.some(({ item }) => isOverdue(item.deletedAt) || (item.deletedAt !== undefined && complaints.has(item.uid)));

/** A Namespace's own finalizer has its turn only as its content goes, so no order saves a controller in there. */
const goesTooSoon = (facts: Facts, held: Member[]): boolean =>
  teardownOf(facts).containers.some(
    ({ member, controller }) =>
      held.includes(member) && controller.some(({ namespace }) => namespace === member.item.name),
  );

/** A sentence to add to the cause, after a space. */
export function controllersFate(facts: Facts, finalizer: string, held: Member[], verdict: Verdict): Text {
  if (verdict === 'gone' && held.some((member) => wentWithThePlan(member, finalizer)))
    return t` It went with this very deletion, before it had cleaned up.`;
  return goesTooSoon(facts, held) ? t` It runs inside that namespace, and may stop before it has cleaned up.` : [];
}

/** Whether this finalizer's controller was alive when the deletion was planned, and went with it. */
export const wentWithThePlan = ({ item, scope }: Member, finalizer: string): boolean =>
  scope.memory.controllers?.includes(controllerKey(finalizer, item.type)) ?? false;
