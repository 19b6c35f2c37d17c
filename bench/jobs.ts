import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { flatMapAsync } from '../src/collections.ts';
import { startAdmissionServer } from '../test/support/admission-server.ts';
import { startAws } from '../test/support/aws.ts';
import { startGitHub } from '../test/support/github/index.ts';
import { helmRelease } from '../test/support/helm.ts';
import { deployLambda } from '../test/support/hosts.ts';
import { configMap, kettle, manifest, namespace, uniqueName, webhook } from '../test/support/manifests.ts';
import { until } from '../test/support/processes.ts';
import { checkOneApp } from './check.ts';
import { application, GROUP, many, settings } from './cluster.ts';
import { comments } from './comments.ts';
import { fleet } from './fleet.ts';
import { leftovers } from './leftovers.ts';
import { alone, contest, faster, scaling, timed, within } from './measure.ts';
import { remedies } from './remedies.ts';
import { scale } from './scale.ts';
import { teardown } from './teardown.ts';

const planOf = (name) => `unstick plan ns ${name} --stuck-after 0s`;
const clear = (name, flags = '') => `unstick apply ns ${name} --stuck-after 0s --yes ${flags}`;

async function typesIn({ shell }) {
  const { stdout } = await shell('kubectl api-resources --verbs=list --namespaced -o name');
  return stdout.trim().split('\n');
}
const getAll = (types, name) => `kubectl get ${types.join(',')} -n ${name} -o name`;
const script = (types, name) =>
  `${getAll(types, name)} | xargs -P16 -n10 kubectl patch -n ${name} --type=merge -p '{"metadata":{"finalizers":null}}' && kubectl wait --for=delete ns/${name} --timeout=600s`;

/** The namespace controller looks again every 8 s or so. Each contender starts at the same three points of that cycle. */
async function clearing(lab, route, count) {
  const types = await typesIn(route);
  const from = (line) => async (run) => {
    const name = await lab.stuck(count);
    await sleep(500 + run * 3000);
    return route.time(line(name));
  };
  return contest(
    3,
    from(clear),
    from((name) => script(types, name)),
  );
}

