import type { Verdict } from '../../model/controller.ts';
import { controllerKey } from '../../model/controller.ts';
import { isBegun, type Member } from '../../model/scope.ts';
import { type Text, t } from '../../text/text.ts';
import { guardsIn } from '../causes/guards.ts';
import type { Facts } from '../finding.ts';
import { teardownOf } from './teardown.ts';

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
