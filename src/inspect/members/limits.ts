import { Events } from '../../kubernetes/builtins.ts';
import { is } from '../../kubernetes/objects.ts';
import type { Rules } from '../../model/rules.ts';
import type { Scope } from '../../model/scope.ts';
import { Problem } from '../../text/problem.ts';
import { t } from '../../text/text.ts';

export class TooLarge extends Problem {
  constructor({ objectLimit }: Rules) {
    super(
      t`This involves more than ${objectLimit} objects, the most that one plan holds. Ask for fewer targets, or delete the bulk with ${'kubectl delete TYPE --all'} first.`,
    );
  }
}

/** For `catch`. */
export function unlessTooLarge(error: unknown): undefined {
  if (!(error instanceof TooLarge)) throw error;
}

export function checkSize(rules: Rules, objects: number): void {
  if (objects > rules.objectLimit) throw new TooLarge(rules);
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
