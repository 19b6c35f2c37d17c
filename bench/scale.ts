import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { Etcd3 } from 'etcd3';
import pLimit from 'p-limit';
import { groupOf } from '../src/kube/objects.ts';
import { addRevisions, helmRelease } from '../test/support/helm.ts';
import { crd, deployment, manifest, namespace, pod, secret, uniqueName } from '../test/support/manifests.ts';
import { chainOfOwners, heldAtTheEnd, heldThroughout } from '../test/support/owners.ts';
import { until } from '../test/support/processes.ts';
import { application, GROUP, many } from './cluster.ts';
import { startLab } from './lab.ts';
import { contest, faster, median, seconds } from './measure.ts';
import { largeRestore, largeRestoreByComment } from './restore.ts';

const TEAMS = 100;
const team = (index) => `team-${String(index).padStart(3, '0')}`;

/** What a Deployment's pod usually has. Its `managedFields` make up most of what a list of metadata returns. */
function typicalPod(home, owner, index) {
  const container = {
    name: 'main',
    image: 'none.invalid/idle',
    ports: [{ containerPort: 8080 }],
    env: [{ name: 'MODE', value: 'serve' }],
    resources: { requests: { cpu: '10m', memory: '16Mi' } },
  };
  const { name, uid } = owner.metadata;
  const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'Deployment', name, uid, controller: true }];
  return pod(home, `${name}-${index}`, { containers: [container] }, { labels: { app: name }, ownerReferences });
}

function binding(home, name, role) {
  return manifest(
    'rbac.authorization.k8s.io/v1',
    'RoleBinding',
    { namespace: home, name: `${name}-${role}` },
    {
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: role },
      subjects: [{ kind: 'ServiceAccount', name, namespace: home }],
    },
  );
}

/**
 * Each team has 50 Deployments, 100 RoleBindings and 300 Pods, and each Deployment's account may view and edit its
 * namespace. The first two are made through the API. The others are their copies in etcd, which is quicker.
 */
export async function addCrowd(plane, { marked = (object) => object, from = 0, to = TEAMS } = {}) {
  const { admin } = plane;
  await many(to - from, (index) => admin.create(namespace(team(from + index))));
  await many(from ? 0 : 100, async (index) => {
    const [home, name] = [team(index % 2), `app-${index}`];
    const owner = await admin.create(marked(deployment(home, name, 0, { serviceAccountName: name })));
    for (const role of ['view', 'edit']) await admin.create(marked(binding(home, name, role)));
    for (let replica = 0; replica < 6; replica++) await admin.create(typicalPod(home, owner, replica));
  });
  const { endpoints, ca, cert, key } = plane.etcd;
  const [rootCertificate, certChain, privateKey] = [ca, cert, key].map((pem) => Buffer.from(pem));
  const etcd = new Etcd3({ hosts: endpoints, credentials: { rootCertificate, certChain, privateKey } });
  for (const type of ['deployments', 'rolebindings', 'pods']) {
    const originals = await many(2, (index) =>
      etcd
        .getAll()
        .prefix(`/registry/${type}/${team(index)}/`)
        .strings('latin1'),
    );
    for (let index = Math.max(from, 2); index < to; index++) {
      // Names and UIDs keep their length, so the stored protobuf stays valid.
      const copy = (text) =>
        text.replaceAll(team(index % 2), team(index)).replace(UID_START, String(index).padStart(4, '0'));
      const puts = Object.entries(originals[index % 2]).map(([name, value]) => ({
        request_put: { key: Buffer.from(copy(name)), value: Buffer.from(copy(value), 'latin1') },
      }));
      await many(Math.ceil(puts.length / 100), (part) =>
        etcd.kv.txn({ success: puts.slice(part * 100, part * 100 + 100) }),
      );
    }
    const path = { deployments: 'apis/apps/v1', rolebindings: 'apis/rbac.authorization.k8s.io/v1', pods: 'api/v1' }[
      type
    ];
    const cached = `/${path}/namespaces/${team(to - 1)}/${type}?resourceVersion=0`;
    const whole = Object.keys(originals[0]).length;
    await until(async () => (await admin.send('GET', cached)).items.length === whole, 600_000);
  }
  etcd.close();
}

const UID_START = /[0-9a-f]{4}(?=[0-9a-f]{4}(-[0-9a-f]{4}){3}-[0-9a-f]{12})/g;

