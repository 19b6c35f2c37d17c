import { beforeAll, describe, expect, test } from 'vitest';
import { engine, said } from '../support/engine.ts';
import { configMap, crd, kettle, manifest, namespace, ownedBy, pod, secret, webhook } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { createAll, guard, inNamespace, sharedPlane } from '../support/scenario.ts';
import { boundVolume, operator } from '../support/states.ts';

// What goes with a target although no owner reference leads there.

const plane = sharedPlane();
const patient = () => engine(plane, { stuckAfter: 300_000 });
const protect = (object) => plane.admin.patch(object, { metadata: { annotations: { 'unstick/protected': 'true' } } });
const going = ({ impact }) => impact.objects.map(({ kind, name }) => `${kind} ${name}`);

async function operated(name, ...kinds) {
  const [[home], [shop]] = await Promise.all([inNamespace(plane), inNamespace(plane)]);
  const group = `${shop}.example.test`;
  await createAll(
    plane,
    crd(group),
    kinds.map((kind) => crd(group, kind, { scope: 'Cluster' })),
  );
  return { home, shop, group, workload: await operator(plane, { group, namespace: home, name }) };
}

describe.concurrent('what an operator takes inside the cluster', () => {
  test("a claim's composite and its dependents are shown, saved and protected, and are not elsewhere", async () => {
    const { shop, group } = await operated('crossplane', 'Composite');
    const composite = await plane.admin.create(manifest(`${group}/v1`, 'Composite', { name: shop }));
    const resourceRef = { apiVersion: `${group}/v1`, kind: 'Composite', name: shop };
    const [claim, part] = await createAll(
      plane,
      kettle(group, shop, 'db', ['finalizer.apiextensions.crossplane.io'], { resourceRef }),
      configMap('default', shop, { ownerReferences: ownedBy(composite) }),
    );
    const words = `kettles.${group} db -n ${shop}`;
    const plan = await patient().plan(words);
    expect(going(plan)).toEqual(['Kettle db', `Composite ${shop}`, `ConfigMap ${shop}`]);
    expect(plan.impact.elsewhere).toEqual([]);
    expect(said(plan.cautions)).toContain(`Controllers go on to delete Composite ${shop}`);

    await protect(part);
    expect(said((await patient().plan(words)).refusals)).toContain(`ConfigMap default/${shop} is protected`);
    await plane.admin.delete(claim);
    expect(said((await patient().plan(words)).refusals)).toContain(`ConfigMap default/${shop} is protected`);
  });

  test.for([
    ['its UID', (uid) => ({ status: { atProvider: { manifest: { metadata: { uid } } } } }), {}, true, 0],
    ['no UID yet', () => ({}), {}, true, 1],
    [
      "another cluster's UID",
      () => ({ status: { atProvider: { manifest: { metadata: { uid: 'far' } } } } }),
      {},
      false,
      1,
    ],
    ['its cleanup switched off', () => ({}), { deletionPolicy: 'Orphan' }, false, 0],
  ])('the manifest of a managed object with %s', async ([, status, spec, isTaken, elsewhere]) => {
    const { home, shop, group } = await operated('provider-kubernetes');
    const { metadata } = await plane.admin.create(secret(home, 'keys'));
    const forProvider = { manifest: manifest('v1', 'Secret', { namespace: home, name: 'keys' }) };
    const managed = kettle(group, shop, 'keys', ['finalizer.managedresource.crossplane.io'], { forProvider, ...spec });
    await plane.admin.create({ ...managed, ...status(metadata.uid) });
    const plan = await patient().plan(`ns ${shop}`);
    expect(going(plan).includes('Secret keys')).toBe(isTaken);
    expect(plan.impact.elsewhere).toHaveLength(elsewhere);
  });
});

