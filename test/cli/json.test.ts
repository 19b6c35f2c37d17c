import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { helmRelease } from '../support/helm.ts';
import { runUnstick } from '../support/hosts.ts';
import { published } from '../support/json.ts';
import { configMap, deployment, manifest, ownedBy, secret } from '../support/manifests.ts';
import { freePort } from '../support/processes.ts';
import { expectUntouched, inNamespace, sharedPlane } from '../support/scenario.ts';
import { boundVolume, heldKettle, makeReady, operator } from '../support/states.ts';

const plane = sharedPlane();
const unstick = (line) => runUnstick(`${line} -o json`.split(' '), { KUBECONFIG: plane.kubeconfig });

async function printed(schema, line, code = 0) {
  const result = await unstick(line);
  expect(result.code, result.stderr).toBe(code);
  return published(schema, result);
}

describe.concurrent('-o json', () => {
  test('follows a stuck object from its verdict to its outcome', async () => {
    const { name, group, words, one } = await heldKettle(plane);
    await operator(plane, { group, namespace: `${name}-prod`, name: 'kettle-operator', replicas: 0 });
    const target = `${words} --stuck-after 0s`;
    const before = await plane.admin.get(one);
    const [scan, plan, lacking, unasked] = await Promise.all([
      printed('scan', 'scan --stuck-after 0s'),
      printed('plan', `plan ${target}`),
      printed('apply', `apply ${target} --yes`, 3),
      printed('apply', `apply ${target} --force`, 3),
    ]);
    const object = { kind: 'Kettle', name: 'one', namespace: name };
    const workloads = [{ kind: 'Deployment', name: 'kettle-operator', namespace: `${name}-prod` }];
    const cause = { kind: 'finalizer', finalizer: `${group}/drain`, verdict: 'scaled to zero', workloads };
    expect(plan).toMatchObject({
      runnable: true,
      targets: [{ words, state: 'deleting', target: { uid: one.metadata.uid } }],
      causes: [cause],
      steps: [
        { risk: 'repair', optional: true },
        { risk: 'force', changes: [{ action: 'remove-finalizer', object }] },
      ],
      effects: { complete: true, objects: [object] },
      inventory: { finalizers: [{ verdicts: ['scaled to zero'] }] },
      command: `unstick apply ${target} --repair --force`,
      comment: `/unstick ${words}`,
    });
    expect(scan.findings.filter((finding) => finding.cause.key === plan.causes[0].key)).toMatchObject([
      { cause, targets: [{ words }] },
    ]);
    const nothingRan = { runs: [], targets: [{ words, outcome: 'remains' }], plan: { needs: ['repair', 'force'] } };
    expect(lacking).toMatchObject({ ...nothingRan, outcome: 'needs-consent' });
    expect(unasked).toMatchObject({ ...nothingRan, outcome: 'unconfirmed' });
    await expectUntouched(plane, before);

    const applied = await printed('apply', `apply ${target} --force --yes`);
    expect(applied).toMatchObject({
      outcome: 'done',
      targets: [{ type: `kettles.${group}`, name: 'one', namespace: name, outcome: 'gone' }],
      runs: [
        {
          outcome: 'done',
          backedUp: 1,
          attempts: [{ consent: ['force'], steps: [{ status: 'unneeded' }, { status: 'done' }] }],
        },
      ],
    });
    const [{ id, approvedBy, attempts }] = applied.runs;
    expect(await printed('history', `history ${words}`)).toMatchObject([{ id, approvedBy, attempts, outcome: 'done' }]);
  });

  test("names a deletion's effects and what it left, and never a Secret's data", async () => {
    const value = 'made-up-value';
    const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify({ password: value }) };
    const balancer = { spec: { type: 'LoadBalancer', ports: [{ port: 80 }] } };
    const [name] = await inNamespace(
      plane,
      (home) => secret(home, 'login', { annotations }),
      (home) => deployment(home, 'web'),
      (home) => manifest('v1', 'Service', { namespace: home, name: 'front' }, balancer),
    );
    const [small] = await inNamespace(plane, (home) => secret(home, 'login', { annotations }));
    await Promise.all([boundVolume(plane, name, 'Delete'), boundVolume(plane, small), makeReady(plane, name, 'web')]);
    const [plan, applied] = await Promise.all([
      printed('plan', `plan ns ${name}`),
      printed('apply', `apply ns ${small} --delete --yes`),
    ]);
    expect(plan.effects).toMatchObject({
      complete: true,
      objects: expect.arrayContaining([{ kind: 'Secret', name: 'login', namespace: name }]),
      data: [{ kind: 'PersistentVolume', name: `${name}-disk` }],
      pods: [{ kind: 'Pod' }],
      loadBalancers: [{ name: 'front' }],
    });
    expect(applied.plan.effects.data).toEqual([]);
    expect(applied.leftovers).toMatchObject([{ followUp: true, text: expect.stringContaining(`${small}-disk`) }]);

    const [{ id }] = applied.runs;
    const leftovers = await printed('leftovers', 'leftovers');
    expect(leftovers.leftovers).toContainEqual(
      expect.objectContaining({ kind: 'volume', identifier: `${small}-disk`, size: '1Mi', run: id }),
    );
    const restored = await printed('apply', `restore ${id} --yes`);
    expect(restored).toMatchObject({ kind: 'restore', outcome: 'done', targets: [{ outcome: 'restored' }] });
    expect(JSON.stringify([plan, applied, leftovers, restored])).not.toMatch(new RegExp(`${value}|${btoa(value)}`));
  });

  test('gives no one verdict for controllers that differ, and says what a live one may delete', async () => {
    const { name, group, bystander } = await heldKettle(plane);
    await operator(plane, { group, namespace: name, name: 'kettle-operator', boundIn: name });
    await plane.admin.delete(bystander);
    const [scan, plan] = await Promise.all([
      printed('scan', 'scan --stuck-after 0s'),
      printed('plan', `plan kettles.${group} two -n ${name}`),
    ]);
    const { cause, targets } = scan.findings.find((finding) => finding.cause.key === `finalizer ${group}/drain`);
    expect([targets.length, cause.verdict]).toEqual([2, undefined]);
    expect(plan.inventory.finalizers).toMatchObject([{ verdicts: ['running'] }]);
    expect(plan.effects.elsewhere).toMatchObject([{ kind: 'unknown', object: { name: 'two' } }]);
  });

  test("keeps a release's values out", async () => {
    const release = await helmRelease(plane, 3);
    await release.install([secret(undefined, 'login')], { flags: ['--set', 'password=made-up-value'] });
    const applied = await printed('apply', `apply ${release.words} --delete --yes`);
    expect(applied.targets).toMatchObject([{ type: 'helm', outcome: 'gone' }]);
    expect(JSON.stringify(applied)).not.toContain('made-up-value');
  });

  test('gives the plan for what remains after a run', async () => {
    const [home, owner] = await inNamespace(plane, (name) => configMap(name, 'owner'));
    const finalizers = [`${home}.example.test/hold`];
    await plane.admin.create(configMap(home, 'child', { ownerReferences: ownedBy(owner), finalizers }));
    expect(await printed('apply', `apply cm owner -n ${home} --delete --yes --timeout 60s`, 3)).toMatchObject({
      outcome: 'blocked',
      targets: [{ outcome: 'remains' }],
      runs: [{ outcome: 'blocked' }],
      followUps: [{ needs: ['force'], causes: expect.arrayContaining([expect.objectContaining({ verdict: 'gone' })]) }],
    });
  });

  test('of a refused target claims no knowledge of its effects', async () => {
    expect(await printed('apply', 'apply ns default --delete --yes', 3)).toMatchObject({
      outcome: 'refused',
      runs: [],
      plan: { runnable: false, refusals: [expect.stringContaining('protected')], effects: { complete: false } },
    });
  });

  test.for(['scan', 'history'])('of %s on several clusters names the one that is down', async (command) => {
    const config = JSON.parse(readFileSync(plane.kubeconfig, 'utf8'));
    config.clusters.push({ name: 'down', cluster: { server: `https://127.0.0.1:${await freePort()}` } });
    config.contexts.push({ name: 'down', context: { cluster: 'down', user: 'user' } });
    const path = join(plane.dir, `${command}.kubeconfig`);
    writeFileSync(path, JSON.stringify(config));
    expect(await printed(command, `${command} --all-contexts --kubeconfig ${path}`, 1)).toMatchObject({
      kind: `fleet-${command}`,
      clusters: [{ cluster: { name: 'staging' } }],
      unreachable: [{ name: 'down', reason: expect.stringContaining('cannot be reached') }],
    });
  });

  test.for([
    ['plan cm absent -n default', 1, 'failure', 'There is no ConfigMap absent'],
    ['apply ns shop --frce', 2, 'usage', 'Did you mean --force?'],
    ['history --kubeconfig /absent', 1, 'failure', '/absent'],
  ])('of `%s` is an error document', async ([line, code, reason, text]) => {
    const result = await unstick(line);
    expect(published('error', result)).toMatchObject({ reason, error: expect.stringContaining(text) });
    expect(result).toMatchObject({ code, stderr: expect.stringMatching(/^unstick: /) });
  });
});
