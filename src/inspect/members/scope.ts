import type { Target } from '../../commands/target.ts';
import { Memory } from '../../commands/target.ts';
import { uniqueBy } from '../../data/collections.ts';
import { Events } from '../../kubernetes/builtins.ts';
import type { Item } from '../../kubernetes/objects.ts';
import { is } from '../../kubernetes/objects.ts';
import { decodable, type Reading, take, type Unreadable } from '../../model/reading.ts';
import type { Rules } from '../../model/rules.ts';
import type { Gap, Scope } from '../../model/scope.ts';
import { type Text, t } from '../../text/text.ts';

export const emptyScope = (index: number, target: Target, noun: Text): Scope => ({
  index,
  target,
  title: t`${noun} ${target.name}${target.namespace ? t` in ${target.namespace}` : []}`,
  state: 'live',
  deletion: { state: 'not asked' },
  memory: Memory.parse(target),
  members: [],
  unreadable: [],
  corrupt: [],
  hidden: [],
  ownInKubeSystem: [],
  writes: [],
  expected: [],
  survivors: [],
});

/** What a read for this target saw. What it could not see is noted on the target, with what the read was for. */
export const see = <T>(scope: Scope, affects: Gap['affects'], reading: Reading<T>): T[] =>
  take(reading, ({ unreadable, corrupt }) => {
    const undecodable = corrupt.map(({ key, message }): Unreadable => ({ type: key, reason: 'storage', message }));
    const gaps = [...unreadable, ...undecodable].map((entry) => ({ ...entry, affects }));
    scope.unreadable = uniqueBy([...scope.unreadable, ...gaps], (gap) => `${gap.type} ${gap.affects}`);
  });

/** The same for the target or its content, where an undecodable value is something to delete. */
export function seeContent(scope: Scope, reading: Reading): Item[] {
  if (!reading.complete) scope.corrupt = uniqueBy([...scope.corrupt, ...reading.corrupt], ({ key }) => key);
  return see(scope, 'content', decodable(reading));
}

export function seeHidden(scope: Scope, hidden: Scope['hidden']): void {
  scope.hidden = uniqueBy([...scope.hidden, ...hidden], ({ keys }) => keys[0]);
}

/** Events do not count: nobody owns them, and they expire by themselves. */
export const sizeOf = ({ members }: Scope): number => members.filter(({ item }) => !is(item, Events)).length;

/** Gives up on a target's members, and keeps only what tells its state. */
export function markTooLarge(scope: Scope): void {
  scope.members = scope.members.slice(0, 1);
  scope.unreadable = [{ type: 'its content', reason: 'too-large', message: 'it is too much', affects: 'content' }];
}

/** Sets the largest targets aside until the others fit in one plan. */
export function fitTogether(scopes: Scope[], { objectLimit }: Rules): void {
  let total = 0;
  for (const { scope, size } of scopes
    .map((scope) => ({ scope, size: sizeOf(scope) }))
    .sort((a, b) => a.size - b.size)) {
    total += size;
    if (total > objectLimit) markTooLarge(scope);
  }
}

export const isTooLarge = ({ unreadable }: Scope): boolean => unreadable.some(({ reason }) => reason === 'too-large');