describe.concurrent('a deletion that was waiting for the target', () => {
  const PRUNE = 'resources-finalizer.argocd.argoproj.io';
  beforeAll(() => plane.admin.create(crd('argoproj.io', 'Application')));

  test('an Application goes on to prune, so what it has left counts', async () => {
    const [shop] = await inNamespace(plane);
    const labels = { 'app.kubernetes.io/instance': shop };
    const [first, second] = await createAll(
      plane,
      configMap(shop, 'first', { labels, finalizers: ['example.test/hold'] }),
      configMap(shop, 'second', { labels }),
    );
    const resources = ['first', 'second'].map((name) => ({ version: 'v1', kind: 'ConfigMap', namespace: shop, name }));
    const spec = { destination: { server: 'https://kubernetes.default.svc', namespace: shop } };
    const metadata = { namespace: 'default', name: shop, finalizers: [PRUNE] };
    const application = await plane.admin.create(
      manifest('argoproj.io/v1', 'Application', metadata, { spec, status: { resources } }),
    );
    await plane.admin.delete(first);
    const words = `configmap first -n ${shop}`;
    expect(going(await plane.unstick.plan(words))).toEqual(['ConfigMap first']);

    await plane.admin.delete(application);
    const plan = await plane.unstick.plan(words);
    expect(going(plan)).toEqual(['ConfigMap first', 'ConfigMap second']);
    expect(said(plan.cautions)).toContain(
      `Application default/${shop} has been waiting for this one, and goes on to take`,
    );
    await protect(application);
    expect(said((await plane.unstick.plan(words)).refusals)).toContain(`Application default/${shop} is protected`);
    await protect(second);
    const refused = await plane.unstick.plan(words);
    expect([said(refused.refusals), refused.steps]).toEqual([expect.stringContaining('second is protected'), []]);
  });

  test("a claim goes once its last pod has, and takes its volume's data", async () => {
    const [shop] = await inNamespace(plane);
    const { volume, claim } = await boundVolume(plane, shop, 'Delete');
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
    await plane.admin.create(pod(shop, 'db', { nodeName: 'node', volumes }, { finalizers: ['example.test/hold'] }));
    const words = `pod db -n ${shop}`;
    expect((await plane.unstick.plan(words)).impact.data).toEqual([]);
    await plane.admin.delete(claim);
    await until(async () => (await plane.admin.get(claim)).metadata.deletionTimestamp);
    expect((await plane.unstick.plan(words)).impact.data).toMatchObject([{ name: volume.metadata.name }]);
  });

  test('an owner whose operator runs goes on to take its other dependents, and one whose operator is down does not', async () => {
    const { shop, group, workload } = await operated('kettle-operator');
    const owner = await plane.admin.create(kettle(group, shop, 'top'));
    const [child] = await createAll(
      plane,
      configMap(shop, 'child', { ownerReferences: ownedBy(owner), finalizers: ['other.test/hold'] }),
      secret(shop, 'sibling', { ownerReferences: ownedBy(owner) }),
    );
    await Promise.all([owner, child].map((object) => plane.admin.delete(object)));
    const words = `configmap child -n ${shop}`;
    expect(going(await plane.unstick.plan(words))).toEqual(['ConfigMap child', 'Secret sibling']);
    await plane.admin.patch(workload, { spec: { replicas: 0 } });
    expect(going(await plane.unstick.plan(words))).toEqual(['ConfigMap child']);
  });
});

