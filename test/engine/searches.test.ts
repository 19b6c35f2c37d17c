import { expect, test } from 'vitest';
import { mentions } from '../../src/controllers/names.ts';
import { deleteObject } from '../../src/kube/api/requests.ts';
import { Jobs } from '../../src/kube/builtins.ts';
import { toItem } from '../../src/kube/objects.ts';
import { propose } from '../../src/targets/propose.ts';
import { engine, said, stepsOf } from '../support/engine.ts';
import { configMap, crd, deployment, job, kettle, manifest, namespace, uniqueName } from '../support/manifests.ts';

import { grantUnstick } from '../support/rbac.ts';
import { createAll, inNamespace, sharedPlane } from '../support/scenario.ts';
import { makeReady, operator } from '../support/states.ts';

const plane = sharedPlane();
const numbered = (stem, length) => Array.from({ length }, (_, index) => `${stem}-${index + 10}`);

test.concurrent.each([
  [true, 'without permission'],
  [false, 'gone'],
])('among twenty namespaces, a controller without rights is in the last: %s', async (isThere, verdict) => {
  const name = uniqueName();
  const product = name.replace('case-', 'brew');
  const group = `${product}.example.test`;
  const homes = numbered(name, 20);
  await createAll(
    plane,
    crd(group),
    homes.flatMap((home) => [namespace(home), kettle(group, home, 'one')]),
  );
  await Promise.all(homes.map((home) => plane.admin.delete(namespace(home))));
  const last = `${name}-z`;
  const [, held] = await createAll(plane, namespace(last), kettle(group, last, 'one'));
  await plane.admin.delete(held);
  if (isThere) {
    await plane.admin.create(deployment(last, `${product}-operator`));
    await makeReady(plane, last, `${product}-operator`);
  }
  const { causes } = await plane.unstick.plan(`crd kettles.${group}`);
  const verdicts = causes.flatMap(({ controller }) => controller?.verdict ?? []);
  expect(verdicts).toEqual([verdict]);
});

test.concurrent('a blocker is found in the last of many namespaces that a status names', async () => {
  const name = uniqueName();
  const group = `${name}.example.test`;
  const homes = numbered(name, 8);
  await createAll(
    plane,
    crd(group),
    namespace(name),
    homes.map((home) => namespace(home)),
  );
  await operator(plane, { group, namespace: name, name: 'warden' });
  const status = { watched: homes, message: `waiting for ConfigMap ${homes.at(-1)}/lease-7` };
  const held = await createAll(
    plane,
    { ...kettle(group, name, 'one'), status },
    configMap(homes.at(-1), 'lease-7', { finalizers: ['example.test/hold'] }),
  );
  await Promise.all(held.map((one) => plane.admin.delete(one)));
  const { causes } = await plane.unstick.plan(`kettles.${group} one -n ${name}`);
  expect(said(causes)).toContain(`It waits for ConfigMap ${homes.at(-1)}/lease-7`);
});

test.concurrent('a protected Event counts, however many come before it', async () => {
  const [name] = await inNamespace(plane);
  const event = (one, annotations) =>
    manifest('v1', 'Event', { namespace: name, name: one, annotations }, { involvedObject: { namespace: name } });
  await Promise.all(numbered('early', 120).map((one) => plane.admin.create(event(one))));
  await plane.admin.create(event('last', { 'unstick/protected': 'true' }));
  expect(said((await plane.unstick.plan(`ns ${name}`)).refusals)).toContain(`Event ${name}/last is protected`);
});

test('a word counts at the end of a long name', () => {
  const long = numbered('x', 12).join('-');
  expect([`${long}-cert-manager`, `${long}-concert-manager`].map((name) => mentions(name, 'certmanager'))).toEqual([
    true,
    false,
  ]);
});

test.concurrent('deleting a Job that is already being deleted does not orphan its pods', async () => {
  const [, held] = await inNamespace(plane, (home) => job(home, 'work', { finalizers: ['example.test/hold'] }));
  await plane.admin.delete(held, { propagationPolicy: 'Background' });
  await plane.unstick.using(async ({ kube }) => deleteObject(kube, toItem(Jobs, await plane.admin.get(held))));
  const { metadata } = await plane.admin.get(held);
  const pods = await plane.admin.list('v1', 'Pod', metadata.namespace);
  expect([metadata.finalizers, pods.filter((pod) => !pod.metadata.ownerReferences)]).toEqual([
    ['example.test/hold'],
    [],
  ]);
});

test.concurrent('the read-only role may use no subresource but logs, and plans as the full one does', async () => {
  const user = await grantUnstick(plane.admin, { readOnly: true });
  const { resources } = await plane.admin.send('GET', '/api/v1');
  const subresources = resources.filter(({ name }) => name.includes('/'));
  const allowed = await Promise.all(
    subresources.flatMap(({ name, verbs }) =>
      verbs.map(async (verb) => {
        const [resource, subresource] = name.split('/');
        const spec = {
          user: 'system:serviceaccount:unstick-system:unstick-read-only',
          resourceAttributes: { verb, resource, subresource },
        };
        const { status } = await plane.admin.send('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', {
          spec,
        });
        return status.allowed ? `${verb} ${name}` : [];
      }),
    ),
  );
  expect(subresources.map(({ name }) => name)).toEqual(expect.arrayContaining(['pods/exec', 'nodes/proxy']));
  expect(allowed.flat()).toEqual(['get pods/log']);

  // A field selector gives these characters a meaning.
  const odd = `${uniqueName()}a=b,c\\d`;
  const role = manifest('rbac.authorization.k8s.io/v1', 'ClusterRole', {
    name: odd,
    finalizers: ['example.test/hold'],
  });
  await plane.admin.delete(await plane.admin.create(role));
  const reader = engine(plane, { kubeconfig: plane.kubeconfigFor(user) });
  const request = { kind: 'named', type: 'clusterroles', names: [odd] };
  const [asReader, asWriter] = await Promise.all(
    [reader, plane.unstick].map(({ using }) => using((cluster) => propose(cluster, [request]))),
  );
  expect([stepsOf(asReader), asReader.unread]).toEqual([stepsOf(asWriter), []]);
  expect(asReader.steps).toHaveLength(1);
});
