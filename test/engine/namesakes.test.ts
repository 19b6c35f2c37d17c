import { expect, test } from 'vitest';
import { deleteObject } from '../../src/kube/api/requests.ts';
import { ClusterRoles, Crds, Namespaces } from '../../src/kube/builtins.ts';
import { toItem } from '../../src/kube/objects.ts';
import { approvalOf, engine } from '../support/engine.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { helmRelease, plain } from '../support/helm.ts';
import { configMap, crd, manifest, namespace } from '../support/manifests.ts';
import { createAll, expectUntouched, sharedPlane } from '../support/scenario.ts';
import { selfOperated } from '../support/states.ts';

const plane = sharedPlane();

/** Runs a plan, and makes the object anew just before the run's DELETE of it arrives, or its first read after that. */
async function runReplacing(words, object, before = 'DELETE') {
  const { admin } = plane;
  const path = await admin.path(object);
  let namesake;
  let isAsked = false;
  const proxy = await startFaultProxy(plane, async (call) => {
    if (call.path !== path || namesake) return;
    isAsked ||= call.isWrite && call.method === 'DELETE';
    if (!isAsked || call.method !== before) return;
    const { metadata, ...rest } = await admin.get(object);
    await admin.delete(object);
    if (metadata.finalizers) await admin.patch(object, { metadata: { finalizers: null } });
    namesake = await admin.create({ ...rest, metadata: { ...metadata, uid: undefined, resourceVersion: undefined } });
  });
  const unstick = engine(plane, { kubeconfig: proxy.kubeconfig, stuckAfter: 300_000 });
  const approval = approvalOf(await unstick.plan(words), ['delete']);
  const { attempt } = await unstick.run(approval, { timeout: 30_000 }).finally(proxy.stop);
  return { attempt, namesake };
}

test.concurrent.for(['DELETE', 'GET'])(
  'promise 10: an operator stays for an object that is made anew before a %s',
  async (before) => {
    const { name, held } = await selfOperated(plane);
    const { attempt, namesake } = await runReplacing(`ns ${name}`, held, before);
    expect((await plane.admin.get(namespace(name))).metadata.deletionTimestamp).toBeUndefined();
    expect(attempt.outcome).toBe('blocked');
    await expectUntouched(plane, namesake);
  },
);

test.concurrent.for([
  ['its only object', ['settings']],
  ['one of its objects', ['settings', 'other']],
])("promise 2: a release's record stays when %s is made anew during the run", async ([, names]) => {
  const release = await helmRelease(plane, 4);
  await release.install(names.map((name) => plain(name)));
  const { attempt, namesake } = await runReplacing(release.words, configMap(release.name, 'settings'));
  expect(await plane.admin.list('v1', 'Secret', release.name)).toHaveLength(1);
  expect(attempt.outcome).toBe('blocked');
  await expectUntouched(plane, namesake);
});

test.concurrent('only a conflict over the UID shows a namesake, whatever the object is called', async () => {
  const role = manifest('rbac.authorization.k8s.io/v1', 'ClusterRole', { name: 'UID-reader' });
  const objects = await createAll(plane, role, namespace('anew'), crd('anew.example.test'));
  await plane.admin.patch(role, { metadata: { labels: { changed: 'since' } } });
  await plane.unstick.using(async ({ kube }) => {
    const changed = deleteObject(kube, toItem(ClusterRoles, objects[0]), { ifUnchanged: true });
    await expect(changed).rejects.toMatchObject({ status: 409 });
    // The API server words this conflict differently for the last two.
    for (const [at, type] of [ClusterRoles, Namespaces, Crds].entries()) {
      const earlier = { ...toItem(type, objects[at]), uid: 'earlier' };
      expect(await deleteObject(kube, earlier), type.kind).toEqual({ existed: false, state: 'replaced' });
    }
  });
});
