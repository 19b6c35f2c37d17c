import { expect, test } from 'vitest';
import { decide } from '../../src/engine/run/decide.ts';
import { NOW, object, planFor, target } from '../support/snapshots.ts';
import { resultsOf } from './simulate.ts';
import {
  approve,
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

const at = (seconds) => NOW + seconds * 1000;

// Each of these gives events, once it has the operations of the approved plan.
const inspected = (second) => () => ({ kind: 'inspected', at: at(second), unfinished: 1 });
const waited = (second) => () => ({ kind: 'waited', at: at(second), woken: false });
const saw = (second, states) => () => ({ kind: 'checked', at: at(second), states: new Map(Object.entries(states)) });
const did =
  (second, name, result = { outcome: 'changed' }) =>
  (nodes) => {
    const node = nodes.find((one) => nameOf([one]) === name);
    return { kind: 'performed', at: at(second), node, result, milliseconds: 1 };
  };
const failed = (second, name, cause) => did(second, name, { outcome: 'failed', error: [], cause });

/** What a run with a deadline of 600 seconds does next. `fresh` is what its latest inspection saw. */
function next({ approved, fresh = approved, consent = [], skip = [], history = [], second = undefined }) {
  const shown = planFor(approved);
  const events = [inspected(0), ...history].map((event) => event(shown.batches.flat()));
  const now = second === undefined ? events.at(-1).at : at(second);
  const decision = decide(planFor(fresh), approve(shown, consent, skip), resultsOf(events), now, at(600));
  if (decision.kind === 'perform') return nameOf(decision.nodes);
  return decision.kind === 'wait' ? `wait ${decision.milliseconds / 1000}s` : decision.kind;
}

function table(subject, common, rows) {
  test.for(rows)(`${subject}: %s`, ([, row, expected]) => {
    expect(next({ ...common, ...row })).toBe(expected);
  });
}

const kettle = { targets: [target(stuckKettle)] };
const removed = did(1, 'remove-finalizer one');
const allGone = { current: () => undefined };
const unreadable = [{ type: 'cups.example.com', reason: 'forbidden', affects: 'effects', message: 'no' }];

table('a stuck object', { approved: kettle }, [
  ['its step runs', {}, 'remove-finalizer one'],
  ['a skipped step does not', { skip: [1] }, 'blocked'],
  ['nor one whose risk has risen', { fresh: { ...kettle, running: [DRAIN] } }, 'blocked'],
  ['nor one on a namesake', { fresh: { targets: [target({ ...stuckKettle, uid: 'new' })] } }, 'blocked'],
  ['nor one behind a new webhook', { fresh: { ...kettle, webhook: 'dead' } }, 'blocked'],
  ['the run then waits', { history: [removed] }, 'wait 10s'],
  ['and looks again', { history: [removed, waited(11)] }, 'inspect'],
  ['and waits longer', { history: [removed, waited(11), inspected(11)] }, 'wait 15s'],
  ['but not past the deadline', { history: [removed], second: 597 }, 'wait 3s'],
  ['at which it looks once more', { history: [removed], second: 600 }, 'inspect'],
  ['and times out', { history: [removed, inspected(600)] }, 'timed-out'],
  ['a failed step is not repeated', { history: [failed(1, 'remove-finalizer one', 'other')] }, 'blocked'],
  ['it is done once seen to be gone', { fresh: { ...kettle, ...allGone } }, 'done'],
  ['but not if a read failed', { fresh: { targets: [target(stuckKettle, { unreadable })], ...allGone } }, 'blocked'],
]);

table('a live object behind a dead webhook', { approved: { targets: [target(settings)], webhook: 'dead' } }, [
  ['nothing runs without --delete', {}, 'blocked'],
  ['the exemption comes first', { consent: ['delete'] }, 'exempt gate'],
  ['and then the deletion', { consent: ['delete'], history: [did(1, 'exempt gate')] }, 'delete settings'],
  ['unless the exemption failed', { consent: ['delete'], history: [failed(1, 'exempt gate', 'other')] }, 'blocked'],
  ['or is skipped', { consent: ['delete'], skip: [1] }, 'blocked'],
]);

const exempted = [did(2, 'exempt gate')];
const stopped = (second, cause) => failed(second, 'remove-finalizer one', cause);
table('after an exemption', { approved: { ...kettle, webhook: 'dead' } }, [
  [
    'what admission had stopped is retried',
    { history: [stopped(1, 'admission'), ...exempted] },
    'remove-finalizer one',
  ],
  ['only once', { history: [stopped(1, 'admission'), ...exempted, stopped(3, 'admission'), inspected(4)] }, 'blocked'],
  ['another failure is not', { history: [stopped(1, 'server'), ...exempted, inspected(4)] }, 'blocked'],
]);

const replica = (name) =>
  runningPod(name, { owners: [{ kind: 'ReplicaSet', name: 'web', uid: 'web', controller: true }] });
const holding = (...content) => ({ targets: [liveNamespace(...content)] });
table('effects since the approval', { approved: holding(replica('a')), consent: ['delete'] }, [
  ['fewer', { fresh: holding() }, 'delete shop'],
  ['a harmless object', { fresh: holding(replica('a'), settings) }, 'delete shop'],
  ['a replaced pod', { fresh: holding(replica('b')) }, 'delete shop'],
  ['one more replica', { fresh: holding(replica('a'), replica('b')) }, 'blocked'],
  ['a new load balancer', { fresh: holding(replica('a'), loadBalancer) }, 'blocked'],
]);

const nudged = did(0, 'nudge shop');
const late = did(6, 'remove-finalizer one');
table('a nudge', { approved: { targets: [stuckNamespace(stuckKettle)] } }, [
  ['comes before the steps that are numbered first', {}, 'nudge shop'],
  ['which follow at once', { history: [nudged] }, 'remove-finalizer one'],
  ['is not repeated while the controller has yet to wake', { history: [nudged, removed] }, 'wait 10s'],
  ['is repeated after a later change', { history: [nudged, late] }, 'nudge shop'],
  ['once', { history: [nudged, late, did(7, 'nudge shop')] }, 'wait 10s'],
  ['is not made for a target that cannot finish', { skip: [1] }, 'blocked'],
]);

table('an empty namespace', { approved: { targets: [stuckNamespace()] }, history: [nudged, inspected(1)] }, [
  ['without --force, Kubernetes gets its time', { second: 16 }, 'wait 4s'],
  ['and no more', { second: 20 }, 'blocked'],
  ['with --force it is finalized', { consent: ['force'] }, 'finalize shop'],
]);

const deleted = did(1, 'delete one');
table(
  'a live object with a finalizer',
  { approved: { targets: [target(object(Kettles, 'one', held))] }, consent: ['delete', 'force'] },
  [
    ['its deletion is checked', { history: [deleted] }, 'check'],
    [
      'what is seen to have gone is not waited for',
      { history: [deleted, did(2, 'remove-finalizer one'), saw(3, { 'Kettle one': 'gone' })] },
      'inspect',
    ],
    ['the finalizer stays while it is live', { history: [deleted, saw(2, { 'Kettle one': 'live' })] }, 'wait 10s'],
    ['and goes once it is marked', { history: [deleted, saw(2, { 'Kettle one': 'marked' })] }, 'remove-finalizer one'],
  ],
);

const record = (name) => `sh.helm.release.v1.${name}.v1`;
const uninstalled = (name) => [
  did(1, 'delete web'),
  did(1, 'delete api'),
  did(2, `delete ${record(name)}`),
  saw(3, { [`ConfigMap ${name}`]: 'gone', [`Secret ${record(name)}`]: 'gone' }),
];
table('a Flux HelmRelease', { approved: { targets: [...fluxRelease('web'), ...fluxRelease('api')] } }, [
  ['waits for its release', { history: [did(1, 'delete web'), did(1, 'delete api'), saw(2, {})] }, 'wait 10s'],
  ['and not for a later one', { history: uninstalled('web') }, 'remove-finalizer web'],
  ['nor an earlier one', { history: uninstalled('api') }, 'remove-finalizer api'],
]);
