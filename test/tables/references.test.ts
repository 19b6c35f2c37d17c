import fc from 'fast-check';
import { expect, test } from 'vitest';
import { crashAfter, gistOf, isAbout, mostTelling, parseLog } from '../../src/controllers/waits/logs.ts';
import { markedFor, mayMean, referencesIn } from '../../src/controllers/waits/references.ts';
import { switchesOn, unwatchedBy } from '../../src/controllers/waits/settings.ts';
import { excerpt } from '../../src/text/redact.ts';
import { object } from '../support/snapshots.ts';
import { Kettles } from './situations.ts';

const TeaKettles = { ...Kettles, kind: 'TeaKettle' };

test.for([
  [{ teaKettleRef: 'one' }, true, true],
  [{ spareTeaKettleName: 'one' }, true, true],
  [{ teaKettles: ['two', 'one'] }, true, true],
  [{ stages: [{ teaKettleRefs: [{ name: 'one' }] }] }, true, true],
  [{ source: { kind: 'TeaKettle', name: 'one' } }, true, true],
  [{ kettle: 'shop/one' }, true, false],
  [{ teaKettleRef: { kind: 'Stove', name: 'one' } }, false, false],
  [{ source: { kind: 'TeaKettle', apiGroup: 'other.test', name: 'one' } }, false, false],
  [{ name: 'one', size: 'one', containers: [{ name: 'one' }] }, false, false],
])('whether the spec %j refers to TeaKettle one', ([spec, inProduct, outside]) => {
  const refers = (isSame) => referencesIn(spec).some((one) => one.name === 'one' && mayMean(one, TeaKettles, isSame));
  expect([refers(true), refers(false)]).toEqual([inProduct, outside]);
});

test('every reference in any spec is a name that a path can hold', () => {
  const isName = ({ name }) => /^[a-z\d][a-z\d./-]*$/.test(name) && !name.includes('..//');
  fc.assert(
    fc.property(fc.jsonValue(), (spec) => referencesIn({ secretRef: spec, spec }).every(isName)),
    { seed: 1 },
  );
});

test.for([
  ['tf.dependency.of.shop-db', [], 'shop-db'],
  ['acme.io/used-by-orders', [], 'orders'],
  ['acme.io/in-use-by.shop.orders', [], 'shop.orders'],
  ['acme.io/orders-7', ['waiting for orders-7 to go'], 'orders-7'],
  ['acme.io/pipeline-cleanup', ['cannot remove acme.io/pipeline-cleanup'], undefined],
  ['acme.io/dependency-protection', [], undefined],
  ['kueue.x-k8s.io/resource-in-use', [], undefined],
])('on whose behalf %s is there, given %j', ([finalizer, errors, expected]) => {
  expect(markedFor(finalizer, errors)).toBe(expected);
});

test.for([
  ['{"controllerKind":"Kettle","namespace":"shop","name":"main","error":"no"}', true],
  ['{"controllerKind":"Teapot","namespace":"shop","name":"main","error":"no"}', false],
  ['{"controllerKind":"Kettle","namespace":"bank","name":"main","error":"no"}', false],
  ['E0104 10:00:00.000000       1 sync.go:12] error syncing "shop/main": no', true],
  ['E0104 10:00:00.000000       1 sync.go:12] error syncing kettle "bank/main": no', false],
  ['cannot delete kettles/main', true],
  ['ERROR denied object.ref=Kettle.v1.acme.io/main.shop', true],
  ['level=info msg="starting the main loop"', false],
  ['kettle shop/main-2 is slow', false],
])('whether %s is about Kettle shop/main', ([line, expected]) => {
  expect(isAbout(line, object(Kettles, 'main', { namespace: 'shop' }))).toBe(expected);
});

