import { Problem } from '../model/problem.ts';
import type { Rules } from '../model/rules.ts';
import { t } from '../model/text.ts';

export function checkSize({ objectLimit }: Rules, objects: number): void {
  if (objects <= objectLimit) return;
  throw new Problem(
    t`This involves more than ${objectLimit} objects, the most that one plan holds. Ask for fewer targets, or delete the bulk with ${'kubectl delete TYPE --all'} first.`,
  );
}
