import { describe, expect, test } from 'vitest';
import { defaultRules } from '../../src/config/rules.ts';
import { approvedSteps, hasWork } from '../../src/engine/approval/steps.ts';
import { ConfigMaps, Namespaces } from '../../src/kube/builtins.ts';
import { plan } from '../../src/targets/kinds.ts';
import { flatten } from '../../src/text/text.ts';
import { NOW, object, planFor, release, snapshot, target } from '../support/snapshots.ts';
import {
  DRAIN,
  fluxRelease,
  held,
  Kettles,
  liveNamespace,
  loadBalancer,
  nameOf,
  runningPod,
  settings,
  stuckKettle,
  stuckNamespace,
} from './situations.ts';

const RECORD = 'sh.helm.release.v1.web.v1';
const stepsOf = ({ batches }) =>
  batches.map((batch) => [nameOf(batch), ...batch[0].needs.map((flag) => `--${flag}`)].join(' '));

test.for([
  ['a live object', { targets: [target(settings)] }, ['delete settings --delete']],
  ['an object whose controller is gone', { targets: [target(stuckKettle)] }, ['remove-finalizer one']],
  [
    'an object whose controller runs',
    { targets: [target(stuckKettle)], running: [DRAIN] },
    ['remove-finalizer one --force'],
  ],
  [
    'an object whose controller still has time',
    { targets: [target({ ...stuckKettle, deletedAt: NOW })], running: [DRAIN] },
    [],
  ],
  [
    'an object behind a dead webhook',
    { targets: [target(stuckKettle)], webhook: 'dead' },
    ['exempt gate', 'remove-finalizer one'],
  ],
  [
    'an object behind a webhook that denies',
    { targets: [target(stuckKettle)], webhook: 'denies' },
    ['exempt gate --force', 'remove-finalizer one'],
  ],
  [
    'a stuck namespace',
    { targets: [stuckNamespace(object(Kettles, 'one', held))] },
    ['delete one', 'remove-finalizer one', 'nudge shop'],
  ],
  ['an empty stuck namespace', { targets: [stuckNamespace()] }, ['finalize shop --force', 'nudge shop']],
  ['a live namespace', { targets: [liveNamespace(settings)] }, ['delete shop --delete']],
  ['a system namespace', { targets: [target(object(Namespaces, 'kube-system'))] }, []],
  [
    'a release',
    { targets: [release('web', [settings, object(Kettles, 'one')])] },
    [`set-status ${RECORD} --delete`, 'delete one --delete', 'delete settings --delete', `delete ${RECORD} --delete`],
  ],
])('the steps for %s', ([, situation, steps]) => {
  expect(stepsOf(planFor(situation))).toEqual(steps);
});

test.for([
  [[], [], false],
  [['force'], [], false],
  [['delete'], [1, 2], true],
])('for a live object behind a dead webhook, the flags %j run the steps %j', ([consent, numbers, asks]) => {
  const { plan } = planFor({ targets: [target(settings)], webhook: 'dead' });
  expect(approvedSteps(plan.steps, consent).map(({ number }) => number)).toEqual(numbers);
  expect(hasWork(plan, { consent, skip: [] })).toBe(asks);
});

test.for(['shop', 'other'])('skipping an object of a release keeps its Namespace %s', (namespace) => {
  const objects = [object(Namespaces, namespace), object(ConfigMaps, 'settings', { namespace })];
  const { plan, batches } = planFor({ targets: [release('web', objects)] });
  const run = (skip) => approvedSteps(plan.steps, ['delete'], skip).map(({ number }) => nameOf(batches[number - 1]));
  expect(run([])).toContain(`delete ${namespace}`);
  expect(run([batches.map(nameOf).indexOf('delete settings') + 1])).toEqual([]);
});

test.for([
  ['a ConfigMap', settings, 0],
  ['a running pod', runningPod('web'), 1],
  ['a finished pod', runningPod('web', { body: { status: { phase: 'Succeeded' } } }), 0],
  ['a pod that is already stopping', runningPod('web', { deletedAt: NOW }), 0],
  ['a load balancer', loadBalancer, 1],
])('the losses of deleting a namespace with %s', ([, item, losses]) => {
  expect(planFor({ targets: [liveNamespace(item)] }).plan.effects).toHaveLength(losses);
});

