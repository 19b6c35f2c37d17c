import { expect, test } from 'vitest';
import { defaultRules } from '../../src/config/rules.ts';
import { remove } from '../../src/engine/actions/delete.ts';
import { gone, milestone } from '../../src/engine/plan/order/milestones.ts';
import { planWith } from '../../src/engine/plan/plan.ts';
import { ConfigMaps, ValidatingWebhooks } from '../../src/kube/builtins.ts';
import { plan } from '../../src/targets/kinds.ts';
import { t } from '../../src/text/text.ts';
import { object, snapshot, target } from '../support/snapshots.ts';
import { liveNamespace, nameOf, settings } from './situations.ts';

const item = (name) => object(ConfigMaps, name);
const optional = (name) => milestone.deleted(item(name));
const mandatory = (name) => milestone.released(item(name));

/** Deletes `name`, and provides both of its milestones. Operations of one `step` are merged. */
const deleting = (name, after = [], step = name) => ({
  action: remove(item(name)),
  label: { key: step, say: ([subject]) => t`delete ${subject.name}` },
  needs: [],
  targets: [0],
  provides: [optional(name), mandatory(name)],
  after,
});

function stepsOf(operations, other = {}) {
  const cause = () => [
    { targets: [0], operations },
    { targets: [1], ...other },
  ];
  const targets = [target(settings), target(item('other'))];
  return planWith([cause], snapshot({ targets }), defaultRules, []).batches.map(nameOf);
}

test.for([
  ['a milestone that is provided', [deleting('a', [mandatory('b')]), deleting('b')], ['delete b', 'delete a']],
  ['an optional milestone that nobody provides', [deleting('a', [optional('b')])], ['delete a']],
  ['a milestone of its own', [deleting('a', [mandatory('a')])], ['delete a']],
  ['a withheld milestone', [deleting('a', [mandatory('b')])], [], { withholds: [mandatory('b')] }],
  [
    'a milestone of a refused target',
    [deleting('a', [mandatory('b')])],
    [],
    { operations: [{ ...deleting('b'), targets: [1] }], refusal: t`No.` },
  ],
  [
    'steps that wait for each other, while their operations do not',
    [deleting('a', [], 'outer'), deleting('b', [mandatory('a')]), deleting('c', [mandatory('b')], 'outer')],
    ['delete b', 'delete a, c'],
  ],
  [
    'conditions that wait for each other',
    [deleting('a', [gone([item('b')])]), deleting('b', [gone([item('a')])])],
    ['delete a', 'delete b'],
  ],
])('a plan can have %s', ([, operations, steps, other]) => {
  expect(stepsOf(operations, other)).toEqual(steps);
});

test.for([
  ['a mandatory milestone that nobody provides', [deleting('a', [mandatory('b')])], /plan lacks: delete .?a.?\.$/],
  [
    'a cycle',
    [deleting('a', [optional('b')]), deleting('b', [mandatory('a')]), deleting('c')],
    /cycle: delete .?a.?(,| and) delete .?b.?\.$/,
  ],
  [
    'a cycle inside one step',
    [deleting('a', [optional('b')], 'both'), deleting('b', [optional('a')], 'both')],
    /cycle/,
  ],
  [
    "a cycle through one of a milestone's two providers",
    [deleting('a', [optional('b')]), deleting('b'), { ...deleting('c', [optional('a')]), provides: [optional('b')] }],
    /cycle/,
  ],
])('%s is an error', ([, operations, error]) => {
  expect(() => stepsOf(operations)).toThrow(error);
});

test('a webhook whose Service has gone since the plan still goes before its namespace', () => {
  const inspected = snapshot({ targets: [liveNamespace(settings)] });
  const [scope] = inspected.scopes;
  scope.members.push({ item: object(ValidatingWebhooks, 'gate'), role: 'caller', scope });
  expect(plan(inspected, defaultRules).batches.map(nameOf).slice(0, 2)).toEqual(['delete gate', 'delete shop']);
});
