import { Problem } from '../model/problem.ts';
import { t } from '../model/text.ts';

const MAX_OBJECTS = 50_000;

export function checkSize(objects: number): void {
  if (objects <= MAX_OBJECTS) return;
  throw new Problem(
    t`This involves more than ${MAX_OBJECTS} objects, the most that one plan holds. Ask for fewer targets, or delete the bulk with ${'kubectl delete TYPE --all'} first.`,
  );
}
