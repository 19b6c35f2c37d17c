import { randomBytes } from 'node:crypto';
import pLimit from 'p-limit';
import { beforeAll, expect, test } from 'vitest';
import { listObjects, pages } from '../../src/kube/api/list.ts';
import { decodePage, isProtobuf } from '../../src/kube/api/protobuf.ts';
import { collectionPath } from '../../src/kube/api/requests.ts';
import { ClusterRoles, ConfigMaps, Crds } from '../../src/kube/builtins.ts';
import { toItem } from '../../src/kube/objects.ts';
import { createReader, sievesAround } from '../../src/kube/reader/reader.ts';
import { findStuck } from '../../src/scan/stuck.ts';
import { engine, said } from '../support/engine.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { addRevisions, helmRelease, plain } from '../support/helm.ts';
import {
  configMap,
  crd,
  kettle,
  manifest,
  namespace,
  ownedBy,
  pod,
  podSpec,
  uniqueName,
} from '../support/manifests.ts';
import { heldAtTheEnd, heldThroughout } from '../support/owners.ts';
import { createAll, inNamespace, sharedPlane } from '../support/scenario.ts';

const plane = sharedPlane();
const clusterRole = (name) => manifest('rbac.authorization.k8s.io/v1', 'ClusterRole', { name });
const namesIn = ({ inventory }, namespace) =>
  inventory.resources.flatMap((group) => (group.namespace === namespace ? group.names : []));

async function requestsOf(work) {
  const proxy = await startFaultProxy(plane);
  const result = await work(engine(plane, { kubeconfig: proxy.kubeconfig })).finally(proxy.stop);
  return [proxy.seen, result];
}

// They sort first, and fill the first page of a cluster-wide list and more.
beforeAll(async () => {
  const [, owner] = await createAll(plane, namespace('a-crowd'), configMap('a-crowd', 'owner'));
  await pLimit(16).map(Array.from({ length: 300 }), (_, index) =>
    plane.admin.create(configMap('a-crowd', `item-${index}`, { ownerReferences: ownedBy(owner) })),
  );
});

test.concurrent('what cannot matter is left out of a page, and the list goes on behind it', async () => {
  const [name] = await inNamespace(plane, (name) => configMap(name, 'own'));
  const [seen, found] = await requestsOf((unstick) =>
    unstick.using(async (cluster) => {
      const sieve = sievesAround([name], (await createReader(cluster)).discovery, cluster.rules)();
      const all = [];
      for await (const { items } of pages(cluster.kube, ConfigMaps, { sieve })) all.push(items);
      return all;
    }),
  );
  expect(seen.at(-1).headers.accept).toContain('protobuf');
  expect(found.flat().filter(({ metadata }) => metadata.namespace === 'a-crowd')).toEqual([]);
  expect(found.flat().map(({ metadata }) => `${metadata.namespace}/${metadata.name}`)).toContain(`${name}/own`);
});

test('a list as protobuf gives the same items as one in JSON, and no part of it passes for a list', async () => {
  const [name, owner] = await inNamespace(plane, (name) => configMap(name, 'owner'));
  const group = `${name}.example.test`;
  const metadata = {
    labels: { empty: '', 'a.b/c': 'd' },
    annotations: { 'unstick/protected': 'żółć 🫖', 'helm.sh/hook': '' },
    ownerReferences: [{ ...ownedBy(owner)[0], controller: true, blockOwnerDeletion: false }],
    finalizers: ['a.test/one', 'b.test/two'],
  };
  const spec = { ...podSpec, nodeName: 'none', terminationGracePeriodSeconds: 5e9 };
  const [definition, ...held] = await createAll(
    plane,
    crd(group),
    kettle(group, name, 'one'),
    pod(name, 'slow', spec, metadata),
  );
  for (const object of held) await plane.admin.delete(object);

  await plane.unstick.using(async (cluster) => {
    const { kube } = cluster;
    const { served } = await createReader(cluster);
    const lists = [
      [served('pods'), { namespace: name }],
      [served(`kettles.${group}`), { namespace: name }],
      [Crds, { fieldSelector: `metadata.name=${definition.metadata.name}` }],
      [ClusterRoles, { labelSelector: 'kubernetes.io/bootstrapping' }],
    ];
    const accept = 'application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';
    const compactly = (type, { namespace, ...query }) =>
      kube.bytes({ path: collectionPath(type, namespace), query, accept });
    for (const [type, options] of lists) {
      const compact = decodePage(await compactly(type, options)).items.map((one) => toItem(type, one));
      expect(compact.length).toBeGreaterThan(0);
      expect(compact).toEqual(await listObjects(kube, type, options, (one) => toItem(type, one)));
    }
    const body = await compactly(...lists[0]);
    expect(isProtobuf(body)).toBe(true);
    // The envelope ends with two empty fields.
    const parts = Array.from({ length: body.length - 4 }, (_, end) => decodePage(body.subarray(0, end)));
    expect(parts.filter(Boolean)).toEqual([]);
  });
});