test.for([
  [
    '{"level":"error","ts":1,"msg":"Reconciler error","object":{"data":"x"},"error":"a \\"b\\""}',
    'Reconciler error: a "b"',
  ],
  [
    'time="2027-01-04T10:00:00Z" level=error msg="Unable to delete" app=shop error="no project"',
    'Unable to delete: no project',
  ],
  ['2027-01-04T10:00:00Z\tERROR\tReconciler error\t{"name": "main", "error": "no"}', 'ERROR\tReconciler error: no'],
  ['E0104 10:00:00.000000       1 sync.go:12] "Sync failed" err="no" kettle="shop/main"', 'Sync failed: no'],
  ['E0104 10:00:00.000000       1 sync.go:12] error syncing shop/main: no', 'error syncing shop/main: no'],
  ['{"object":{"data":"x"}}', ''],
])('the gist of %s', ([line, expected]) => {
  expect(gistOf(line)).toBe(expected);
});

test.for([
  String.raw`{"error":"jdbc:db?user\u003dapp\u0026password\u003dhunter2"}`,
  String.raw`{"error":"\u003cpassword\u003ehunter2\u003c/password\u003e"}`,
  String.raw`{"error":"refused\rBearer hunter2hunter2"}`,
  String.raw`error="\x1b[31mpassword\x1b[0m=hunter2"`,
  'login failed \x1b[31mpassword\x1b[0m=hunter2',
])('the secret in %j is redacted', (line) => {
  const shown = excerpt(mostTelling(parseLog(line))[0].text);
  expect([shown.includes('[redacted]'), shown.includes('hunter2')]).toEqual([true, false]);
});

test('a retry is told once, and chatter only if there is nothing else', () => {
  const told = (...texts) => mostTelling(texts.map((text) => ({ at: 0, text }))).map(({ text }) => text);
  expect(told('failed: try 1', 'failed: try 2', 'will not act', 'reconciling')).toEqual([
    'failed: try 2',
    'will not act',
  ]);
  expect(told('starting', 'reconciling')).toEqual(['reconciling']);
});

test("a crash is the object's doing only if it follows a line about it", () => {
  const lines = ['about it', 'a', 'b', 'c', 'about it', 'panic: nil', 'goroutine 1'].map((text) => ({ at: 0, text }));
  expect([crashAfter(lines, [lines[4]]), crashAfter(lines, [lines[0]])]).toEqual([lines[5], undefined]);
});

test.for([
  [{ annotations: { 'acme.io/paused': 'true' } }, {}, 'acme.io/paused'],
  [{ annotations: { 'acme.io/paused': '' } }, {}, 'acme.io/paused'],
  [{ annotations: { 'acme.io/pause-reconciliation': 'True' } }, {}, 'acme.io/pause-reconciliation'],
  [{ annotations: { 'acme.io/managed': 'false' } }, {}, 'acme.io/managed'],
  [{}, { deletionProtection: true }, 'deletionProtection'],
  [
    { annotations: { 'acme.io/paused': 'false', 'acme.io/managed': 'true' } },
    { paused: false, managed: 'false' },
    undefined,
  ],
])('which of %j and %j holds the controller off', ([metadata, spec, expected]) => {
  expect(switchesOn(object(Kettles, 'main'), { metadata, spec })[0]?.key).toBe(expected);
});

test.for([
  ['bank,till', undefined, [false]],
  ['bank,shop', 1, []],
  ['sh*', undefined, []],
  ['sh*', 1, [true]],
])('a controller that watches %s, and shop deleted at %s', ([watches, deletedAt, expected]) => {
  expect(unwatchedBy({ watches }, { name: 'shop', deletedAt }).map(({ isMatched }) => isMatched)).toEqual(expected);
});

test('any log gives at most three lines, and no line is cut', () => {
  const log = fc.array(fc.oneof(fc.string({ unit: 'binary' }), fc.json()), { maxLength: 20 });
  fc.assert(
    fc.property(log, (lines) => mostTelling(parseLog(lines.join('\n'))).length <= 3),
    { seed: 1 },
  );
  expect(parseLog(`password=${'x'.repeat(9000)}\n2027-01-04T10:00:00.5Z short\r\n`)).toEqual([
    { at: Date.parse('2027-01-04T10:00:00.5Z'), text: 'short' },
  ]);
});