/** Secrets that do not compress. */
async function largeSecrets({ admin }) {
  const name = uniqueName('bench');
  await admin.create(namespace(name));
  await pLimit(3).map(Array.from({ length: 60 }), async (_, index) => {
    const data = { value: randomBytes(1_000_000).toString('base64') };
    await admin.create(manifest('v1', 'Secret', { namespace: name, name: `s${index}` }, { data }));
  });
  return name;
}

/** A release of 100 objects and a dashboard of 300 kB, which every upgrade changes. */
async function longHistory(plane) {
  const release = await helmRelease(plane, 4);
  const panels = Array.from({ length: 3000 }, (_, index) => `panel ${index} ${'of a dashboard '.repeat(6)}`);
  const data = { revision: 'revision-1', panels: panels.join('\n') };
  await release.install([
    ...application(release.name, 100),
    manifest('v1', 'ConfigMap', { name: 'dashboard' }, { data }),
  ]);
  await addRevisions(plane, release, 200);
  return release.words;
}

const cost = ({ cpu, megabytes }) => `${seconds(cpu)} of CPU, ${Math.round(megabytes)} MB`;
const row = (job, weight, remark = '') => [job, cost(weight), remark, ''];

/** The API server's seconds of processor time so far, and the bytes that it has sent. */
async function served({ kubectl }) {
  const { stdout } = await kubectl(['get', '--raw', '/metrics']);
  const total = (name) =>
    [...stdout.matchAll(new RegExp(`^${name}\\b.* (\\S+)$`, 'gm'))].reduce((sum, [, value]) => sum + Number(value), 0);
  return [total('process_cpu_seconds_total'), total('apiserver_response_sizes_sum')];
}

/** The medians of several runs, and what one costs the API server. */
async function typical(plane, route, line, runs) {
  const [all, before] = [[], await served(plane)];
  for (let run = 0; run < runs; run++) all.push(await route.weigh(line));
  const [serverCpu, bytes] = (await served(plane)).map((after, index) => (after - before[index]) / runs);
  const [elapsed, cpu, megabytes] = ['seconds', 'cpu', 'megabytes'].map((key) => median(all.map((one) => one[key])));
  return { elapsed, cpu, megabytes, server: `API server: ${seconds(serverCpu)}, ${(bytes / 1e6).toFixed(1)} MB sent` };
}

/** These weigh unstick's own process, which no route changes, and each needs a cluster that has nothing else. */
const inOwnLab = (job) => async (shared, route) => {
  if (route !== shared.routes.loopback) return [];
  const lab = await startLab();
  return job(lab, lab.routes.loopback).finally(lab.plane.stop);
};

/** The same commands alone, and then among each of these numbers of teams. */
const crowd =
  (sizes) =>
  async ({ plane, stuck }, route) => {
    const jobs = {
      'Plan a stuck namespace of 3 objects': `unstick plan ns ${await stuck(3)} --stuck-after 0s`,
      'Plan a live namespace': 'unstick plan ns operator-0',
      Scan: 'unstick scan',
    };
    await plane.stopControllers();
    const [rows, alone] = [[], {}];
    for (const [index, to] of [0, ...sizes].entries()) {
      if (to) await addCrowd(plane, { from: sizes[index - 2], to });
      for (const [job, line] of Object.entries(jobs)) {
        const weight = await typical(plane, route, line, to > TEAMS ? 3 : 5);
        alone[job] ??= weight;
        const times = (key) => `${(weight[key] / alone[job][key]).toFixed(1)}x`;
        rows.push([
          `${job}, ${to ? `among ${(to * 450).toLocaleString('en')} others` : 'alone'}`,
          `${seconds(weight.elapsed)}, ${cost(weight)}`,
          weight.server,
          to ? `${times('cpu')} the CPU, ${times('megabytes')} the memory` : '',
        ]);
      }
    }
    return rows;
  };

const teamOf = ({ metadata }) => Number(metadata.namespace.replace('team-', ''));

/** Helm has deployed the objects of the even teams, and Argo CD those of the odd ones. */
function deployed(object) {
  const { name, namespace: home } = object.metadata;
  const annotations =
    teamOf(object) % 2
      ? { 'argocd.argoproj.io/tracking-id': `${home}:${groupOf(object.apiVersion)}/${object.kind}:${home}/${name}` }
      : { 'meta.helm.sh/release-name': home, 'meta.helm.sh/release-namespace': home };
  return { ...object, metadata: { ...object.metadata, annotations } };
}