describe.concurrent('a protected object whose deletion only the target holds up', () => {
  const PROTECTED = { annotations: { 'unstick/protected': 'true' } };
  const refusalOf = async (words) => said((await patient().plan(words)).refusals);
  const isMarked = async (object) => (await plane.admin.get(object)).metadata.deletionTimestamp;

  test.for(['pod db -n NAME', 'node NAME'])('a claim, behind %s', async (words) => {
    const [name] = await inNamespace(plane);
    const { claim } = await boundVolume(plane, name, 'Retain');
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
    await createAll(plane, manifest('v1', 'Node', { name }), pod(name, 'db', { nodeName: name, volumes }));
    await protect(claim);
    await plane.admin.delete(claim);
    expect(await refusalOf(words.replace('NAME', name))).toContain(`PersistentVolumeClaim ${name}/data is protected`);
  });

  test('a retained volume, behind its claim', async () => {
    const [name] = await inNamespace(plane);
    const { volume } = await boundVolume(plane, name, 'Retain');
    await plane.admin.delete(volume);
    expect(said((await patient().plan(`ns ${name}`)).leftovers)).toContain(`vol-${name}`);
    await protect(volume);
    expect(await refusalOf(`ns ${name}`)).toContain(`PersistentVolume ${name}-disk is protected`);
  });

  test('a CRD, or what a namespace owns, behind the last object', async () => {
    const [name] = await inNamespace(plane);
    const group = `${name}.example.test`;
    const [definition, last] = await createAll(plane, crd(group), kettle(group, name, 'last'));
    const home = await plane.admin.get(namespace(name));
    await createAll(plane, namespace(`${name}-child`, { ...PROTECTED, ownerReferences: ownedBy(home) }));
    const words = `kettles.${group} last -n ${name}`;
    await protect(definition);
    await plane.admin.delete(definition);
    await until(() => isMarked(last));
    expect(await refusalOf(words)).toContain(`kettles.${group} is protected`);
    await plane.admin.patch(definition, { metadata: { annotations: null } });
    await plane.admin.delete(home);
    expect(await refusalOf(words)).toContain(`Namespace ${name}-child is protected`);
  });

  test("a namespace's content, behind a webhook that refuses its deletion", async () => {
    const [name, keys] = await inNamespace(plane, (home) => secret(home, 'keys', PROTECTED));
    const gate = webhook(name, { namespaces: [name], rule: { resources: ['secrets'], operations: ['DELETE'] } });
    await guard(plane, gate, keys, 'DELETE');
    await plane.admin.delete(namespace(name));
    await until(async () => JSON.stringify((await plane.admin.get(namespace(name))).status).includes('webhook'));
    expect(await refusalOf(`validatingwebhookconfiguration ${name}`)).toContain(`Secret ${name}/keys is protected`);
  });

  test('a dependent, whose other owner is being deleted', async () => {
    const [name, leaving, staying] = await inNamespace(
      plane,
      (home) => configMap(home, 'old', { finalizers: ['slow.example.test/hold'] }),
      (home) => configMap(home, 'new'),
    );
    const [shared] = await createAll(
      plane,
      secret(name, 'keys', { ownerReferences: [leaving, staying].flatMap(ownedBy) }),
    );
    await plane.admin.delete(leaving);
    await protect(shared);
    expect(await refusalOf(`cm new -n ${name}`)).toContain(`Secret ${name}/keys is protected`);
    await plane.admin.patch(shared, { metadata: { annotations: null } });
    const { plan, attempt } = await patient().apply(`cm new -n ${name}`, ['delete']);
    expect([going(plan), attempt.outcome]).toEqual([['ConfigMap new', 'Secret keys'], 'done']);
  });

  test('no dependent whose other owner is a refused target', async () => {
    const [name, ...owners] = await inNamespace(plane, ...['a', 'b', 'c'].map((one) => (home) => configMap(home, one)));
    await createAll(plane, secret(name, 'keys', { ownerReferences: owners.slice(0, 2).flatMap(ownedBy) }));
    const planned = (words) => patient().plan(`cm ${words} -n ${name}`);
    expect(going(await planned('a b'))).toContain('Secret keys');
    await protect(owners[1]);
    const plan = await planned('a b c');
    expect([going(plan), going(await planned('a'))]).toEqual([['ConfigMap c'], ['ConfigMap a']]);
    expect(said(plan.refusals)).toMatch(/ConfigMap a .*shares a dependent with a refused target/);
  });

  test("a Helm release in another namespace, behind a provider's Release", async () => {
    const { home, shop } = await operated('provider-helm');
    const group = 'helm.m.crossplane.io';
    const metadata = { namespace: shop, name: 'db', finalizers: ['finalizer.managedresource.crossplane.io'] };
    await createAll(
      plane,
      crd(group, 'Release'),
      secret(home, 'sh.helm.release.v1.db.v1', { labels: { owner: 'helm', name: 'db' } }),
      manifest(`${group}/v1`, 'Release', metadata, { spec: { forProvider: { namespace: home } } }),
    );
    await operator(plane, { group, namespace: home, name: 'provider-helm-1' });
    await protect(namespace(home));
    expect(await refusalOf(`ns ${shop}`)).toContain('sh.helm.release.v1.db.v1 is protected');
  });
});
