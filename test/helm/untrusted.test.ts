import { expect, test } from 'vitest';
import { approvalOf, said, stepsOf } from '../support/engine.ts';
import { helmRelease, plain } from '../support/helm.ts';
import { configMap, manifest, namespace, ownedBy, pod, uniqueName, webhook } from '../support/manifests.ts';
import { createAll, expectUntouched, sharedPlane } from '../support/scenario.ts';

const plane = sharedPlane();
const locked = { finalizers: ['gone.example.test/lock'] };
const service = (namespace, metadata) =>
  manifest('v1', 'Service', { namespace, name: 'gate', ...metadata }, { spec: { ports: [{ port: 443 }] } });
const calling = (name) =>
  webhook(name, { namespaces: ['nowhere'], clientConfig: { service: { namespace: name, name: 'gate' } } });

async function elsewhere() {
  const name = uniqueName();
  await plane.admin.create(namespace(name));
  return name;
}

/** Makes a release's record say that it is being uninstalled, and that these are its objects. */
const claim = (release, ...objects) =>
  release.edit((stored) => {
    stored.info.status = 'uninstalling';
    stored.manifest = objects.map((object) => JSON.stringify(object)).join('\n---\n');
  });

async function installed(...objects) {
  const release = await helmRelease(plane, 4);
  await release.install([plain('app'), ...objects]);
  return release;
}

const stepsOn = async (release, pattern) =>
  stepsOf(await plane.unstick.plan(release.words)).filter((step) => pattern.test(step));

test.concurrent("another's stuck object, and the webhook that goes with it, need --force", async () => {
  const [release, victim] = await Promise.all([installed(), elsewhere()]);
  const [stuck] = await createAll(plane, configMap(victim, 'stuck', locked));
  await createAll(plane, service(victim, { ownerReferences: ownedBy(stuck) }), calling(victim));
  await plane.admin.delete(stuck);
  await claim(release, configMap(victim, 'stuck'));
  expect((await stepsOn(release, /ConfigMap stuck|Webhook/)).sort()).toEqual([
    expect.stringMatching(/^\[delete,force\] delete ValidatingWebhookConfiguration/),
    expect.stringMatching(/^\[force\] remove gone.example.test\/lock/),
  ]);
});

async function orphanIn(home) {
  const release = await installed();
  const [owner] = await createAll(plane, configMap(home, release.name));
  await createAll(plane, configMap(home, `${release.name}-child`, { ...locked, ownerReferences: ownedBy(owner) }));
  await plane.admin.delete(owner);
  await claim(release, configMap(home, release.name));
  return release;
}

test.concurrent("what another's departed object owned needs --force", async () => {
  expect(await stepsOn(await orphanIn(await elsewhere()), /lock/)).toEqual([expect.stringMatching(/^\[force\]/)]);
});

test.concurrent('naming a departed owner lifts no protection in kube-system', async () => {
  const plan = await plane.unstick.plan((await orphanIn('kube-system')).words);
  expect(said(plan.refusals)).toContain('-child is protected');
});

test.concurrent('a marked object in kube-system needs --force also once it is being deleted', async () => {
  const object = configMap('kube-system', uniqueName(), locked);
  const release = await installed(object);
  await plane.admin.delete(object);
  await claim(release, object);
  expect(await stepsOn(release, /lock/)).toEqual([expect.stringMatching(/^\[force\]/)]);
});

test.concurrent('a pod that only mounts a marked claim in kube-system stays protected', async () => {
  const name = uniqueName();
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  const release = await installed(
    manifest('v1', 'PersistentVolumeClaim', { namespace: 'kube-system', name }, { spec }),
  );
  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: name } }];
  const [, user] = await createAll(
    plane,
    manifest('v1', 'Node', { name }),
    pod('kube-system', name, { nodeName: name, volumes }),
  );
  await plane.admin.patch(user, { status: { phase: 'Succeeded' } }, '/status');
  expect(said((await plane.unstick.plan(release.words)).refusals)).toContain(`Pod kube-system/${name} is protected`);
});

test.concurrent('a webhook stays if its Service has been marked to be kept since the plan', async () => {
  const [release, victim] = await Promise.all([installed(), elsewhere()]);
  const [, guard] = await createAll(plane, service(victim), calling(victim));
  await claim(release, service(victim));
  const plan = await plane.unstick.plan(release.words);
  await plane.admin.patch(service(victim), { metadata: { annotations: { 'helm.sh/resource-policy': 'keep' } } });
  await plane.unstick.run(approvalOf(plan, ['delete', 'force']));
  await expectUntouched(plane, guard);
});
