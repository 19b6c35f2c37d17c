import { groupBy, memoize } from '../../collections.ts';
import { Consent } from '../../syntax/consent.ts';
import { targetsIn } from '../../syntax/target.ts';
import type { Plan, Step } from '../plan/types.ts';
import type { Approval, Terms, Ticket } from './types.ts';

/** In the order in which the flags are always written, each once. */
export const inOrder = (needs: readonly Consent[]): Consent[] => Consent.options.filter((kind) => needs.includes(kind));

export const covers = (consent: readonly Consent[], needs: readonly Consent[]): boolean =>
  needs.every((kind) => consent.includes(kind));

/** Drops the nodes that are left out or depend on something lost, and in turn those that depend on these. */
export function withoutDependants<T extends { provides: unknown[]; dependsOn: unknown[] }>(
  nodes: T[],
  isLeftOut: (node: T) => boolean,
  lost: unknown[] = [],
): T[] {
  const missing = new Set(lost);
  const dropped = new Set(nodes.filter((node) => isLeftOut(node) || node.dependsOn.some((name) => missing.has(name))));
  if (!dropped.size) return nodes;
  const edges = groupBy(
    nodes.flatMap((node) => node.dependsOn.map((name) => ({ node, name }))),
    ({ name }) => name,
  );
  for (const { provides } of dropped) {
    for (const name of provides) {
      for (const { node } of edges.get(name) ?? []) dropped.add(node);
      edges.delete(name);
    }
  }
  return nodes.filter((node) => !dropped.has(node));
}

type Numbered = { number: number; needs: Consent[]; after?: number[] };

/** The steps that an approval runs. The question, the offered commands and the run itself all ask here. */
export function approvedSteps<T extends Numbered>(steps: T[], consent: readonly Consent[], skip: number[] = []): T[] {
  const nodes = steps.map((step) => ({ step, provides: [step.number], dependsOn: step.after ?? [] }));
  const isLeftOut = ({ step }: { step: T }) => skip.includes(step.number) || !covers(consent, step.needs);
  return withoutDependants(nodes, isLeftOut).map(({ step }) => step);
}

/** Makes the function that gives the flags without which `run` leaves something out. */
export function flagsFor<T>(run: (consent: Consent[]) => T[]): (node: T) => Consent[] {
  const without = memoize((flag: Consent) => new Set(run(Consent.options.filter((other) => other !== flag))));
  return (node) => Consent.options.filter((flag) => !without(flag).has(node));
}

export const approvedFingerprints = ({ ticket, consent, skip }: Terms): string[] =>
  approvedSteps(ticket.steps, consent, skip).flatMap(({ fingerprints }) => fingerprints);

/** Makes the test for whether some losses of data or service go beyond those that a plan showed. */
export function exceeds({ effects }: Ticket): (losses: string[]) => boolean {
  const shown = new Set(effects);
  return memoize((losses) => losses.some((one) => !shown.has(one)));
}

export const flagWords = (consent: readonly Consent[]): string[] => inOrder(consent).map((flag) => `--${flag}`);

/** The flags of an approval, as they are typed. */
export const approvalWords = ({ consent, skip }: Pick<Approval, 'consent' | 'skip'>): string[] =>
  flagWords(consent).concat(skip.length ? ['--skip', skip.join()] : []);

export const unknownSteps = (steps: Numbered[], skip: number[]): number[] =>
  skip.filter((number) => !steps.some((step) => step.number === number));

export const isRunnable = ({ steps, waits, provisional }: Plan): boolean =>
  !provisional && steps.length + waits.length > 0;

/** A target can finish without an optional step. Of those, only a repair can be enough to finish it. */
export const isWork = ({ optional, needs }: Pick<Step, 'optional' | 'needs'>): boolean =>
  !optional || needs.includes('repair');

/** Optional steps alone are not worth a run while others lack consent. */
export function hasWork({ steps, waits }: Plan, { consent, skip }: Terms): boolean {
  const approved = approvedSteps(steps, consent, skip);
  return steps.some(({ optional }) => !optional) ? approved.some(isWork) : approved.length + waits.length > 0;
}

export function ticketFor(id: string, plan: Plan): Ticket {
  return {
    id,
    clusterUid: plan.cluster.uid,
    targets: targetsIn(plan),
    steps: plan.steps.map(({ number, summary, needs, after, changes }) => ({
      number,
      summary,
      needs,
      ...(after.length > 0 && { after }),
      fingerprints: changes.map((change) => change.fingerprint),
    })),
    ...(plan.effects.length > 0 && { effects: plan.effects }),
  };
}
