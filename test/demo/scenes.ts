import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { t, words } from '../../src/text/text.ts';
import { binaries } from '../support/binaries.ts';
import { configMap, crd, deployment, manifest, namespace } from '../support/manifests.ts';
import { exec } from '../support/processes.ts';
import {
  chaosExperiment,
  cleanUp,
  keysOf,
  operatorGone,
  selfOperated,
  undecryptableSecret,
} from '../support/states.ts';
import { claimOn, playStorage } from '../support/storage.ts';
import { say, showCommand } from './stage.ts';

const kubectl = async (plane, line) => showCommand(`kubectl ${line}`, await plane.kubectl(line.split(' ')));

/** Asks etcd itself, because the API can hide what is stranded. */
async function proveGone(keys, what) {
  assert.deepEqual(await keys, [], `etcd still holds keys of ${what}`);
  say(t`✓ etcd holds no key of ${words(what)}.`);
}

const keysWith = async (plane, part) => (await plane.etcdKeys()).filter((key) => key.includes(part));

async function stuckNamespace({ plane, play }) {
  const { bystander } = await operatorGone(plane, 'payments', 'example.com');
  await kubectl(plane, 'get namespace payments');
  await kubectl(plane, 'get all -n payments');
  await play('ns payments');
  assert.deepEqual(await plane.admin.get(bystander), bystander, 'a bystander was changed');
  await proveGone(keysOf(plane, 'payments'), 'namespace payments');
}

async function chaosBlade({ plane, play }) {
  await chaosExperiment(plane, 'cpu-load');
  await kubectl(plane, 'get blade cpu-load -o custom-columns=NAME:.metadata.name,PHASE:.status.phase');
  const incident = await play('blade cpu-load', { staysOpen: true });
  assert.equal(incident.state, 'open', 'the incident closed although the load continues');
  await proveGone(
    (await keysWith(plane, '/chaosblades/')).filter((key) => key.endsWith('/cpu-load')),
    'blade cpu-load',
  );
}

/** A release whose manifest names an API version that the cluster has stopped serving since. */
async function helmRelease({ plane, play }) {
  const chart = join(plane.dir, 'chart');
  const toaster = crd('example.org', 'Toaster');
  mkdirSync(join(chart, 'templates'), { recursive: true });
  const files = {
    'Chart.yaml': { apiVersion: 'v2', name: 'web', version: '1.0.0' },
    'templates/settings.yaml': configMap('shop', 'web-settings'),
    'templates/toaster.yaml': manifest('example.org/v1', 'Toaster', { name: 'web-toaster' }),
  };
  for (const [name, content] of Object.entries(files)) writeFileSync(join(chart, name), JSON.stringify(content));
  const program = join(await binaries('helm3'), 'helm');
  // Each call has its own discovery cache, as it would if the cluster's upgrade lay between them.
  const helm = (verb, ...args) =>
    exec(program, [verb, ...args, '-n', 'shop'], {
      env: { KUBECONFIG: plane.adminKubeconfig, KUBECACHEDIR: join(plane.dir, verb) },
    });

  await Promise.all([namespace('shop'), toaster].map((object) => plane.admin.create(object)));
  await plane.admin.list('example.org/v1', 'Toaster');
  const installed = await helm('install', 'web', chart);
  assert.equal(installed.code, 0, installed.stderr);
  const [v1] = toaster.spec.versions;
  await plane.admin.patch(toaster, {
    spec: {
      versions: [
        { ...v1, served: false, storage: false },
        { ...v1, name: 'v2' },
      ],
    },
  });
  await plane.admin.list('example.org/v2', 'Toaster');

  const uninstalled = await helm('uninstall', 'web');
  showCommand('helm uninstall web -n shop', uninstalled);
  assert.notEqual(uninstalled.code, 0, 'helm was expected to fail');
  await play('helm web -n shop');
  await proveGone(
    (await keysWith(plane, '/shop/')).filter((key) => key.includes('web')),
    'release web',
  );
}

/** `kubectl delete namespace` would stop the operator before it had cleaned up. The demo plays that operator. */
async function liveNamespace({ plane, play }) {
  const { workload, held } = await selfOperated(plane, 'kitchen', 'example.net');
  await kubectl(plane, 'get deployments,kettles.example.net -n kitchen');
  const [live] = await Promise.all([
    cleanUp(plane, held, [namespace('kitchen'), workload]),
    play('ns kitchen', { staysOpen: true }),
  ]);
  assert.deepEqual(live, ['Namespace', 'Deployment'], 'the operator went before its cleanup');
  say(t`✓ The operator and its namespace were still live when Kettle one was cleaned up.`);
  await proveGone(keysOf(plane, 'kitchen'), 'namespace kitchen');
}

async function wrongNamespace({ plane, play, undo }) {
  await plane.admin.create(namespace('orders'));
  await Promise.all(
    [configMap('orders', 'settings'), deployment('orders', 'api')].map((one) => plane.admin.create(one)),
  );
  const storage = await playStorage(plane);
  const { claim } = await storage.claim(claimOn('orders', 'data'), 'order 1: two kettles');
  say(t`The claim's volume has the policy Delete, and a file on it.`);
  await undo(await play('ns orders --keep-data 7d'));
  const text = storage.read(await storage.volumeOf(claim));
  await storage.stop();
  assert.equal(text, 'order 1: two kettles');
  await kubectl(plane, 'get deployment,configmap,pvc -n orders');
  assert.deepEqual((await plane.admin.get(configMap('orders', 'settings'))).data, { colour: 'red' });
  say(t`✓ Namespace orders is back, and the file on its volume still says ${text}.`);
}

async function closedPreview({ plane, repo, merge }) {
  const pull = repo.openPull('alice');
  const name = `shop-pr-${pull}`;
  await plane.admin.create(namespace(name));
  await plane.admin.create(configMap(name, 'settings'));
  await kubectl(plane, `get namespace ${name}`);
  await merge(pull);
  await proveGone(keysOf(plane, name), `namespace ${name}`);
}

async function lostKey({ plane, play }) {
  await undecryptableSecret(plane, 'vault');
  await kubectl(plane, 'delete secret sealed -n vault');
  await play('ns vault');
  await proveGone(keysOf(plane, 'vault'), 'namespace vault');
}

/** The unreadable Secret comes last, because it breaks every cluster-wide list of Secrets. */
export const scenes = {
  'A namespace is stuck in Terminating, and looks empty': stuckNamespace,
  'A chaos experiment cannot be stopped': chaosBlade,
  'A release that helm cannot uninstall': helmRelease,
  'A live namespace holds its own operator, which has to clean up first': liveNamespace,
  'The wrong namespace is deleted, and comes back with its data': wrongNamespace,
  'A pull request is merged, and its preview goes by itself': closedPreview,
  'A Secret whose encryption key is lost: only etcd can help': lostKey,
};
