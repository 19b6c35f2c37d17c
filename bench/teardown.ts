import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { crd, kettle } from '../test/support/manifests.ts';
import { selfOperated } from '../test/support/states.ts';
import { many } from './cluster.ts';
import { alone } from './measure.ts';

/** A live namespace that holds an operator and so many of its objects. */
export async function operated(plane, count) {
  const state = await selfOperated(plane);
  await many(count - 1, (index) => plane.admin.create(kettle(state.group, state.name, `k${index}`)));
  return state;
}

/** Plays an operator whose cleanups take no time, until its objects have gone. */
export async function operate({ admin }, { group, name, workload }) {
  for (;;) {
    const kettles = await admin.list(`${group}/v1`, 'Kettle', name);
    if (!kettles.length) return;
    assert.equal((await admin.get(workload)).metadata.deletionTimestamp, undefined);
    const marked = kettles.filter(({ metadata }) => metadata.deletionTimestamp);
    await many(marked.length, (index) => admin.patch(marked[index], { metadata: { finalizers: null } }));
    await sleep(250);
  }
}

/** Deletes a live namespace that holds an operator and its objects. kubectl would leave it stuck, so it has no rival. */
export async function teardown({ plane }, route) {
  const rows = [];
  for (const count of [3, 1000]) {
    const state = await operated(plane, count);
    const [took] = await Promise.all([
      route.time(`unstick apply ns ${state.name} --delete --yes`),
      operate(plane, state),
    ]);
    await plane.admin.delete(crd(state.group));
    rows.push(alone(`Tear down an operator and ${count.toLocaleString('en-US')} of its objects`, took));
  }
  return rows;
}