/** Each job gives rows of the table, and leaves no namespace behind to slow the next. */
export const jobs = {
  leftovers,
  fleet,
  teardown,
  ...comments,
  ...remedies,
  ...scale,

  async plan(lab, route) {
    const [name, small, types] = await Promise.all([lab.stuck(1000), lab.stuck(3), typesIn(route)]);
    const rivals = (one) => [() => route.time(planOf(one)), () => route.time(getAll(types, one))];
    const [ours, theirs, oursSmall, theirsSmall] = await contest(
      route.isFar ? 3 : 7,
      ...rivals(name),
      ...rivals(small),
    );
    await route.shell(clear(`${name} ${small}`));
    return [
      faster('Plan 1,000 held objects', ours, theirs, 'one `kubectl get`'),
      faster('Plan 3 held objects', oursSmall, theirsSmall, 'one `kubectl get`'),
    ];
  },

  clear: async (lab, route) => [faster('Clear 1,000 held objects', ...(await clearing(lab, route, 1000)), 'script')],

  async small(lab, route) {
    const [ours, theirs] = await clearing(lab, route, 3);
    return [faster('Clear 3 held objects', ours, theirs, 'script')];
  },

  /** Helm does not wait for what Kubernetes has made of a release's objects, so the next run has to. */
  async helm({ plane }, route) {
    const { admin } = plane;
    const madeIn = async (name) => {
      const types = [
        ['v1', 'Pod'],
        ['v1', 'Endpoints'],
        ['discovery.k8s.io/v1', 'EndpointSlice'],
        ['apps/v1', 'ReplicaSet'],
      ];
      return (await flatMapAsync(types, (type) => admin.list(...type, name))).length;
    };
    const uninstall = (objectsIn, made, line) => async () => {
      const { name, install } = await helmRelease(plane, 4);
      await install(objectsIn(name, 500));
      await until(async () => (await madeIn(name)) >= made);
      await sleep(made ? 3000 : 0);
      const took = await route.time(line(name));
      await until(async () => (await madeIn(name)) === 0);
      return took;
    };
    const rivals = (...release) =>
      contest(
        3,
        uninstall(...release, (name) => `unstick apply helm ${name} -n ${name} --delete --yes`),
        uninstall(...release, (name) => `helm uninstall ${name} -n ${name} --wait`),
      );
    return [
      faster('Uninstall 500 objects of ten kinds', ...(await rivals(application, 200)), 'Helm 4 `--wait`'),
      faster('Uninstall 500 that own nothing', ...(await rivals(settings, 0)), 'Helm 4 `--wait`'),
    ];
  },

  /** Both start with the namespace gone. kubectl gets the same manifests as JSON, which it reads fastest. */
  async restore({ plane }, route) {
    const name = uniqueName('bench');
    const objects = [namespace(name), ...Array.from({ length: 1000 }, (_, index) => configMap(name, `c${index}`))];
    const file = join(plane.dir, `${name}.json`);
    writeFileSync(file, objects.map((object) => JSON.stringify(object)).join('\n'));
    await route.shell(`kubectl create -f ${file}`);
    const remove = () => route.shell(clear(name, '--delete'));
    const [, id] = /unstick restore (\w{8})/.exec((await remove()).stdout);
    const bringBack = (line) => async () => {
      const took = await route.time(line);
      assert.equal((await plane.admin.list('v1', 'ConfigMap', name)).filter(({ data }) => data.colour).length, 1000);
      await remove();
      return took;
    };
    const times = await contest(
      route.isFar ? 1 : 5,
      bringBack(`unstick restore ${id} --yes`),
      bringBack(`kubectl create -f ${file}`),
    );
    return [faster('Restore 1,000 objects', ...times, '`kubectl create -f`')];
  },

  async hanging(lab, route) {
    const { plane } = lab;
    const [name, server] = await Promise.all([lab.stuck(1000), startAdmissionServer(plane)]);
    const gate = await plane.admin.create(
      webhook(name, {
        namespaces: [name],
        rule: { apiGroups: [GROUP] },
        clientConfig: server.clientConfig('hang'),
        timeoutSeconds: 10,
      }),
    );
    const [planned, cleared] = [await route.time(planOf(name)), await route.time(clear(name, '--force'))];
    await plane.admin.delete(gate);
    server.stop();
    const remark = 'its timeout: 10 s';
    return [alone('Plan 1,000 behind a hanging webhook', planned, remark), alone('Clear them', cleared, remark)];
  },

  async large(lab, route) {
    const sizes = [];
    for (const count of [1000, 10_000]) {
      const name = await lab.stuck(count);
      sizes.unshift({ plan: await route.weigh(planOf(name)), clear: await route.weigh(clear(name)) });
    }
    return [
      scaling('Plan 10,000 objects', ...sizes.map((size) => size.plan)),
      scaling('Clear them', ...sizes.map((size) => size.clear)),
    ];
  },

  /** These last two leave their objects, which every route then shares. */
  async scan(lab, route) {
    lab.crowd ??= await many(500, async (index) => {
      const name = `crowd-${index}`;
      await lab.plane.admin.create(namespace(name));
      const held = await lab.plane.admin.create(kettle(GROUP, name, 'one'));
      if (index % 10 === 0) await lab.plane.admin.delete(held);
    });
    await until(() => lab.plane.admin.send('GET', '/api/v1/namespaces/crowd-499/configmaps/kube-root-ca.crt'));
    const types = await typesIn(route);
    const times = await contest(
      3,
      () => route.time('unstick scan --stuck-after 0s'),
      () => route.time(`kubectl get ${types.join(',')} -A -o name`),
    );
    return [faster('Scan 500 namespaces, 50 stuck objects', ...times, 'one `kubectl get -A`')];
  },

  check: checkOneApp,

  async secrets(lab, route) {
    const data = { value: randomBytes(32 * 1024).toString('base64') };
    const finalizers = [`${GROUP}/hold`];
    async function fill(name, count) {
      await lab.plane.admin.create(namespace(name));
      await many(count, (index) =>
        lab.plane.admin
          .create(manifest('v1', 'Secret', { namespace: name, name: `s${index}`, finalizers }, { data }))
          .then(() => undefined),
      );
    }
    lab.vaults ??= await Promise.all([fill('vault-large', 10_000), fill('vault-small', 1000)]);
    return [
      scaling(
        'Plan 10,000 Secrets of 32 KiB',
        await route.weigh(planOf('vault-large')),
        await route.weigh(planOf('vault-small')),
      ),
    ];
  },
};

/** Jobs that never reach a cluster. */
export async function startUp({ routes: { loopback } }) {
  const github = await startGitHub();
  const aws = await startAws({ 'unstick/webhook-secret': github.env.WEBHOOK_SECRET });
  const repo = github.repository();
  const [delivery] = await github.withheld(() => repo.comment('alice', repo.openPull('alice'), '/unstick ns payments'));
  const { receiver } = deployLambda(aws, github.env);
  const cold = () => timed(async () => assert.equal((await receiver(delivery)).result.statusCode, 202));
  const [empty, help, lambda] = await contest(
    21,
    () => loopback.time("node -e ''"),
    () => loopback.time('unstick --help'),
    cold,
  );
  await Promise.all([github.stop(), aws.stop()]);
  return [
    within('`unstick --help`', help, empty, 'empty Node'),
    within('Lambda, cold start to 202', lambda, empty, 'empty Node'),
  ];
}
