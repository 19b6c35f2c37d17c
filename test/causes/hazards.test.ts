import { expect, test } from 'vitest';
import { scan } from '../../src/scan/scan.ts';
import { startAdmissionServer } from '../support/admission-server.ts';
import { engine, said } from '../support/engine.ts';
import { runUnstick } from '../support/hosts.ts';
import { withContexts } from '../support/kubeconfigs.ts';
import {
  apiService,
  configMap,
  crd,
  freeForm,
  kettle,
  manifest,
  namespace,
  uniqueName,
  webhook,
} from '../support/manifests.ts';
import { exec, freePort, until } from '../support/processes.ts';
import { createAll, inNamespace, sharedPlane } from '../support/scenario.ts';
import { bind, operator, selfOperated } from '../support/states.ts';

// Hazards are about the whole cluster, so these run one after another.
const plane = sharedPlane();

const keys = async () => (await plane.unstick.using(scan)).hazards.map(({ key }) => key).sort();
const service = (namespace, name, spec = { ports: [{ port: 443 }] }) =>
  manifest('v1', 'Service', { namespace, name }, { spec });
const deadUrl = async () => ({ url: `https://127.0.0.1:${await freePort()}/` });

/** A type with one object, which is stored as v1, and then a second version that needs the webhook. */
async function converted(home, clientConfig, second = 'v2') {
  const group = `${uniqueName()}.example.test`;
  const [definition] = await createAll(plane, crd(group), kettle(group, home, 'one', []));
  const versions = ['v1', second].map((name) => ({ name, served: true, storage: name === 'v1', schema: freeForm }));
  const conversion = { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } };
  await plane.admin.patch(definition, { spec: { versions, conversion } });
  return definition.metadata.name;
}

test('what works, what fails open and what is only stopped is no hazard', async ({ onTestFinished }) => {
  const server = await startAdmissionServer(plane);
  onTestFinished(server.stop);
  const [{ name }, paused] = await Promise.all([selfOperated(plane), inNamespace(plane)]);
  const group = `${uniqueName()}.example.test`;
  await operator(plane, { group, namespace: paused[0], name: 'kettle-operator', replicas: 0 });
  const namespaces = [name];
  const onlyCreate = { operations: ['CREATE'], resources: ['ingresses'] };
  const behind = (backend) => ({
    namespaces,
    rule: onlyCreate,
    clientConfig: { service: { namespace: name, name: backend } },
  });
  const slice = { name: 'gate', namespace: name, labels: { 'kubernetes.io/service-name': 'gate' } };
  const created = await createAll(
    plane,
    crd(group),
    kettle(group, paused[0], 'one'),
    service(name, 'gate'),
    manifest('discovery.k8s.io/v1', 'EndpointSlice', slice, {
      addressType: 'IPv4',
      endpoints: [{ addresses: ['192.0.2.1'] }],
    }),
    service(name, 'outside', { type: 'ExternalName', externalName: 'localhost' }),
    webhook('ready', behind('gate')),
    webhook('external', behind('outside')),
    webhook('answers', { namespaces, clientConfig: server.clientConfig('deny'), timeoutSeconds: 30 }),
    webhook('open', { namespaces, failurePolicy: 'Ignore' }),
    webhook('unused', { rules: [] }),
  );
  await until(async () => (await keys()) && server.calls.length);
  expect(await keys()).toEqual([]);
  expect(await runUnstick(['doctor'], { KUBECONFIG: plane.kubeconfig })).toMatchObject({ code: 0 });
  await Promise.all(created.filter(({ webhooks }) => webhooks).map((each) => plane.admin.delete(each)));
});

