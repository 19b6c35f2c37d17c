import { subjectOf } from '../model/action.ts';
import { groups, unique } from '../model/collections.ts';
import { digest } from '../model/digest.ts';
import { refKey } from '../model/objects.ts';
import type { Step } from '../model/plan.ts';
import { inOrder } from '../model/steps.ts';
import { flatten } from '../model/text.ts';
import { type Effects, effectsOf } from './effects.ts';
import { type Case, type Operation, stages } from './finding.ts';
import { placing } from './phrases.ts';
import { impliedTokens } from './tokens.ts';

/** An operation with its identity, and with every token it requires. */
export interface Identified extends Operation {
  fingerprint: string;
  effects: Effects[];
  requires: string[];
  provides: string[];
}

function fingerprintOf(clusterUid: string, { action, argument, byName }: Operation): string {
  const subject = subjectOf(action);
  return digest(action.kind, clusterUid, 'uid' in subject && !byName ? subject.uid : refKey(subject), argument);
}

/** Several targets can want one and the same operation. It then runs once, for any of them, at the highest risk. */
export function identify(facts: Case, operations: Operation[]): Identified[] {
  const all = operations.map((operation) => {
    const provides = operation.provides ?? [];
    const requires = [...(operation.requires ?? []), ...impliedTokens(operation)];
    const effects = effectsOf(facts, operation);
    return {
      ...operation,
      effects,
      // A routine step may only set off what the target's own deletion dooms.
      needs: effects.some(({ unasked }) => unasked.length) ? [...operation.needs, 'delete' as const] : operation.needs,
      fingerprint: fingerprintOf(facts.cluster.uid, operation),
      provides,
      requires: requires.filter((name) => !provides.includes(name)),
    };
  });
  const provided = new Set(all.flatMap(({ provides }) => provides));
  const hurdles = ({ requires }: Identified) => requires.filter((name) => provided.has(name)).length;
  return groups(all, ({ fingerprint }) => fingerprint).map((same) => ({
    ...same[0],
    needs: inOrder(same.flatMap(({ needs }) => needs)),
    ...(same.length > 1 && {
      targets: unique(same.flatMap(({ targets }) => targets)),
      effects: unique(same.flatMap(({ effects }) => effects)),
      provides: unique(same.flatMap(({ provides }) => provides)),
      requires: same.reduce((a, b) => (hurdles(b) < hurdles(a) ? b : a)).requires,
      optional: same.every(({ optional }) => optional),
    }),
  }));
}

/** Groups operations into steps, in the order they run. */
export function batches(operations: Identified[]): [Identified, ...Identified[]][] {
  return groups(operations, ({ label }) => label)
    .sort((a, b) => stages.indexOf(a[0].label.stage) - stages.indexOf(b[0].label.stage))
    .flatMap((same) => groups(same, ({ needs }) => needs.join()));
}

export function toSteps(ordered: [Identified, ...Identified[]][]): Step[] {
  const providers = new Map<string, Set<number>>();
  for (const [index, batch] of ordered.entries()) {
    for (const name of batch.flatMap(({ provides }) => provides))
      providers.set(name, (providers.get(name) ?? new Set()).add(index + 1));
  }
  const where = placing(ordered.flat().map(({ action }) => subjectOf(action)));
  return ordered.map((batch, index) => {
    const subjects = batch.map(({ action }) => subjectOf(action));
    const summary = batch[0].label.say(subjects);
    const after = unique(batch.flatMap(({ requires }) => requires)).flatMap((name) => [...(providers.get(name) ?? [])]);
    return {
      number: index + 1,
      summary:
        batch[0].member?.role === 'record' || flatten(summary).includes(`${subjects[0]?.namespace}/`)
          ? summary
          : [...summary, ...where(subjects)],
      needs: batch[0].needs,
      optional: batch.every(({ optional }) => optional),
      after: unique(after)
        .filter((number) => number !== index + 1)
        .sort((a, b) => a - b),
      overridesController: batch.some(({ overridesController }) => overridesController),
      changes: batch.map(({ fingerprint, action }) => {
        const { type, name, namespace } = subjectOf(action);
        return { fingerprint, object: { kind: type.kind, name, namespace } };
      }),
    };
  });
}
