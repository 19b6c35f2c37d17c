import { expect, test } from 'vitest';
import { engine, kindsOf, said, stepsOf } from '../support/engine.ts';
import { configMap, manifest, namespace, ownedBy, pod, uniqueName } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { createAll, expectGone, expectUntouched, sharedPlane } from '../support/scenario.ts';
import { boundVolume, terminate } from '../support/states.ts';

// The node controller would find that no kubelet reports, and call every node unreachable.
const plane = sharedPlane({ controllerFlags: ['--controllers=*,-nodelifecycle'] });

async function withNode(ready) {
  const name = uniqueName();
  const [, node] = await createAll(plane, namespace(name), manifest('v1', 'Node', { name }));
  await plane.admin.patch(node, { status: { conditions: [{ type: 'Ready', status: ready }] } }, '/status');
  return { name, node };
}

async function mountedClaim(phase) {
  const { name } = await withNode('True');
  const { volume, claim } = await boundVolume(plane, name);
  const [user] = await createAll(
    plane,
    pod(name, 'backup', { nodeName: name, volumes: [{ name: 'd', persistentVolumeClaim: { claimName: 'data' } }] }),
  );
  const mounter = await plane.admin.patch(user, { status: { phase } }, '/status');
  await plane.admin.delete(claim);
  return { name, volume, claim, mounter };
}

test.concurrent('a finished pod that holds a claim is deleted, and no finalizer is stripped', async () => {
  const { name, volume } = await mountedClaim('Succeeded');
  const { plan, attempt } = await plane.unstick.apply(`pvc data -n ${name}`);
  expect(stepsOf(plan)).toEqual(['delete the finished Pod backup']);
  expect(attempt.outcome).toBe('done');
  expect(said(attempt.leftovers)).toContain(`is retained with its data (handle vol-${name})`);
  expect(await plane.etcdKeys()).not.toContain(`/registry/persistentvolumeclaims/${name}/data`);
  await until(async () => (await plane.admin.get(volume)).status.phase === 'Released');
});

test.concurrent('a running pod that mounts a claim is named and left alone', async () => {
  const { name, mounter } = await mountedClaim('Running');
  const { plan, attempt } = await plane.unstick.apply(`pvc data -n ${name}`, ['delete', 'force']);
  expect(said(plan.causes)).toContain('is mounted by the running Pod backup');
  expect(attempt.outcome).toBe('blocked');
  await expectUntouched(plane, mounter);
});

test.concurrent('a volume whose claim is alive is refused at every risk level', async () => {
  const name = uniqueName();
  await createAll(plane, namespace(name));
  const { volume, claim } = await boundVolume(plane, name);
  await plane.admin.patch(volume, { metadata: { finalizers: ['kubernetes.io/pv-protection', 'example.test/hold'] } });
  await plane.admin.delete(volume);
  const { plan, attempt } = await plane.unstick.apply(`pv ${name}-disk`, ['delete', 'force', 'etcd']);
  expect(plan.steps).toEqual([]);
  expect(said(plan.refusals)).toContain(`persistentvolumeclaims data -n ${name}`);
  expect(attempt.outcome).toBe('blocked');
  expect((await plane.admin.get(claim)).status.phase).toBe('Bound');
});

test.concurrent("a volume's attachment goes before the attacher's finalizer on the volume", async () => {
  const { name } = await withNode('Unknown');
  const { volume, claim } = await boundVolume(plane, name);
  const finalizers = ['external-attacher/disks-example-test'];
  const spec = { attacher: 'disks.example.test', nodeName: name, source: { persistentVolumeName: `${name}-disk` } };
  const [attachment] = await createAll(
    plane,
    manifest('storage.k8s.io/v1', 'VolumeAttachment', { name, finalizers }, { spec }),
  );
  await plane.admin.patch(volume, { metadata: { finalizers: ['kubernetes.io/pv-protection', ...finalizers] } });
  await plane.admin.delete(claim);
  await until(async () => !(await plane.admin.get(claim)));
  await plane.admin.delete(volume);
  const refused = await plane.unstick.apply(`pv ${name}-disk`);
  expect(said(refused.plan.causes)).toContain(`is still attached to node ${name}`);
  expect(stepsOf(refused.plan)[0]).toBe(`[force] delete VolumeAttachment ${name}, detaching the volume`);
  expect(refused.attempt.outcome).toBe('blocked');
  expect((await plane.admin.get(volume)).metadata.finalizers).toContain(finalizers[0]);
  await plane.admin.delete(attachment);
  const { attempt, followUp } = await plane.unstick.apply(`pv ${name}-disk`, ['force']);
  expect(attempt.outcome, said(followUp?.causes)).toBe('done');
  expect([await plane.admin.get(volume), await plane.admin.get(attachment)]).toEqual([undefined, undefined]);
});