test('each hazard is listed by scan and doctor, and its command removes it', async () => {
  const [home] = await inNamespace(
    plane,
    (name) => service(name, 'gauges'),
    (name) => configMap(name, 'settings', { finalizers: ['example.test/forgotten'] }),
  );
  const guarded = await Promise.all(
    [1, 2, 3, 4].map(async () => (await inNamespace(plane, (name) => configMap(name, 'a')))[0]),
  );
  const mixed = webhook('mixed', { namespaces: [guarded[3]] });
  mixed.webhooks.push({ ...mixed.webhooks[0], name: 'kept.example.test', rules: [], clientConfig: await deadUrl() });
  const types = await Promise.all([
    converted(home, { service: { namespace: 'absent', name: 'convert' } }),
    // Clients prefer v1, so every ordinary read works.
    converted(home, await deadUrl(), 'v1beta1'),
  ]);
  await createAll(
    plane,
    { ...namespace('pinned'), spec: { finalizers: ['example.test/tenant', 'kubernetes'] } },
    webhook('no-service', { type: 'Mutating', namespaces: [guarded[0]] }),
    webhook('no-pods', { namespaces: [guarded[1]], clientConfig: { service: { namespace: home, name: 'gauges' } } }),
    webhook('no-answer', { namespaces: [guarded[2]], clientConfig: await deadUrl() }),
    mixed,
    apiService('dead.example.test'),
    apiService('down.example.test', home),
  );
  const expected = [
    ...['dead', 'down'].map((name) => `apiservice v1beta1.${name}.example.test`),
    ...types.sort().map((type) => `conversion ${type}`),
    ...['forgotten', 'tenant'].map((name) => `finalizer example.test/${name}`),
    ...['mixed', 'no-answer', 'no-pods', 'no-service'].map((name) => `webhook ${name}.example.test`),
  ];
  await expect.poll(keys, { timeout: 120_000 }).toEqual(expected);

  // The current context leads nowhere, so a command works only if it names the one that was scanned.
  const elsewhere = plane.kubeconfigFor(plane.user, { server: (await deadUrl()).url });
  const env = { KUBECONFIG: withContexts({ elsewhere, 'my prod': plane.kubeconfig }), KUBECACHEDIR: plane.dir };
  const [scanned, doctor] = await Promise.all(
    [['scan', '--exit-code'], ['doctor']].map((words) => runUnstick([...words, '--context', 'my prod'], env)),
  );
  expect(scanned).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^No stuck deletion found on .*; 10 hazards/),
  });
  expect(doctor).toMatchObject({ code: 1, stdout: expect.stringContaining('10 things to fix.') });

  const commands = scanned.stdout.match(/(?<=`)unstick plan [^`]*|kubectl .*/g);
  expect(commands.find((command) => command.includes(' patch '))).toContain(
    (await plane.admin.get(mixed)).metadata.uid,
  );
  const functions = `unstick() { shift; "${process.execPath}" dist/unstick.js apply "$@" --delete --force --yes; }; kubectl() { "${plane.bin}/kubectl" "$@"; }`;
  for (const command of commands.toSorted((a, b) => a.localeCompare(b))) {
    const { code, stdout, stderr } = await exec('bash', ['-c', `${functions}; ${command}`], { env });
    expect(code, command + stdout + stderr).toBe(0);
  }
  await expect.poll(keys, { timeout: 120_000 }).toEqual([]);
  expect((await plane.admin.get(mixed)).webhooks).toMatchObject([{ name: 'kept.example.test' }]);
});

test('credentials that may not make a dry run say what they could not try', async () => {
  const [name] = await inNamespace(plane, (name) => configMap(name, 'a'));
  await plane.admin.create(webhook('untried', { namespaces: [name], clientConfig: await deadUrl() }));
  const rules = [{ apiGroups: ['*'], resources: ['*'], verbs: ['get', 'list'] }];
  await bind(plane, { role: 'reader', rules, subject: { kind: 'User', name: 'reader' } });
  const reader = engine(plane, { kubeconfig: plane.kubeconfigFor(await plane.certificateUser('CN=reader')) });
  expect(said((await reader.using(scan)).notes)).toContain(
    'whether 1 webhook would answer is unknown: untried.example.test',
  );
});
