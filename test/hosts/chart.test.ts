import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { rbacFiles } from '../../scripts/rbac.ts';
import { chart, exampleWith, helm, install } from '../support/chart.ts';
import { startControlPlane } from '../support/control-plane.ts';
import { runUnstick, shipped } from '../support/hosts.ts';
import { manifest, webhook } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { kettleNamespace, keysOf, operator, operatorGone } from '../support/states.ts';

let plane;
beforeAll(async () => {
  plane = await startControlPlane();
});
afterAll(() => plane.stop());

const TOKEN = '/var/run/secrets/kubernetes.io/serviceaccount/token';
const image = { repository: 'unstick' };
const repositories = ['acme/platform'];
const staging = (settings) => ({ config: { clusters: { staging: settings } } });

const approvalOf = (plan) => /\/unstick approve [0-9a-f]{8}/.exec(plan)[0];

/** `doctor` finds nothing to fix but the hazards that the scenarios here build, which are all in example.test. */
async function expectHealthy(app) {
  const { stdout } = await runUnstick(['doctor'], app.container.hostEnv);
  expect(stdout).toMatch(/Cluster staging\s+(ok|FIX).*GitHub App\s+ok/s);
  expect(stdout.split('\n').filter((line) => /^\s*FIX/.test(line) && !line.includes('.example.test'))).toEqual([]);
}

