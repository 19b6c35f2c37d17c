import type { Consent } from './consent.ts';
import type { Step } from './plan.ts';

/** In the order in which the flags are always written, each once. */
export const inOrder = (needs: readonly Consent[]): Consent[] =>
  (['delete', 'force', 'etcd'] as const).filter((kind) => needs.includes(kind));

/** The flags it takes to run a step. It can depend on a later one: an exemption is pointless without its deletion. */
export function flagsFor(step: Step, steps: Step[]): Consent[] {
  const reached = new Set([step]);
  for (const { after } of reached) for (const number of after) reached.add(steps[number - 1] ?? step);
  return inOrder([...reached].flatMap(({ needs }) => needs));
}
