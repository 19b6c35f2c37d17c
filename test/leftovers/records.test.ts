import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { withEvent } from '../../src/github/incident/body.ts';
import { boxesIn, boxOf, withTicks } from '../../src/github/incident/boxes.ts';
import { newState, notePlan, seenBefore } from '../../src/github/incident/events.ts';
import { noteCheck } from '../../src/github/leftovers/reconcile.ts';
import { storageOf } from '../../src/kube/storage.ts';
import { hasOutsideToDo, sightingsIn } from '../../src/leftovers/sighting.ts';
import { diskOf } from '../../src/leftovers/types.ts';
import { abridged, recordIn } from '../../src/records/records.ts';
import { markdown } from '../../src/render/markdown.ts';
import { parseComment } from '../../src/syntax/comment.ts';
import { leftoverKinds } from '../../src/syntax/leftovers.ts';
import { request, t } from '../../src/text/text.ts';

const cluster = { name: 'staging', uid: 'u' };
const recordOf = (leftovers) => ({ targets: [], attempts: [{ startedAt: '2026-03-01', targets: [], leftovers }] });
const toDo = (key, text = t`Something`, followUp = true) => ({ key, text, commands: [], followUp });
const volume = (name, handle) =>
  toDo(
    `persistentvolumes//${name}`,
    t`${'PersistentVolume'} ${name} is retained with its data (handle ${handle}). To remove it: ${request(['persistentvolumes', name])}`,
  );

test.each([
  [volume('data', 'vol (1)'), { kind: 'volume', identifier: 'data', handle: 'vol (1)' }],
  [toDo('clusterrolebindings.rbac.authorization.k8s.io//ci bot'), { kind: 'binding', identifier: 'ci bot' }],
  [toDo('apiservices.apiregistration.k8s.io//v1.a.test'), { kind: 'apiservice', identifier: 'v1.a.test' }],
  [toDo('release shop/web'), { kind: 'release', identifier: 'shop/web' }],
  [toDo('kubelet node-1'), { kind: 'node', identifier: 'node-1' }],
  [toDo('cleanup a.test/x blades.a.test/shop/cpu'), { kind: 'cleanup', identifier: 'blades.a.test/shop/cpu' }],
  [
    toDo('cleanup a.test/x dbs.a.test/shop/db', t`${'Db'} ${'shop/db'} (arn ${'arn:1'}): It stays (maybe): yes`, false),
    { kind: 'cleanup', identifier: 'arn arn:1' },
  ],
  [diskOf('data', { handle: 'vol-1', size: '1Gi' }), { kind: 'disk', identifier: 'vol-1', size: '1Gi' }],
  [diskOf('data', {}), { kind: 'disk', identifier: 'data' }],
  [toDo('unreadable secrets'), { kind: 'other' }],
  [toDo('hooks shop/web', t`These hooks never run`, false), undefined],
])('the leftover %# of a record is known by its kind and identifier', (leftover, expected) => {
  expect(sightingsIn(recordOf([leftover]))).toMatchObject(expected ? [expected] : []);
});

test.each([
  [{ csi: { volumeHandle: 'vol-1' } }, 'vol-1'],
  [{ gcePersistentDisk: { pdName: 'pd-1' } }, 'pd-1'],
  [{ nfs: { server: 'files', path: '/shop' } }, 'files:/shop'],
  [{ fc: { targetWWNs: ['5001', '5002'], lun: 0 } }, '5001,5002:0'],
  [{ cephfs: { monitors: ['mon'], path: '/shop' } }, 'mon:/shop'],
  [{ glusterfs: { endpoints: 'bricks', path: 'shop' } }, 'bricks:shop'],
  [{ quobyte: { registry: 'registry:7861', volume: 'shop' } }, 'registry:7861:shop'],
  [{ flexVolume: { driver: 'own', options: { volumeID: 'vol-1', pool: 'fast' } } }, 'own:pool=fast:volumeID=vol-1'],
  [{ flexVolume: { driver: 'own', options: { share: 'shop', username: 'app', key: 'hunter2' } } }, 'own:share=shop'],
  [{ flexVolume: { driver: 'own', options: { source: 'smb://app:hunter2@a' } } }, 'own:source=smb://[redacted]@a'],
  [{ flexVolume: { driver: 'own', options: { size: '1Gi' } } }, undefined],
  [{ flexVolume: { driver: 'own' } }, undefined],
])('the handle of %j', (spec, handle) => {
  expect(storageOf({ spec }).handle).toBe(handle);
});

test('a snapshot that was recorded without details, and ticked as `other`, has its handle and stays ticked', () => {
  const key = 'volumesnapshotcontents.snapshot.storage.k8s.io//nightly';
  const record = recordOf([{ ...volume('nightly', 'snap-1'), key }]);
  expect(sightingsIn(record)).toMatchObject([{ kind: 'snapshot', identifier: 'nightly', handle: 'snap-1' }]);
  expect([record, { ...record, ticked: [{ key, kind: 'other' }] }].map(hasOutsideToDo)).toEqual([true, false]);
});

test('a record keeps a thousand volumes, and counts those that it has no room for', () => {
  const alike = { shared: t`${'x'.repeat(5000)}` };
  const volumes = (length) => Array.from({ length }, (_, at) => ({ ...volume(`pvc-${at}`, `vol-${at}`), alike }));
  expect(sightingsIn(abridged(recordOf(volumes(1000))))).toHaveLength(1000);
  const full = abridged(recordOf(volumes(9000)));
  const [first, ...kept] = full.attempts[0].leftovers;
  expect(JSON.stringify(full).length).toBeLessThan(700_000);
  expect(first.key).toBe(`unrecorded ${9000 - kept.length}`);
  expect(abridged(full)).toEqual(full);
});

