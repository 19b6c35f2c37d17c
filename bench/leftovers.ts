import assert from 'node:assert/strict';
import { putStored } from '../src/records/records.ts';
import { engine } from '../test/support/engine.ts';
import { manifest, namespace, uniqueName } from '../test/support/manifests.ts';
import { boundVolume } from '../test/support/states.ts';
import { many } from './cluster.ts';
import { alone, contest, within } from './measure.ts';

/** One real teardown that leaves a volume. Its record and its volume are the pattern for the others. */
async function oneTeardown(plane) {
  const name = uniqueName('left');
  await plane.admin.create(namespace(name));
  await boundVolume(plane, name);
  const { record } = await engine(plane).apply(`ns ${name}`, ['delete']);
  const volume = await plane.admin.get(manifest('v1', 'PersistentVolume', { name: `${name}-disk` }));
  return { name, record, volume };
}

/** Adds copies of a teardown's outcome: a released volume, and the record that tells of it. */
function repeat(plane, { name, record, volume }, count) {
  return engine(plane).using(({ kube }) =>
    many(count, async () => {
      const copy = uniqueName('left');
      const renamed = (value) => JSON.stringify(value).replaceAll(name, copy);
      const created = await plane.admin.create(
        manifest('v1', 'PersistentVolume', { name: `${copy}-disk` }, { spec: JSON.parse(renamed(volume.spec)) }),
      );
      const own = JSON.parse(renamed(record).replaceAll(volume.metadata.uid, created.metadata.uid));
      await putStored(kube, undefined, { ...own, id: created.metadata.uid.slice(0, 8) });
    }),
  );
}

const byHand =
  'kubectl get configmaps -n unstick-system -l unstick/kind=record -o json && kubectl get persistentvolumes -o json';

export async function leftovers({ plane }, route) {
  const teardown = await oneTeardown(plane);
  async function listing(count) {
    const { stdout } = await route.shell('unstick leftovers');
    assert.match(stdout, new RegExp(`${count} unused volumes`));
    const times = await contest(
      5,
      () => route.time('unstick leftovers'),
      () => route.time(byHand),
    );
    return within(`List the volumes of ${count} teardowns`, ...times, 'two `kubectl get`');
  }
  await repeat(plane, teardown, 29);
  const small = await listing('30');
  await repeat(plane, teardown, 970);
  const large = await listing('1,000');
  const clearing = await route.time('unstick apply leftovers volume --delete --force --yes');
  await plane.kubectl([
    'delete',
    '--raw',
    '/api/v1/namespaces/unstick-system/configmaps?labelSelector=unstick/kind=record',
  ]);
  return [small, large, alone('Clear those 1,000 volumes', clearing)];
}
