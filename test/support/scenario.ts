import { afterAll, beforeAll, expect } from 'vitest';
import { startControlPlane } from './control-plane.ts';
import { engine } from './engine.ts';
import { namespace, uniqueName } from './manifests.ts';
import { until } from './processes.ts';
import { keysOf } from './states.ts';

/** One control plane for a test file. The returned object is filled in before the first test. */
export function sharedPlane(options) {
  const plane = {};
  beforeAll(async () => {
    Object.assign(plane, await startControlPlane(options));
    plane.unstick = engine(plane);
  });
  afterAll(() => plane.stop?.());
  return plane;
}

export async function createAll({ admin }, ...objects) {
  const created = [];
  for (const object of objects.flat()) created.push(await admin.create(object));
  return created;
}

/** A new namespace's name, followed by the objects that `makers` give for it, created. */
export async function inNamespace(plane, ...makers) {
  const name = uniqueName();
  const [, ...objects] = await createAll(
    plane,
    namespace(name),
    makers.map((make) => make(name)),
  );
  return [name, ...objects];
}

/** The run ended well, and etcd holds no key of the namespace. */
export async function expectGone(plane, name, result) {
  expect(result.attempt.outcome, JSON.stringify(result.attempt)).toBe('done');
  expect(result.attempt.unreturned).toEqual([]);
  expect(await keysOf(plane, name)).toEqual([]);
}

/** Not written to at all. */
export async function expectUntouched({ admin }, ...objects) {
  for (const object of objects) {
    expect((await admin.get(object))?.metadata).toMatchObject({
      uid: object.metadata.uid,
      resourceVersion: object.metadata.resourceVersion,
    });
  }
}

/** Borrowed, and now as it was. */
export async function expectRestored({ admin }, object) {
  const essence = ({ webhooks, spec, metadata: { labels, annotations } }) => ({ webhooks, spec, labels, annotations });
  expect(essence(await admin.get(object))).toEqual(essence(object));
}

/** Creates admission configuration, and waits until it refuses or changes a dry-run patch of the object. */
export async function guard({ admin }, configuration, object, verb = 'UPDATE') {
  const created = await admin.create(configuration);
  const attempt = () =>
    verb === 'DELETE'
      ? admin.delete(object, { dryRun: ['All'] }).then(() => false)
      : admin
          .patch(object, { metadata: { finalizers: [] } }, '?dryRun=All')
          .then(({ metadata }) => metadata.finalizers?.length);
  await until(() => attempt().catch(() => true));
  return created;
}