describe('a read that failed', () => {
  function consequence(reason, affects) {
    const unreadable = [{ type: 'cups.example.com', reason, affects, message: 'no' }];
    const { plan } = planFor({ targets: [target(settings, { unreadable })] });
    if (plan.refusals.length && !plan.steps.length) return 'refused';
    if (plan.leftovers.some(({ followUp }) => followUp)) return 'followed up';
    return plan.notes.length ? 'noted' : 'ignored';
  }

  test.for([
    ['forbidden', 'refused', 'refused', 'followed up'],
    ['error', 'refused', 'refused', 'followed up'],
    ['storage', 'refused', 'refused', 'followed up'],
    ['too-large', 'refused', 'refused', 'refused'],
    ['unavailable', 'refused', 'noted', 'followed up'],
    ['conversion', 'refused', 'noted', 'followed up'],
  ])('as %s: of content is %s, of effects %s, of leftovers %s', ([reason, ...expected]) => {
    expect(['content', 'effects', 'report'].map((affects) => consequence(reason, affects))).toEqual(expected);
  });

  test.for(['forbidden', 'error', 'storage', 'too-large', 'unavailable', 'conversion', 'unserved'])(
    'as %s never lets a namespace pass for empty',
    (reason) => {
      const unreadable = [{ type: 'cups.example.com', reason, affects: 'content', message: 'no' }];
      const planned = planFor({ targets: [{ ...stuckNamespace(), fields: { unreadable } }] });
      expect(planned.batches.map(nameOf)).not.toContain('finalize shop');
      expect(planned.plan.targets[0].unverified).toEqual(['cups.example.com']);
    },
  );
});

function runWithout(targets, skipped) {
  const { plan, batches } = planFor({ targets });
  const skip = [batches.map(nameOf).indexOf(skipped) + 1];
  return approvedSteps(plan.steps, ['delete'], skip).map(({ number }) => nameOf(batches[number - 1]));
}

test("a release's Namespace stays for a skipped object, even if it is a target too", () => {
  const kept = object(ConfigMaps, 'settings', { namespace: 'other' });
  const other = object(Namespaces, 'other', { content: [kept] });
  expect(runWithout([release('web', [other, kept]), target(other)], 'delete settings')).not.toContain('delete other');
});

test("skipping one release's step leaves another release whole", () => {
  expect(runWithout([...fluxRelease('web'), ...fluxRelease('api')], 'delete web')).toEqual([
    'delete api',
    'delete sh.helm.release.v1.api.v1',
    'remove-finalizer api',
  ]);
});

test.for(['pruned', 'attached', 'displaced'])('a dependent also waits for an owner that is only %s', (role) => {
  const seen = snapshot({ targets: [target(stuckKettle)] });
  const [scope] = seen.scopes;
  const [parent] = scope.members;
  const shared = object(ConfigMaps, 'shared', { owners: [{ uid: stuckKettle.uid }, { uid: settings.uid }] });
  scope.members.push({ item: settings, role, scope }, { item: shared, role: 'dependent', parent, scope });
  const [deletion] = plan(seen, defaultRules).batches.find((batch) => nameOf(batch) === 'delete shared');
  expect(deletion.conditions.flatMap(({ items }) => items.map(({ name }) => name))).toEqual(['one', 'settings']);
});

test.for([
  ['is recent, and its controller gone', { targets: [target({ ...stuckKettle, deletedAt: NOW - 13_000 })] }, 1],
  ['is overdue', { targets: [target(stuckKettle)] }, 0],
  [
    'is recent, and its controller runs',
    { targets: [target({ ...stuckKettle, deletedAt: NOW })], running: [DRAIN] },
    0,
  ],
  ['was never asked for', { targets: [target(object(Kettles, 'one', held))] }, 0],
])('a plan says when --force is no longer needed, or not, for a deletion that %s', ([, situation, times]) => {
  const note = `The deletion is too recent to count as stuck. From 2026-03-04 11:04:47 UTC on, a new plan removes ${DRAIN} without --force.`;
  expect(planFor(situation).plan.notes.map(flatten)).toEqual(Array(times).fill(note));
});
