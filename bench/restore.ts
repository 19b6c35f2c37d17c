import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { deployment, manifest, namespace, uniqueName } from '../test/support/manifests.ts';
import { GROUP } from './cluster.ts';
import { startApp } from './comments.ts';
import { faster, median, seconds } from './measure.ts';

const noise = (bytes) => randomBytes(bytes).toString('base64');
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** 9,200 objects of 45 MB: texts, data that does not compress, and custom resources of many small fields. */
function tenant(home) {
  const named = (name) => ({ namespace: home, name, labels: { app: name, team: home } });
  const route = (index) => ({ path: `/api/${noise(6)}`, port: 8000 + index, retries: { attempts: 3, on: ['5xx'] } });
  const text = () => times(100, (line) => `setting.number.${line} = ${noise(24)}`).join('\n');
  return [
    ...times(4000, (index) => manifest('v1', 'ConfigMap', named(`c${index}`), { data: { settings: text() } })),
    ...times(3000, (index) => manifest('v1', 'Secret', named(`s${index}`), { data: { key: noise(3700) } })),
    ...times(2000, (index) =>
      manifest(`${GROUP}/v1`, 'Teapot', named(`t${index}`), { spec: { routes: times(52, route) } }),
    ),
    ...times(200, (index) => deployment(home, `d${index}`, 0)),
  ];
}

/** Writes the manifests as JSON, which kubectl reads fastest. `remove` gives the id of its backup. */
function largeNamespace(plane, route) {
  const home = uniqueName('bench');
  const file = join(plane.dir, `${home}.json`);
  writeFileSync(file, [namespace(home), ...tenant(home)].map((object) => JSON.stringify(object)).join('\n'));
  async function remove() {
    // Only with etcd's own word on its quota does a backup of this size go into the cluster.
    const { stdout } = await route.shell(`unstick apply ns ${home} --delete --yes`, plane.etcdEnv);
    return /unstick restore (\w{8})/.exec(stdout)[1];
  }
  return { home, file, remove };
}

/** The peak of a server that plans the restore and then runs it. Only Linux tells that of another process. */
export async function largeRestoreByComment({ plane }, route) {
  const { file, remove } = largeNamespace(plane, route);
  await route.shell(`kubectl create -f ${file}`);
  const [id, app] = [await remove(), await startApp('server', route)];
  const peak = () =>
    Math.round((/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${app.pid}/status`, 'utf8'))[1] * 1024) / 1e6);
  const idle = peak();
  await app.carryOut(`restore ${id}`);
  const row = ['Restore 9,200 objects in the server', `${peak()} MB`, `idle: ${idle} MB`, ''];
  await app.stop();
  return [row];
}

/** Each contender starts with the namespace gone. */
export async function largeRestore({ plane }, route) {
  const { home, file, remove } = largeNamespace(plane, route);
  const [ours, theirs] = [[], []];
  for (let run = 0; run < 3; run++) {
    theirs.push(await route.time(`kubectl create -f ${file}`));
    const id = await remove();
    ours.push(await route.weigh(`unstick restore ${id} --yes`));
    assert.equal((await plane.admin.list(`${GROUP}/v1`, 'Teapot', home)).length, 2000);
    await remove();
  }
  const typical = (key) => median(ours.map((run) => run[key]));
  const peak = Math.round(Math.max(...ours.map(({ megabytes }) => megabytes)));
  const job = `Restore 9,200 objects of ${Math.round(statSync(file).size / 1e6)} MB`;
  return [
    faster(job, typical('seconds'), median(theirs), '`kubectl create -f`'),
    ['The same', `${seconds(typical('cpu'))} of CPU, at most ${peak} MB`, '', ''],
  ];
}