/** The crowd with its releases and Applications. One Application is missing, and ten bindings have lost their namespace. */
export async function addDeployedCrowd(plane) {
  const { admin } = plane;
  await admin.create(crd('argoproj.io', 'Application'));
  await plane.stopControllers();
  await addCrowd(plane, { marked: deployed });
  await many(TEAMS - 1, (index) => {
    const name = team(index);
    const record = secret(name, `sh.helm.release.v1.${name}.v1`, {
      labels: { owner: 'helm', name, status: 'deployed' },
    });
    return admin.create(index % 2 ? manifest('argoproj.io/v1', 'Application', { namespace: 'default', name }) : record);
  });
  await many(10, (index) => {
    const dangling = binding(`retired-${index}`, 'ci', 'edit');
    return admin.create({ ...dangling, metadata: { namespace: team(index), name: 'retired' } });
  });
}

async function found({ plane }, route) {
  await addDeployedCrowd(plane);
  const listed = JSON.parse((await route.shell('unstick leftovers -o json')).stdout);
  assert.deepEqual([listed.found.length, listed.unchecked], [11, []]);
  const types = (await route.shell('kubectl api-resources --verbs=list -o name')).stdout.trim().split('\n');
  let megabytes = 0;
  async function ours() {
    const weight = await route.weigh('unstick leftovers');
    megabytes = Math.max(megabytes, weight.megabytes);
    return weight.seconds;
  }
  const times = await contest(3, ours, () => route.time(`kubectl get ${types.join(',')} -A -o name`));
  const [job, time, ...rest] = faster('Find leftovers among 45,000 objects', ...times, 'one `kubectl get -A`');
  return [[job, `${time}, ${Math.round(megabytes)} MB`, ...rest]];
}

async function chains({ plane }, route) {
  const finalizer = `${GROUP}/hold`;
  const kinds = {
    live: () => chainOfOwners(plane, 1000),
    'in foreground deletion': () => heldAtTheEnd(plane, 1000, finalizer),
    'each held': () => heldThroughout(plane, 1000, finalizer),
  };
  const rows = [];
  for (const [kind, make] of Object.entries(kinds)) {
    const { words, links } = await make();
    const planned = await route.weigh(`unstick plan ${words} --stuck-after 0s`);
    const cleared = await route.weigh(`unstick apply ${words} --stuck-after 0s --delete --yes`);
    assert.equal(await plane.admin.get(links.at(-1)), undefined);
    rows.push(
      row(`Plan a chain of 1,000 owners, ${kind}`, planned, `${planned.stdout.split('\n').length} lines`),
      row('Clear it', cleared, `${seconds(cleared.seconds)} in all`),
    );
  }
  return rows;
}

async function bulk({ plane }, route) {
  const [toFile, toCluster, release] = [await largeSecrets(plane), await largeSecrets(plane), await longHistory(plane)];
  const remove = (words) => `unstick apply ${words} --delete --yes`;
  // Only with etcd's own word on its quota does a backup of this size go into the cluster.
  const etcd = Object.entries(plane.etcdEnv)
    .map((pair) => pair.join('='))
    .join(' ');
  return [
    row('Plan 60 Secrets of 1 MB', await route.weigh(`unstick plan ns ${toFile}`)),
    row(
      'Delete them, with a backup in a file',
      await route.weigh(remove(`ns ${toFile} --backup-to ${join(plane.dir, 'backup')}`)),
    ),
    row('The same, with a backup in the cluster', await route.weigh(`${etcd} ${remove(`ns ${toCluster}`)}`)),
    row('Plan a release with 200 revisions', await route.weigh(`unstick plan ${release}`)),
    row('Uninstall it', await route.weigh(remove(release))),
  ];
}

export const scale = {
  crowd: inOwnLab(crowd([TEAMS, 10 * TEAMS])),
  found: inOwnLab(found),
  chains: inOwnLab(chains),
  bulk: inOwnLab(bulk),
  undo: inOwnLab(largeRestore),
  'undo-server': inOwnLab(largeRestoreByComment),
};