test.for([
  ['a Namespace', 'ns', namespace, {}],
  ['a Namespace, by its kind in lower case', 'ns', namespace, { kind: 'namespace' }],
  ['a ClusterRole', 'clusterrole', clusterRole, {}],
  ['a ClusterRole with a bracket in its name', 'clusterrole', (name) => clusterRole(`${name}]`), {}],
])('a dependent of %s is found in another namespace, and so is its own', async ([, word, make, spelling]) => {
  const [name] = await inNamespace(plane);
  const [owner] = await createAll(plane, make(uniqueName()));
  const ownerReferences = [{ ...ownedBy(owner)[0], ...spelling }];
  const [child] = await createAll(
    plane,
    manifest('v1', 'PodTemplate', { namespace: name, name: 'child', ownerReferences }, { template: { spec: podSpec } }),
  );
  await createAll(plane, configMap(name, 'grandchild', { ownerReferences: ownedBy(child) }));
  expect(namesIn(await plane.unstick.plan(`${word} '${owner.metadata.name}'`), name)).toEqual(['child', 'grandchild']);
});

test.concurrent('dependents in many namespaces do not cost a list of every type in each', async () => {
  const [owner] = await createAll(plane, clusterRole(uniqueName()));
  for (let index = 0; index < 15; index++)
    await inNamespace(plane, (name) => configMap(name, 'copy', { ownerReferences: ownedBy(owner) }));
  const [seen, plan] = await requestsOf((unstick) => unstick.plan(`clusterrole ${owner.metadata.name}`));
  expect(plan.inventory.resources).toHaveLength(16);
  expect(seen.filter(({ path }) => path.endsWith('/limitranges')).length).toBeLessThan(8);
});

test.concurrent('a chain in which every link is held is cleared without an inspection for each', async () => {
  const { words, links } = await heldThroughout(plane, 40, 'example.test/hold');
  const [seen, { attempt }] = await requestsOf((unstick) => unstick.apply(words));
  expect(attempt.outcome).toBe('done');
  expect(await plane.admin.get(links.at(-1))).toBeUndefined();
  expect(seen.filter(({ path }) => path === '/api/v1/namespaces').length).toBeLessThan(25);
});

test.concurrent('a scan takes a chain in foreground deletion for one target', async () => {
  const { name } = await heldAtTheEnd(plane, 15, 'example.test/hold');
  const { targets } = await plane.unstick.using(async (cluster) => findStuck(await createReader(cluster)));
  expect(targets.filter(({ namespace }) => namespace === name).map(({ name }) => name)).toEqual(['link-0']);
});

test.concurrent('the size of a backup of huge Secrets is told from a few of them', async () => {
  const [name] = await inNamespace(plane);
  await pLimit(3).map(Array.from({ length: 16 }), (_, index) => {
    const data = { value: randomBytes(2 ** 19).toString('base64') };
    return plane.admin.create(manifest('v1', 'Secret', { namespace: name, name: `s${index}` }, { data }));
  });
  const [seen, plan] = await requestsOf((unstick) => unstick.plan(`ns ${name}`));
  expect(said(plan.notes[0])).toMatch(/The backup will be about 8(\.\d)? MiB/);
  expect(seen.filter(({ path }) => path.includes(`${name}/secrets/`))).toHaveLength(8);
});

test.concurrent('an object that only one old revision of many names still goes with the release', async () => {
  const release = await helmRelease(plane, 4);
  await release.install([plain('of-revision-1')]);
  await addRevisions(plane, release, 30);
  await createAll(plane, configMap(release.name, 'of-revision-17'));
  const names = namesIn(await plane.unstick.plan(release.words), release.name);
  expect(names.filter((name) => name.startsWith('of-')).sort()).toEqual(['of-revision-1', 'of-revision-17']);
});
