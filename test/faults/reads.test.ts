import fc from 'fast-check';
import pLimit from 'p-limit';
import { expect, test } from 'vitest';
import { readBackup } from '../../src/backup/secrets.ts';
import { Problem } from '../../src/text/text.ts';
import { engine, said } from '../support/engine.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { configMap, crd, kettle, namespace, ownedBy, uniqueName } from '../support/manifests.ts';
import { createAll, sharedPlane } from '../support/scenario.ts';
import { boundVolume, snapshotOf } from '../support/states.ts';

const plane = sharedPlane();
const sweep = process.env.UNSTICK_SWEEP === 'all';
const group = 'sweep.example.test';
const faults = [{ status: 403 }, { status: 500 }, { status: 503 }, 'reset'];

/**
 * Four stuck, cluster-scoped Kettles. `free` owns a claim on a Delete volume, a snapshot, and a ConfigMap with a
 * dependent of its own. Each of the others reaches something protected in another way.
 */
async function build() {
  const name = uniqueName();
  const guardedNamespace = `${name}-guarded`;
  const annotations = { 'unstick/protected': 'true' };
  await createAll(plane, namespace(name), namespace(guardedNamespace, { annotations }));
  const kettles = await createAll(
    plane,
    ['free', 'volume', 'snapshot', 'namespace'].map((role) => kettle(group, undefined, `${name}-${role}`)),
  );
  const [free, volume, snapshot, far] = kettles.map((owner) => ({ ownerReferences: ownedBy(owner) }));
  const other = `${name}-other`;
  await createAll(plane, namespace(other));
  const [disk, guardedDisk, snap, guardedSnap, [child, inGuarded]] = await Promise.all([
    boundVolume(plane, name, 'Delete'),
    boundVolume(plane, other, 'Delete'),
    snapshotOf(plane, name, 'Delete'),
    snapshotOf(plane, other, 'Delete'),
    createAll(plane, configMap(name, 'child', free), configMap(guardedNamespace, 'far', far)),
  ]);
  const [grandchild] = await createAll(plane, configMap(name, 'grandchild', { ownerReferences: ownedBy(child) }));
  const marks = [
    [disk.claim, free],
    [snap.snapshot, free],
    [guardedDisk.claim, volume],
    [guardedSnap.snapshot, snapshot],
    [guardedDisk.volume, { annotations }],
    [guardedSnap.content, { annotations }],
  ];
  await Promise.all(marks.map(([object, metadata]) => plane.admin.patch(object, { metadata })));
  await Promise.all(kettles.map((object) => plane.admin.delete(object)));
  const doomed = [kettles[0], disk.claim, snap.snapshot, child, grandchild];
  return {
    name,
    words: `kettles.${group} ${kettles.map(({ metadata }) => metadata.name).join(' ')}`,
    first: kettles[0],
    saved: [...doomed, disk.volume, snap.content],
    kept: [...kettles.slice(1), guardedDisk.claim, guardedSnap.snapshot, inGuarded],
  };
}

/** One name for the same read in every run. */
const readName = ({ name }, { path, query, headers }) =>
  [
    path.replaceAll(name, 'NS').replace(/(run|backup)-[0-9a-f]{8}/, '$1-ID'),
    query.has('watch') ? 'watch' : headers.accept.includes('PartialObject') ? 'metadata' : 'whole',
    query.get('labelSelector') ?? query.get('fieldSelector')?.replaceAll(name, 'NS') ?? '',
  ].join(' ');

/** Plans and runs while one read always fails, and says whether the run did everything or nothing. */
async function runWithout(state, read, fault, timeout = 12_000) {
  const decide = (call) => (call.method === 'GET' && readName(state, call) === read ? fault : undefined);
  const proxy = await startFaultProxy(plane, decide);
  // A cut connection is retried for as long as an API server takes to restart, so the time-out ends many of these.
  const result = await engine(plane, { kubeconfig: proxy.kubeconfig })
    .apply(state.words, [], { timeout })
    .catch((error) => (error instanceof Problem ? undefined : Promise.reject(error)))
    .finally(proxy.stop);
  const reads = proxy.seen.filter(({ method }) => method === 'GET').map((call) => readName(state, call));

  for (const object of state.kept) {
    const { metadata } = (await plane.admin.get(object)) ?? {};
    expect(metadata?.uid, `${object.kind} ${object.metadata.name}`).toBe(object.metadata.uid);
    expect(!!metadata.deletionTimestamp).toBe(object.kind === 'Kettle');
  }
  if (await plane.admin.get(state.first)) {
    expect(proxy.writes().filter(({ path }) => !path.includes('unstick-system'))).toEqual([]);
    expect(result?.attempt.targets[0]?.outcome).not.toBe('gone');
    return { reads, did: 'nothing' };
  }
  const uids = [];
  await plane.unstick.using(({ kube }) =>
    readBackup(kube, result.record.id, ({ object }) => uids.push(object.metadata.uid)),
  );
  expect(uids.sort()).toEqual(state.saved.map(({ metadata }) => metadata.uid).sort());
  expect(said(result.plan.cautions)).toContain(
    `${state.name}/data (1Mi, ${state.name}-disk). 1 snapshot is destroyed: ${state.name}/nightly`,
  );
  return { reads, did: 'everything' };
}

test(
  'promise 9: whichever read fails, a run has the same effects as without the fault, or changes nothing',
  async () => {
    await plane.admin.create(crd(group, 'Kettle', { scope: 'Cluster' }));
    const undisturbed = await runWithout(await build(), undefined, undefined, 120_000);
    expect(undisturbed.did).toBe('everything');
    const reads = [...new Set(undisturbed.reads)].sort();
    // Only the pruning of old records needs this read.
    const harmless = reads.find((read) => read.endsWith('metadata unstick/kind=record'));
    expect(harmless).toBeDefined();
    expect((await runWithout(await build(), harmless, faults[0], 120_000)).did).toBe('everything');
    const all = reads.flatMap((read) => faults.map((fault) => ({ read, fault })));
    const seed = Number(process.env.UNSTICK_SEED ?? 1);
    const [some] = fc.sample(fc.shuffledSubarray(all, { minLength: 12, maxLength: 12 }), { seed, numRuns: 1 });
    const vital = reads.filter((read) =>
      /persistentvolume|volumesnapshot|^\/api\/v1\/(namespaces|configmaps) /.test(read),
    );
    const chosen = sweep ? all : [...some, ...vital.map((read, index) => ({ read, fault: faults[index % 3] }))];

    // A state that a run left unchanged serves the next.
    const unchanged = [];
    const results = await pLimit(6).map(chosen, async ({ read, fault }) => {
      const state = unchanged.pop() ?? (await build());
      try {
        const { did } = await runWithout(state, read, fault);
        if (did === 'nothing') unchanged.push(state);
        return did;
      } catch (error) {
        return `${read} with ${fault.status ?? fault}: ${error.message}`;
      }
    });
    const tally = (did) => results.filter((one) => one === did).length;
    console.log(`${reads.length} reads, ${results.length} runs: ${tally('nothing')} changed nothing`);
    expect(results.filter((did) => did !== 'everything' && did !== 'nothing')).toEqual([]);
    expect(tally('nothing')).toBeGreaterThan(0);
  },
  sweep ? 3_600_000 : 400_000,
);
