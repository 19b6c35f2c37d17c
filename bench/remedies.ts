import assert from 'node:assert/strict';
import { crd, kettle, manifest, namespace, uniqueName } from '../test/support/manifests.ts';
import { until } from '../test/support/processes.ts';
import { boundVolume, makeReady } from '../test/support/states.ts';
import { many } from './cluster.ts';
import { startApp } from './comments.ts';
import { hosts } from './hosts.ts';
import { seconds } from './measure.ts';
import { operate, operated } from './teardown.ts';

/** The seconds of a plan and its run. A comment's approval has the flags that its plan recommends. */
async function carryOut(route, host, words, flags) {
  if (host === 'terminal') return route.time(`unstick apply ${words} ${flags} --stuck-after 0s --yes`);
  const app = await startApp(host, route);
  const { planned, ran } = await app.carryOut(words).finally(app.stop);
  return planned + ran;
}

/** Objects wait for an operator that is scaled to zero. It is ready as soon as it has a pod, and cleans up at once. */
async function repair({ plane }, route, host, count) {
  const { admin } = plane;
  const state = await operated(plane, count);
  const { name, group, workload } = state;
  await admin.patch(workload, { spec: { replicas: 0 } });
  await many(count, (index) => admin.delete(kettle(group, name, index ? `k${index - 1}` : 'one')));
  await until(async () => !(await admin.list('v1', 'Pod', name)).length);
  const [took] = await Promise.all([
    carryOut(route, host, `kettles.${group} --all -n ${name}`, '--repair'),
    makeReady(plane, name, workload.metadata.name).then(() => operate(plane, state)),
  ]);
  assert.equal((await admin.get(workload)).spec.replicas, 0);
  await Promise.all([admin.delete(namespace(name)), admin.delete(crd(group))]);
  return took;
}

async function keepData({ plane }, route, host, count) {
  const name = uniqueName('bench');
  await plane.admin.create(namespace(name));
  const all = await many(count, (index) => boundVolume(plane, name, 'Delete', `-${index}`));
  const took = await carryOut(route, host, `ns ${name} --keep-data 7d`, '--delete');
  await many(count, async (index) => {
    const volume = manifest('v1', 'PersistentVolume', { name: all[index].volume.metadata.name });
    assert.equal((await plane.admin.get(volume)).spec.persistentVolumeReclaimPolicy, 'Retain');
    await plane.admin.delete(volume);
  });
  return took;
}

const everywhere = (measure, title, sizes) => async (lab, route) => {
  const rows = [];
  for (const count of sizes) {
    const cells = [];
    for (const host of ['terminal', ...Object.keys(hosts)])
      cells.push(`${host}: ${seconds(await measure(lab, route, host, count))}`);
    rows.push([title.replace('N', count.toLocaleString('en-US')), cells.join(', '), '', '']);
  }
  return rows;
};

export const remedies = {
  repair: everywhere(repair, 'Start an operator for N held objects', [3, 1000]),
  keep: everywhere(keepData, 'Delete a namespace, and keep N volumes', [3, 50]),
};
