import fc from 'fast-check';
import { expect, test } from 'vitest';
import { approvedSteps } from '../../src/engine/approval/steps.ts';
import { advise } from '../../src/render/choices.ts';
import { linesOnPhone, PHONE } from '../../src/render/opening.ts';
import { plainText } from '../../src/render/plain-text.ts';
import { planView } from '../../src/render/plan.ts';
import { consentFlags } from '../../src/syntax/table.ts';
import { object, planFor } from '../support/snapshots.ts';
import { DRAIN, Kettles, stuck, stuckKettle, stuckNamespace } from './situations.ts';

const base = planFor({ targets: [stuckNamespace(stuckKettle)] }).plan;
const offer = (allow = consentFlags) => ({ command: '/unstick approve 7f3a9c21', allow });

/** All that comes before the recommended command, and that. */
function firstScreen(plan, allow) {
  const view = planView(plan, { id: '7f3a9c21', next: offer(allow) });
  return view.slice(0, view.findIndex(({ kind }) => kind === 'code') + 1);
}

const name = fc.stringMatching(/^[a-z]{3,30}$/);
const named = (kind) => fc.record({ kind: fc.constant(kind), namespace: name, name });
const few = (one) => fc.array(one, { maxLength: 5 });
const phrase = fc.lorem({ maxCount: 25 }).map((text) => [text]);
const volume = fc.record({ kind: fc.constant('PersistentVolume'), name, claim: named('PersistentVolumeClaim') });
const impact = fc.record({
  complete: fc.boolean(),
  objects: few(named('ConfigMap')),
  data: few(volume),
  kept: few(volume.map((one) => ({ ...one, until: base.at }))),
  pods: few(named('Pod')),
  loadBalancers: few(named('Service')),
  breaks: few(fc.record({ object: named('Kettle'), loses: fc.constantFrom('data', 'controller'), sure: fc.boolean() })),
  elsewhere: few(fc.record({ kind: fc.constantFrom('deletes', 'unknown'), what: phrase })),
});
const step = fc.record({
  needs: fc.subarray([...consentFlags]),
  optional: fc.boolean(),
  overridesController: fc.boolean(),
  skips: few(fc.record({ leak: phrase, of: fc.constant({ type: Kettles, name: 'one' }) }, { requiredKeys: ['of'] })),
  risk: fc.option(phrase, { nil: undefined }),
});
const plans = fc
  .record({
    impact,
    steps: fc.array(step, { minLength: 1, maxLength: 5 }),
    isBlocked: fc.boolean(),
    caveats: few(phrase),
  })
  .map((fields) => ({
    ...base,
    ...fields,
    steps: fields.steps.map((one, at) => ({ ...one, number: at + 1, summary: ['x'], after: [], changes: [] })),
  }));

test('the first screen fits a phone, whatever is lost, and leads with the data', () => {
  fc.assert(
    fc.property(plans, (plan) => {
      const screen = firstScreen(plan);
      expect(linesOnPhone(screen)).toBeLessThanOrEqual(PHONE.lines);
      if (plan.impact.data.length) expect(plainText(screen)).toMatch(/\n\nDestroys (the data of|\d volume)/);
    }),
    { seed: 31 },
  );
});

test('a command is said to finish the job only if it runs every step that has to run', () => {
  fc.assert(
    fc.property(plans, fc.subarray([...consentFlags]), (plan, allow) => {
      const { command, outlook } = advise(plan, offer(allow));
      if (!command) return void expect(approvedSteps(plan.steps, allow)).toEqual([]);
      const flags = consentFlags.filter((flag) => command.includes(`--${flag}`));
      const runs = approvedSteps(plan.steps, flags);
      const finishes = !plan.isBlocked && plan.steps.every((one) => one.optional || runs.includes(one));
      expect(flags.filter((flag) => !allow.includes(flag))).toEqual([]);
      expect(outlook.join('')).toMatch(finishes ? /should finish/ : /(cannot|will not|does not) finish/);
    }),
    { seed: 31 },
  );
});

test('force is not recommended over a running controller while a routine step is left', () => {
  const other = object(Kettles, 'two', { ...stuck, finalizers: ['example.com/descale'] });
  const { plan } = planFor({ targets: [stuckNamespace(stuckKettle, other)], running: [DRAIN] });
  expect(plainText(firstScreen(plan))).toMatch(/will not finish the job.*--force:\n {2}\/unstick approve 7f3a9c21\n$/);
});

test('the other namespaces that lose something are named', () => {
  const objects = ['shop', 'billing'].map((namespace) => ({ kind: 'ConfigMap', name: 'settings', namespace }));
  const plan = { ...base, impact: { ...base.impact, objects } };
  expect(plainText(firstScreen(plan))).toContain('Also affects namespace billing.');
});

test('a cleanup that a step skips is a caution, with what that leaks', () => {
  const Services = { group: '', version: 'v1', resource: 'services', kind: 'Service', namespaced: true };
  const finalizers = ['service.kubernetes.io/load-balancer-cleanup'];
  const front = object(Services, 'front', { ...stuck, finalizers, body: { spec: { type: 'LoadBalancer' } } });
  const { plan } = planFor({ targets: [stuckNamespace(front)] });
  expect(plainText(firstScreen(plan))).toMatch(/May leak .*load balancer/);
  expect(plan.cautions.flat().join('')).toMatch(/may leak .*load balancer/);
});

test('a forced step that skips no cleanup is named, by its risk if it has one', () => {
  const step = { ...base.steps[0], needs: ['force'], skips: [], summary: ['delete Namespace shop'] };
  const screenOf = (fields) => plainText(firstScreen({ ...base, steps: [{ ...step, ...fields }] }));
  expect(screenOf({})).toContain('Needs --force to delete Namespace shop.');
  expect(screenOf({ risk: ['It may go on running.'] })).toMatch(/\n\nIt may go on running\. Deletes[^-]*\n\n/);
});