describe.concurrent('installed with real Helm', () => {
  test('it does the main job with its own token, and an uninstall keeps the backup and the record', async (context) => {
    const values = staging({ stuckAfter: '0s' });
    const [app, stuck] = await Promise.all([
      install(plane, context, { home: 'unstick-system', values }),
      operatorGone(plane),
    ]);
    expect(app.notes).toContain('https://unstick.example.com/api/github/webhooks');
    await until(() => app.may('delete'));
    const server = await app.serve();

    const [container] = app.pod.spec.containers;
    const [service] = await plane.admin.list('v1', 'Service', app.home);
    const [ingress] = await plane.admin.list('networking.k8s.io/v1', 'Ingress', app.home);
    const [{ path, backend }] = ingress.spec.rules[0].http.paths;
    const [{ name: port, containerPort }] = container.ports;
    expect(app.container.env).toMatchObject({ HOST: '0.0.0.0', PORT: String(containerPort) });
    expect(app.pod.metadata.labels).toMatchObject(service.spec.selector);
    expect(service.spec.ports[0].targetPort).toBe(port);
    expect(backend.service).toEqual({ name: service.metadata.name, port: { name: service.spec.ports[0].name } });
    expect(path).toBe(new URL(server.url).pathname);
    for (const { httpGet } of [container.startupProbe, container.readinessProbe, container.livenessProbe]) {
      expect([httpGet.port, (await fetch(new URL(httpGet.path, server.url))).status]).toEqual([port, 200]);
    }

    const token = join(app.container.root, TOKEN);
    const { exp, iat } = JSON.parse(Buffer.from(readFileSync(token, 'utf8').split('.')[1], 'base64url'));
    expect(exp - iat).toBe(3600);
    writeFileSync(token, 'expired');
    expect(await server.say('alice', `/unstick ns ${stuck.name}`)).not.toContain('/unstick approve');
    await app.container.mount();
    const approval = approvalOf(await server.say('alice', `/unstick ns ${stuck.name}`));
    expect(await server.say('bob', approval)).toContain('Done in');
    expect(await keysOf(plane, stuck.name)).toEqual([]);
    await expectHealthy(app);

    await app.release('uninstall', 'unstick');
    await until(async () => !(await app.pods()).length && !(await app.may('list')));
    // With the identity of deploy/rbac.yaml, which was there first.
    const terminal = (...args) => runUnstick(args, { KUBECONFIG: plane.kubeconfig });
    expect((await terminal('backup', approval.slice(-8))).stdout).toContain(`${stuck.group}/drain`);
    expect((await terminal('history')).stdout).toContain(approval.slice(-8));
  });

  test('in another namespace, it takes itself for no controller and refuses to delete itself', async (context) => {
    const values = staging({ stuckAfter: '0s' });
    const [app, stuck] = await Promise.all([install(plane, context, { major: 3, values }), operatorGone(plane)]);
    const status = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
    await plane.admin.patch(app.pod, { status }, '/status');
    await until(async () => (await plane.admin.list('apps/v1', 'Deployment', app.home))[0].status.readyReplicas);
    await until(() => app.may('delete'));
    const server = await app.serve();
    const plan = await server.say('alice', `/unstick ns ${stuck.name}`);
    expect(plan).toContain('their controller is gone');
    expect(plan).not.toContain('--force');
    for (const target of [`ns ${app.home}`, `helm unstick -n ${app.home}`]) {
      expect(await server.say('alice', `/unstick ${target}`)).toContain('is protected');
    }
  });

  test('a trial only reads, until an upgrade widens its rights and replaces its pod', async (context) => {
    const app = await install(plane, context, { values: staging({ readOnly: true }) });
    await until(() => app.may('list'));
    expect([await app.may('delete'), await app.may('create')]).toEqual([false, false]);
    expect(app.notes).toContain('can change nothing');
    await expectHealthy(app);
    await app.upgrade();
    await until(async () => (await app.may('delete')) && (await app.pods()).length === 2);
  });

  test('with only a stored kubeconfig it has no token or rights of its own, and scans on schedule', async (context) => {
    const stuck = await operatorGone(plane);
    const kubeconfig = { file: 'staging.kubeconfig' };
    const app = await install(plane, context, {
      example: false,
      values: { image, ...staging({ kubeconfig, repositories, stuckAfter: '0s' }), scanEvery: '6h' },
      files: { 'staging.kubeconfig': readFileSync(plane.kubeconfig, 'utf8') },
    });
    expect(await app.may('list')).toBe(false);
    expect(JSON.stringify(app.pod.spec.volumes)).not.toContain('serviceAccountToken');
    expect(app.pod.spec.automountServiceAccountToken).toBe(false);
    const server = await app.serve();
    await until(() => server.logs().some(({ msg }) => msg === 'Scanned'));
    const incidents = app.repo.state.issues.filter(({ labels }) => labels.includes('unstick:incident'));
    expect(incidents.filter(({ body }) => body.includes(`${stuck.group}/drain`))).toHaveLength(1);
  });

  test('a pod that is being deleted can still put back what its run borrowed', async (context) => {
    const [app, held] = await Promise.all([install(plane, context, {}), kettleNamespace(plane)]);
    // Its controller looks alive and does nothing, so the run can only wait.
    await operator(plane, { group: held.group, namespace: held.neighbour, name: 'brewer' });
    const rule = { apiGroups: [held.group], operations: ['DELETE'] };
    const gate = await plane.admin.create(webhook(held.name, { namespaces: [held.name], rule }));
    await until(async () =>
      plane.admin.delete(held.one, { dryRun: ['All'] }).then(
        () => false,
        () => true,
      ),
    );
    // Only a pod that is on a node gets its grace period.
    const target = { name: (await plane.admin.create(manifest('v1', 'Node', { name: app.home }))).metadata.name };
    const binding = manifest('v1', 'Binding', { name: app.pod.metadata.name }, { target });
    await plane.admin.send('POST', `${await plane.admin.path(app.pod)}/binding`, binding);
    await until(() => app.may('delete'));

    const server = await app.serve();
    const plan = await server.say('alice', `/unstick kettles.${held.group} one -n ${held.name}`);
    const report = server.say('bob', `${approvalOf(plan)} --delete`);
    await until(async () => (await plane.admin.get(held.one)).metadata.deletionTimestamp);
    expect((await plane.admin.get(gate)).webhooks).not.toEqual(gate.webhooks);

    await plane.kubectl([
      '-n',
      app.home,
      'delete',
      'deployment',
      'unstick-server',
      '--cascade=foreground',
      '--wait=false',
    ]);
    expect(await until(async () => (await plane.admin.get(app.pod)).metadata.deletionGracePeriodSeconds)).toBe(120);
    expect(await server.stop()).toMatchObject({ code: 0 });
    expect(await report).toMatch(/^### Stopped/);
    expect((await plane.admin.get(gate)).webhooks).toEqual(gate.webhooks);
  });
});

describe.concurrent("the chart's values", () => {
  const render = (values, major = 4) => helm(plane, major, ['template', 'unstick', chart, ...exampleWith(values)]);
  const objectsIn = (yaml) => parseAllDocuments(yaml).flatMap((document) => document.toJS() ?? []);
  const find = (yaml, kind) => objectsIn(yaml).find((object) => object.kind === kind);

  test.for([3, 4])('pass the linter of Helm %i', async (major) => {
    expect(await helm(plane, major, ['lint', '--strict', chart, ...exampleWith()])).toMatchObject({ code: 0 });
  });

  test.for([
    ['deploy/rbac.yaml', false],
    ['deploy/rbac-read-only.yaml', true],
  ])('give the rules of %s, which is current (npm run schemas)', async ([path, readOnly]) => {
    expect(shipped(path)).toBe(rbacFiles[path]);
    const { stdout } = await render(staging({ readOnly }));
    expect(find(stdout, 'ClusterRole').rules).toEqual(find(shipped(path), 'ClusterRole').rules);
  });

  test.for(['a', 'z'])(
    'give write access if one name for this cluster needs it, beside a read-only %s',
    async (name) => {
      const trial = { kubeconfig: { inCluster: true }, repositories, readOnly: true };
      const { stdout } = await render({ config: { clusters: { [name]: trial } } });
      expect(find(stdout, 'ClusterRole').rules).toEqual(find(shipped('deploy/rbac.yaml'), 'ClusterRole').rules);
    },
  );

  test.for([
    [{ image: { repository: '' } }, 'Set image.repository'],
    [{ image: { repository: 'unstick:1.0' } }, 'Move the part after'],
    [{ existingSecret: 'Unstick.' }, 'existingSecret'],
    [{ image: { tag: 1.1 } }, /image.tag/],
    [{ config: { clusters: null } }, /config.clusters/],
    [{ ingress: { host: '' } }, 'Set ingress.host'],
    [{ ingress: { host: 'https://unstick.example.com' } }, /ingress.host/],
    [{ scanEvery: 'daily' }, 'scanEvery'],
    [{ replicas: 2 }, 'Each replica would scan'],
    [{ readOnly: true }, 'readOnly'],
    [{ rbac: { noSecrets: true } }, 'Set readOnly: true'],
    [{ rbac: { namespaces: ['*'] } }, 'covers the namespace default'],
    [{ rbac: { namespaces: ['a|.*'] } }, /rbac.namespaces/],
    [{ rbac: { apiGroups: ['*'] } }, /rbac.apiGroups/],
    [staging({ readonly: true }), 'readonly'],
    [staging({ readOnly: 'false' }), 'readOnly'],
    [{ env: { WEBHOOK_SECRET: 'in the open' } }, 'WEBHOOK_SECRET'],
    [{ terminationGracePeriodSeconds: 10 }, 'terminationGracePeriodSeconds'],
  ])('refuse %j', async ([values, named]) => {
    expect(await render(values)).toMatchObject({ code: 1, stderr: expect.stringMatching(named) });
  });

  test('name the API groups where Helm cannot ask a cluster, and never that of admission policies', async () => {
    const apiGroups = ['example.test', 'admissionregistration.k8s.io'];
    const { stdout } = await render({ rbac: { namespaces: ['shop-pr-*'], apiGroups } });
    const writes = find(stdout, 'ClusterRole').rules.filter(({ verbs }) => verbs.includes('patch'));
    expect(writes.flatMap((rule) => rule.apiGroups).filter((one) => apiGroups.includes(one))).toEqual(['example.test']);
  });

  test('reach the objects, and the API server takes them', async () => {
    const digest = `sha256:${'a'.repeat(64)}`;
    const notes = { 'example.com/note': 'a: "b"' };
    const scheduling = {
      imagePullSecrets: [{ name: 'pull' }],
      priorityClassName: 'high',
      nodeSelector: { pool: 'tools' },
      tolerations: [{ operator: 'Exists' }],
    };
    const { stdout } = await render({
      ...scheduling,
      ...staging({ protected: ['*-Prod', 'no'] }),
      image: { digest },
      existingSecret: '123',
      ingress: { enabled: false },
      service: { annotations: notes },
      serviceAccount: { annotations: notes },
      podAnnotations: notes,
      podLabels: { team: 'sre', 'app.kubernetes.io/name': 'other' },
      env: { HOST: '::' },
      envFrom: [{ secretRef: { name: 'more' } }],
      volumes: [{ name: 'ca', configMap: { name: 'ca' } }],
      volumeMounts: [{ name: 'ca', mountPath: '/etc/ca' }],
    });
    const applied = await plane.kubectl(['apply', '--server-side', '--dry-run=server', '-f', '-'], stdout);
    expect(applied).toMatchObject({ code: 0, stderr: '' });
    const { metadata, spec } = find(stdout, 'Deployment').spec.template;
    expect(metadata).toMatchObject({
      annotations: notes,
      labels: { team: 'sre', 'app.kubernetes.io/name': 'unstick' },
    });
    expect(spec).toMatchObject(scheduling);
    expect(spec.containers[0].image).toBe(`YOUR_REGISTRY/unstick@${digest}`);
    expect(spec.containers[0].env).toContainEqual({ name: 'HOST', value: '::' });
    expect(parse(find(stdout, 'ConfigMap').data['config.yml']).clusters.staging.protected).toEqual(['*-Prod', 'no']);
    expect(find(stdout, 'Ingress')).toBeUndefined();
  });

  test("default to the package's version", () => {
    const { version } = JSON.parse(shipped('package.json'));
    expect(parse(shipped('deploy/chart/Chart.yaml'))).toMatchObject({ version, appVersion: version });
  });
});