test.concurrent('a foreground chain is followed to the finalizer at its end', async () => {
  const name = uniqueName();
  const [, top] = await createAll(plane, namespace(name), configMap(name, 'top'));
  const [middle] = await createAll(plane, configMap(name, 'middle', { ownerReferences: ownedBy(top) }));
  const [leaf] = await createAll(
    plane,
    configMap(name, 'leaf', { ownerReferences: ownedBy(middle), finalizers: ['example.test/hold'] }),
  );
  await plane.admin.delete(top, { propagationPolicy: 'Foreground' });
  await until(async () => (await plane.admin.get(leaf)).metadata.deletionTimestamp);
  const { plan, attempt } = await plane.unstick.apply(`cm top -n ${name}`);
  expect(stepsOf(plan)).toEqual(['remove example.test/hold from ConfigMap leaf']);
  expect(attempt.outcome).toBe('done');
  for (const object of [top, middle, leaf]) expect(await plane.admin.get(object)).toBeUndefined();
});

test.concurrent('an ownership cycle is broken at one edge', async () => {
  const name = uniqueName();
  const finalizers = ['foregroundDeletion', 'example.test/pin'];
  const [, left, right, bystander] = await createAll(
    plane,
    namespace(name),
    configMap(name, 'left'),
    configMap(name, 'right'),
    configMap(name, 'bystander'),
  );
  const pins = await createAll(
    plane,
    [left, right].map((owner) =>
      configMap(name, `pin-${owner.metadata.name}`, {
        ownerReferences: ownedBy(owner),
        finalizers: finalizers.slice(1),
      }),
    ),
  );
  for (const object of [left, right]) await plane.admin.delete(object, { propagationPolicy: 'Foreground' });
  for (const pin of pins) await until(async () => (await plane.admin.get(pin)).metadata.deletionTimestamp);
  await plane.admin.patch(left, { metadata: { ownerReferences: ownedBy(right) } });
  await plane.admin.patch(right, { metadata: { ownerReferences: ownedBy(left) } });
  for (const pin of pins) await plane.admin.patch(pin, { metadata: { finalizers: null } });
  const { plan, attempt } = await plane.unstick.apply(`cm left -n ${name}`);
  expect(stepsOf(plan)).toEqual([expect.stringMatching(/^stop ConfigMap (left|right) from blocking/)]);
  expect(attempt.outcome).toBe('done');
  expect([await plane.admin.get(left), await plane.admin.get(right)]).toEqual([undefined, undefined]);
  await expectUntouched(plane, bystander);
});

test.concurrent('a pod on an unreachable node is force-deleted only with --force', async () => {
  const { name, node } = await withNode('Unknown');
  const [, doomed, neighbour] = await createAll(
    plane,
    namespace(`${name}-prod`),
    pod(name, 'db-0', { nodeName: name }),
    pod(`${name}-prod`, 'db-0', { nodeName: name }),
  );
  await terminate(plane, name, doomed);
  const refused = await plane.unstick.apply(`ns ${name}`);
  expect(stepsOf(refused.plan)).toContain('[force] force-delete Pod db-0');
  expect(said(refused.plan.cautions)).toContain(`Confirm that the machine ${name} is off`);
  expect(await plane.admin.get(doomed)).toBeDefined();
  await expectGone(plane, name, await plane.unstick.apply(`ns ${name}`, ['force']));
  await expectUntouched(plane, neighbour);
  expect(await plane.admin.get(node)).toBeDefined();
});

test.concurrent('a long grace period is slow, not stuck, and the plan says when it ends', async () => {
  const { name } = await withNode('True');
  const [slow] = await createAll(plane, pod(name, 'slow', { nodeName: name, terminationGracePeriodSeconds: 3600 }));
  const { metadata } = await plane.admin.delete(slow);
  const patient = await engine(plane, { stuckAfter: 300_000 }).apply(`pod slow -n ${name}`, ['force'], {
    timeout: 4000,
  });
  expect(kindsOf(patient.plan)).toEqual(['grace-period']);
  expect(said(patient.plan.causes)).toContain(metadata.deletionTimestamp.replace('T', ' ').replace('Z', ' UTC'));
  expect([patient.plan.steps, patient.attempt.outcome]).toEqual([[], 'timed-out']);
  expect((await plane.unstick.apply(`pod slow -n ${name}`, ['force'])).attempt.outcome).toBe('done');
});
