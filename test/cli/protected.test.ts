import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { startControlPlane } from '../support/control-plane.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { runUnstick } from '../support/hosts.ts';
import { configMap } from '../support/manifests.ts';
import { expectUntouched, inNamespace, sharedPlane } from '../support/scenario.ts';

const plane = sharedPlane();

/** Runs in a terminal whose configuration has one cluster, which protects a namespace. */
async function inTerminal(words, name, kubeconfig, more = {}) {
  const production = { kubeconfig, repositories: ['acme/platform'], protected: [`${name}*`] };
  const env = { KUBECONFIG: plane.kubeconfig, UNSTICK_CONFIG: stringify({ clusters: { production } }), ...more };
  const { code, stdout, stderr } = await runUnstick(words.split(' '), env);
  return { code, stdout: stdout.replaceAll('`', ''), stderr: stderr.replaceAll('`', '') };
}
const withSettings = () => inNamespace(plane, (name) => configMap(name, 'settings'));

test.concurrent('plan, apply and restore obey `protected`, under whatever name and address', async ({
  onTestFinished,
}) => {
  const proxy = await startFaultProxy(plane);
  onTestFinished(proxy.stop);
  const [name, settings] = await withSettings();
  const variables = { STORED: readFileSync(proxy.kubeconfig, 'utf8').replaceAll('staging', 'other') };
  const run = (words) => inTerminal(words, name, { env: 'STORED' }, variables);
  const refused = { stdout: expect.stringContaining(`the configuration protects ${name}*`), stderr: '' };
  expect(await run(`plan ns ${name}`)).toMatchObject(refused);
  expect(await run(`apply ns ${name} --delete --force --yes`)).toMatchObject({ ...refused, code: 3 });
  await expectUntouched(plane, settings);

  const { record } = await plane.unstick.apply(`cm settings -n ${name}`, ['delete']);
  expect(await run(`restore ${record.id} --yes`)).toMatchObject({ ...refused, code: 3 });
  expect(await plane.admin.get(settings)).toBeUndefined();
});

test.concurrent("another cluster's `protected` does not count, though its context has the same name", async ({
  onTestFinished,
}) => {
  const other = await startControlPlane();
  onTestFinished(() => other.stop());
  const [name, settings] = await withSettings();
  const result = await inTerminal(`apply cm settings -n ${name} --delete --yes`, name, { file: other.kubeconfig });
  expect([result.code, result.stderr, await plane.admin.get(settings)]).toEqual([
    0,
    expect.not.stringContaining('cannot tell'),
    undefined,
  ]);
});

test.concurrent.for([
  ['its secret is missing', () => ({ env: 'ABSENT' })],
  ['it is for a pod', () => ({ inCluster: true })],
  ['it refuses its credentials', () => ({ file: plane.kubeconfigFor({ token: 'expired' }) })],
])('an entry counts as this cluster when %s', async ([, kubeconfig]) => {
  const [[name, settings], [free]] = [await withSettings(), await withSettings()];
  const stderr = expect.stringContaining('cannot tell whether this is the cluster production');
  const apply = (home) => inTerminal(`apply cm settings -n ${home} --delete --yes`, name, kubeconfig());
  expect(await apply(name)).toMatchObject({ code: 3, stderr });
  await expectUntouched(plane, settings);
  expect(await apply(free)).toMatchObject({ code: 0, stderr });
});

test.concurrent('nothing runs with a configuration that cannot be read', async () => {
  const [name, settings] = await withSettings();
  const result = await inTerminal(
    `apply ns ${name} --delete --yes`,
    name,
    {},
    { UNSTICK_CONFIG: '/absent/config.yml' },
  );
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('UNSTICK_CONFIG') });
  await expectUntouched(plane, settings);
});