test('a box is found and ticked whatever its names hold, and no other line changes', () => {
  const name = fc.string({
    unit: fc.constantFrom('a', ' ', '`', '\n', '|', '*', '$1', '[ ]', '<!--', 'é'),
    maxLength: 8,
  });
  const printing = { request: (words) => `/unstick ${words.join(' ')} --cluster staging` };
  fc.assert(
    fc.property(name, name, fc.constantFrom('\n', '\r\n'), (pv, handle, ending) => {
      const leftovers = [volume(`a${pv}`, handle), volume(`b${pv}`, handle), diskOf(`a${pv}`, { handle })];
      const event = { key: 'run', entry: () => [], leftovers, change: () => ({}) };
      const body = withEvent('- [ ] Mine', newState(cluster), event, printing).body.replaceAll('\n', ending);
      const before = boxesIn(body).empty;
      const after = withTicks(body, boxOf(leftovers[0]));
      expect(boxesIn(after).empty).toEqual(before.toSpliced(1, 1));
      expect(after.replace('- [x]', '- [ ]')).toBe(body);
    }),
    { seed: 3, numRuns: 200 },
  );
});

test('only a deletion that really stuck is an earlier incident of its cause', () => {
  const held = { kind: 'finalizer', key: 'finalizer a.test/x', targets: [0] };
  const live = { kind: 'live', key: 'live', targets: [0] };
  const planOf = (state, ...causes) => ({
    cluster,
    causes,
    targets: [{ state, target: { kind: 'object', type: 'namespaces', name: state } }],
  });
  function after(...plans) {
    const state = newState(cluster);
    for (const plan of plans) Object.assign(state, notePlan(plan, { thread: 1 }).change(state));
    return state;
  }
  const states = [
    after(planOf('live', live, held)),
    after(planOf('live', live, held), planOf('deleting', held)),
    after(planOf('deleting', held)),
    // As the first release noted them.
    { ...newState(cluster), causes: [live, held] },
    { ...newState(cluster), causes: [held] },
  ];
  const earlier = states.map((state, at) => ({ number: at + 1, state }));
  expect(markdown(seenBefore(planOf('stranded', held), earlier))).toBe(
    'Fourth time for `finalizer a.test/x`: #2, #3, #5.',
  );
});

test.each([
  ['leftovers Volumes', ['volume']],
  ['Leftovers pv, binding --cluster staging', ['volume', 'binding']],
  ['leftovers disk', /cannot clear a leftover of the kind disk/],
  ['leftovers constructor', /not a kind of leftover/],
  ['leftovers volume -n shop', /no other selection/],
  ['plan leftovers --all', /no other selection/],
  ['plan leftovers', /Choose from/],
  ['leftovers object', /a command of its own/],
  ['leftovers --tick vol-1', /not a leftover's id/],
])('/unstick %s', (words, expected) => {
  const kinds = () => parseComment(`/unstick ${words}`).targets;
  if (expected instanceof RegExp) expect(kinds).toThrow(expected);
  else expect(kinds()).toEqual([{ kind: 'leftovers', names: expected }]);
});

test('every kind of leftover is documented', () => {
  const page = readFileSync('docs/leftovers.md', 'utf8');
  expect(leftoverKinds.filter((kind) => !page.includes(`| \`${kind}\``))).toEqual([]);
});

test('the box for to-dos that found no room is ticked only when they have all gone', () => {
  const leftovers = Array.from({ length: 52 }, (_, at) =>
    toDo(`clusterrolebindings.rbac.authorization.k8s.io//${at}`, t`Binding ${`${at}`}`),
  );
  const event = { key: 'run', entry: () => [], leftovers, change: () => ({ stage: 'resolved' }) };
  const incident = withEvent('', newState(cluster), event, {});
  function emptyAfter(lastStanding, isComplete = true) {
    const tracked = sightingsIn(recordOf(leftovers)).map((origin, at) => ({
      ...{ id: `${at}`, kind: origin.kind, origin, sightings: [origin] },
      check: { standing: at === 51 ? lastStanding : 'gone' },
    }));
    const check = noteCheck(incident, tracked, '2026-03-01', isComplete);
    return boxesIn(withEvent(incident.body, incident.state, check, {}).body).empty;
  }
  expect(emptyAfter('unknown')).toEqual([expect.stringContaining('2 more follow-ups')]);
  expect(emptyAfter('gone', false)).toEqual([expect.stringContaining('2 more follow-ups')]);
  expect(emptyAfter('gone')).toEqual([]);
});

test("the first release's sample record has its to-dos listed", () => {
  const [stored] = JSON.parse(readFileSync('test/engine/format-v1.json', 'utf8'));
  expect(sightingsIn(recordIn(stored)).map(({ kind, identifier }) => `${kind} ${identifier}`)).toEqual([
    'apiservice v1beta1.gauges.example.test',
    'webhook gate',
  ]);
});

const opaque = `ocid1.volume.oc1.iad.${'abuwcljr7x3k5q2m'.repeat(4)}`;
const onNode = { required: { nodeSelectorTerms: [{ matchExpressions: [{ values: ['node-1'] }] }] } };

test.for([
  [{ csi: { volumeHandle: opaque }, nodeAffinity: onNode }, opaque],
  [{ nfs: { server: 'secrets-store', path: '/export' } }, 'secrets-store:/export'],
  [{ local: { path: '/mnt/ssd1' }, nodeAffinity: onNode }, 'node-1:/mnt/ssd1'],
  [{ csi: { volumeHandle: 'dav://app:hunter2@files/a' } }, 'dav://[redacted]@files/a'],
])('a handle is enough to find its disk, and holds no password: %#', ([spec, handle]) => {
  expect(storageOf({ metadata: { name: 'disk' }, spec }).handle).toBe(handle);
});
