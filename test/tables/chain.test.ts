import fc from 'fast-check';
import { expect, test } from 'vitest';
import { defaultRules } from '../../src/config/rules.ts';
import { names, phraseOf } from '../../src/controllers/waits/likely.ts';
import { remarksIn } from '../../src/controllers/waits/reports.ts';
import { waitsFor } from '../../src/engine/graph/graph.ts';
import { historyAfter, standings } from '../../src/engine/plan/finalizers/standing.ts';
import { toFacts } from '../../src/engine/plan/finding.ts';
import { Claims, Namespaces, Volumes } from '../../src/kube/builtins.ts';
import { LONG_AGO, NOW, object, planFor, snapshot, target } from '../support/snapshots.ts';
import { DRAIN, held, Kettles } from './situations.ts';

const TURN = defaultRules.stuckAfter;
const namespaces = new Set(['shop', 'bank']);
const isNamed = (status, other) =>
  remarksIn(status).some((remark) => names(phraseOf(remark, namespaces), object(Kettles, 'main-1'), other));
const data = object(Claims, 'data');
const farData = object(Claims, 'data', { namespace: 'bank' });

test.for([
  [{ message: 'waiting for PersistentVolumeClaim "data".' }, data, true],
  [{ message: 'persistentvolumeclaims/data is in use' }, data, true],
  [{ claimName: 'data' }, data, true],
  [{ message: 'cannot flush data' }, data, false],
  [{ message: 'claim data-2 is in use' }, data, false],
  [{ message: 'waiting for data-2' }, object(Claims, 'data-2'), true],
  [{ message: 'main-1 is being deleted' }, object(Claims, 'main-1'), false],
  [{ message: 'claim data is in use' }, farData, false],
  [{ message: 'claim bank/data is in use' }, farData, true],
  [{ message: 'claim bank/data is in use' }, data, false],
  [{ uses: [{ kind: 'PersistentVolumeClaim', namespace: 'bank', name: 'data' }] }, farData, true],
  [{ uses: [{ kind: 'PersistentVolumeClaim', namespace: 'bank', name: 'data' }] }, data, false],
  [{ message: 'volume disk is attached' }, object(Volumes, 'disk'), true],
  [{ message: 'no Service in namespace bank' }, object(Namespaces, 'bank'), false],
  [{ message: 'waiting for namespace bank' }, object(Namespaces, 'bank'), true],
])('whether the status %j names an object', ([status, other, expected]) => {
  expect(isNamed(status, other)).toBe(expected);
});

test('no status names an object whose name it does not hold', () => {
  const absent = fc.property(fc.jsonValue(), (status) => !isNamed(status, object(Claims, 'data-7f3a9c21')));
  fc.assert(absent, { seed: 1 });
});

const kettle = (name, fields = {}) => object(Kettles, name, { ...held, deletedAt: LONG_AGO, ...fields });
const waitsOf = (pairs) =>
  pairs.flatMap(([item, blockers]) => waitsFor(item, blockers, { as: 'blocker', finalizer: DRAIN }));
const factsOf = (situation) => toFacts(snapshot({ running: [DRAIN], ...situation }), defaultRules);
const standingOf = (facts, index) => standings(facts)(facts.doomed[index], DRAIN);

test('however objects wait for each other, one of them has a step', () => {
  const edges = fc.array(fc.uniqueArray(fc.nat(4)), { minLength: 5, maxLength: 5 });
  const hasStep = fc.property(edges, (all) => {
    const items = all.map((_, index) => kettle(`k${index}`));
    const edges = waitsOf(all.map((to, from) => [items[from], to.filter((n) => n !== from).map((n) => items[n])]));
    const targets = [target({ ...items[0], content: items.slice(1) })];
    return planFor({ targets, edges, running: [DRAIN] }).plan.steps.length > 0;
  });
  fc.assert(hasStep, { seed: 1 });
});

test('a controller gets its turn once its blocker has gone, and no longer', () => {
  const [parent, child] = [kettle('parent'), kettle('child')];
  const before = factsOf({ targets: [target({ ...parent, content: [child] })], edges: waitsOf([[parent, [child]]]) });
  expect(standingOf(before, 0)).toEqual({ kind: 'waiting' });
  const after = { targets: [target(parent)], history: historyAfter(before, NOW) };
  expect(standingOf(factsOf(after), 0)).toEqual({ kind: 'has time', until: NOW + TURN });
  expect(standingOf(factsOf({ ...after, now: NOW + TURN }), 0)).toEqual({ kind: 'overdue' });
});

test('an overdue controller loses its finalizer on what is yet to be marked, but only after its turn', () => {
  const situation = { targets: [target(kettle('parent', { content: [kettle('child', { deletedAt: undefined })] }))] };
  const history = historyAfter(factsOf(situation), NOW);
  const awaitsItself = (given) =>
    planFor({ running: [DRAIN], ...given })
      .batches.flat()
      .filter(({ action }) => action.subject.name === 'child')
      .map(({ conditions }) => conditions.some(({ kind, items }) => kind === 'gone' && items.length > 0));
  const marked = { targets: [target(kettle('child', { deletedAt: NOW }))] };
  expect(awaitsItself(situation)).toEqual([true]);
  expect(awaitsItself({ ...marked, history })).toEqual([true]);
  expect(awaitsItself({ ...marked, history, now: NOW + TURN })).toEqual([false]);
  expect(awaitsItself(marked)).toEqual([]);
});
