import type { Rules } from '../../config/rules.ts';
import { Problem, t } from '../../text/text.ts';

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
