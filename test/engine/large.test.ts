import { randomBytes } from 'node:crypto';
import pLimit from 'p-limit';
import { expect, test } from 'vitest';
import { backupYaml } from '../../src/backup/print.ts';
import { readBackup } from '../../src/backup/secrets.ts';
import { engine, said } from '../support/engine.ts';
import { configMap, manifest, namespace, uniqueName } from '../support/manifests.ts';
import { createAll, sharedPlane } from '../support/scenario.ts';

// A backup is all that these check, so nothing has to carry the deletions out.
const plane = sharedPlane({ controllerFlags: ['--controllers=serviceaccount'] });

async function savedBy(unstick, name) {
  const stopper = new AbortController();
  const onProgress = ({ activity }) => said(activity).startsWith('delete Namespace') && stopper.abort();
  return unstick.apply(`ns ${name}`, ['delete'], { signal: stopper.signal, onProgress });
}

async function readAll(id) {
  const objects = [];
  const { bytes } = await plane.unstick.using(({ kube }) => readBackup(kube, id, ({ object }) => objects.push(object)));
  return { objects, bytes };
}

test('a backup of 10,000 objects reads back whole', async () => {
  const name = uniqueName();
  await createAll(plane, namespace(name));
  const names = Array.from({ length: 10_000 }, (_, index) => `item-${index}`);
  await pLimit(16).map(names, (one) => plane.admin.create(configMap(name, one)));
  const { objects } = await readAll((await savedBy(plane.unstick, name)).record.id);
  expect(
    objects
      .filter(({ kind }) => kind === 'ConfigMap')
      .map(({ metadata }) => metadata.name)
      .sort(),
  ).toEqual(names.sort());
});

test('a backup just under the default limit reads back whole, one over it is refused, and damage is noticed', async () => {
  const name = uniqueName();
  await createAll(plane, namespace(name));
  const values = Array.from({ length: 60 }, () => randomBytes(1_040_000).toString('base64'));
  await pLimit(3).map(values, (value, index) =>
    plane.admin.create(manifest('v1', 'Secret', { namespace: name, name: `s${index}` }, { data: { value } })),
  );
  const over = await savedBy(engine(plane, { etcd: plane.etcd, backupLimit: 50 * 2 ** 20 }), name);
  expect([over.attempt.outcome, over.record.backedUp]).toEqual(['failed', 0]);

  const { id } = (await savedBy(engine(plane, { etcd: plane.etcd }), name)).record;
  const { objects, bytes } = await readAll(id);
  expect(bytes).toBeGreaterThan(59 * 2 ** 20);
  const intact = objects.filter(
    ({ kind, metadata, data }) => kind === 'Secret' && data.value === values[metadata.name.slice(1)],
  );
  expect(intact.length).toBe(60);

  await plane.admin.delete(manifest('v1', 'Secret', { namespace: 'unstick-system', name: `backup-${id}-0-7` }));
  await expect(plane.unstick.using((cluster) => backupYaml(cluster, id))).rejects.toThrow('is damaged');
});
