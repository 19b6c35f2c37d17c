import { expect, test } from 'vitest';
import { decideFollowUp } from '../../src/engine/approval/follow-up.ts';
import { ticketFor } from '../../src/engine/approval/steps.ts';

const step = (fingerprint, fields = {}) => ({ needs: [], after: [], changes: [{ fingerprint }], ...fields });

const planOf = (steps, fields = {}) => ({
  cluster: { uid: 'cluster' },
  targets: [],
  steps: steps.map((one, index) => ({ ...one, number: index + 1 })),
  waits: [],
  effects: [],
  refusals: [],
  reach: { namespaces: ['shop'], outside: [] },
  ...fields,
});

const rules = { allow: ['delete', 'force'], autoApprove: [{ namespaces: ['shop'], allow: [] }], foreignPreviews: [] };
const approvers = ['prompt', '--yes', 'autoApprove', 'comment'];
const ticket = ticketFor('7f3a9c21', planOf([step('shown')]));
const first = { ticket, consent: ['force'], skip: [] };

const decide = (by, followUp, { outcome = 'blocked', earlier = [first], cancelled } = {}) =>
  decideFollowUp({ record: { cancelled }, attempt: { outcome }, followUp }, { by, earlier, rules, ticket });

const fresh = planOf([step('new')]);

test.for([
  ['a new step', fresh, approvers],
  ['no steps', planOf([], { waits: ['Kubernetes'] }), []],
  ['only a step that was tried', planOf([step('shown')]), ['prompt']],
  ['a new loss', planOf([step('shown')], { effects: ['volume'] }), ['prompt', 'autoApprove', 'comment']],
  ['a step that lacks consent', planOf([step('new', { needs: ['delete'] })]), ['comment']],
  [
    'a new step that overrides a controller',
    planOf([step('new', { needs: ['force'], overridesController: true })]),
    ['prompt', 'comment'],
  ],
  [
    'a step in another namespace',
    { ...fresh, reach: { namespaces: ['shop', 'bank'], outside: [] } },
    ['prompt', '--yes', 'comment'],
  ],
  ['a new step, after a timeout', fresh, ['comment'], { outcome: 'timed-out' }],
  ['a new step, after a cancellation', fresh, [], { cancelled: { by: 'bob' } }],
  ['a new step, after two runs', fresh, approvers, { earlier: [first, first] }],
  ['a new step, after three runs', fresh, ['prompt', '--yes', 'comment'], { earlier: [first, first, first] }],
])('who goes on to a follow-up plan with %s', ([, plan, expected, run]) => {
  expect(approvers.filter((by) => decide(by, plan, run).kind !== 'stop')).toEqual(expected);
});

test.for(['prompt', '--yes'])('with %s, a skipped step stays skipped under its new number', (by) => {
  const { terms } = decide(by, planOf([step('new'), step('shown')]), { earlier: [{ ...first, skip: [1] }] });
  expect(terms.skip).toEqual([2]);
});

test('autoApprove gives each follow-up plan the consent of the rule that covers it', () => {
  expect(decide('autoApprove', fresh).terms).toMatchObject({ consent: [], within: ['shop'] });
});
