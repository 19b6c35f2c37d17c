import { expect, test } from 'vitest';
import { reportable } from '../../src/leftovers/types.ts';
import { scan } from '../../src/scan/scan.ts';
import { approvalOf, engine, kindsOf, said, stepsOf } from '../support/engine.ts';
import {
  configMap,
  crd,
  freeForm,
  manifest,
  namespace,
  pod,
  podSpec,
  secret,
  uniqueName,
  webhook,
} from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { createAll, expectGone, expectRestored, expectUntouched, sharedPlane } from '../support/scenario.ts';
import {
  boundVolume,
  forceFinalize,
  kettleNamespace,
  keysOf,
  makeReady,
  operatorGone,
  terminate,
} from '../support/states.ts';

const plane = sharedPlane();
const rbac = 'rbac.authorization.k8s.io';
const binding = (kind, metadata, subject) =>
  manifest(`${rbac}/v1`, kind, metadata, {
    roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: 'view' },
    subjects: [subject],
  });

async function forcedAway() {
  const state = await kettleNamespace(plane);
  const { name, group } = state;
  const tenant = binding('RoleBinding', { name: 'old-tenant', namespace: name }, { kind: 'User', name: 'tenant' });
  const [held] = await createAll(
    plane,
    pod(name, 'held', {}, { finalizers: [`${group}/hold`] }),
    secret(name, 'token'),
    tenant,
  );
  await terminate(plane, name, held);
  await forceFinalize(plane, name);
  return state;
}

test.concurrent('objects stranded by a forced /finalize are cleared by recreating their namespace', async () => {
  const { name, group, bystander } = await forcedAway();
  const direct = await plane.unstick.apply(`pod held -n ${name}`, ['force']);
  expect(said(direct.plan.causes)).toContain(`Ask for ns ${name}`);
  expect([direct.plan.steps, direct.attempt.outcome]).toEqual([[], 'blocked']);

  const result = await engine(plane, { stuckAfter: 300_000 }).apply(`ns ${name}`);
  expect(result.plan.targets[0].state).toBe('stranded');
  expect(said(result.plan.causes[0])).toContain('Its RoleBindings still grant access');
  expect(stepsOf(result.plan)).toContain(`remove ${group}/drain from Kettle one, two`);
  await expectGone(plane, name, result);
  await expectUntouched(plane, bystander);
});

test.concurrent('a namespace that somebody else has recreated meanwhile is not deleted', async () => {
  const { name } = await forcedAway();
  const plan = await plane.unstick.plan(`ns ${name}`);
  await createAll(plane, namespace(name));
  expect((await plane.unstick.run(approvalOf(plan))).attempt.targets[0].outcome).toBe('replaced');
  expect((await plane.admin.get(namespace(name))).status.phase).toBe('Active');
});

test.concurrent('a live namespace needs --delete, and its plan opens with what is destroyed', async () => {
  const name = uniqueName();
  await createAll(plane, namespace(name), pod(name, 'web', {}, { labels: { app: 'web' } }));
  await makeReady(plane, name, 'web');
  await Promise.all([boundVolume(plane, name, 'Delete'), boundVolume(plane, name, 'Retain', '-kept')]);
  const subject = { kind: 'ServiceAccount', name: 'agent', namespace: name };
  const gate = webhook(name, {
    rule: { apiGroups: [`${name}.test`] },
    clientConfig: { service: { namespace: name, name: 'gate' } },
  });
  const outside = await createAll(plane, binding('ClusterRoleBinding', { name }, subject), gate);

  const refused = await plane.unstick.apply(`ns ${name}`, ['force']);
  expect(said(refused.plan.cautions[0])).toMatch(
    new RegExp(
      `^The data on 1 volume is destroyed: ${name}/data \\(1Mi, ${name}-disk\\)\\. .* stops 1 running pod\\. A backup holds manifests only`,
    ),
  );
  expect(stepsOf(refused.plan)).toEqual([`[delete] delete Namespace ${name}`]);
  expect((await plane.admin.get(namespace(name))).status.phase).toBe('Active');

  const result = await plane.unstick.apply(`ns ${name}`, ['delete']);
  await expectGone(plane, name, result);
  expect(
    reportable(result.attempt.leftovers)
      .map(({ text }) => text.at(-1).request.join(' '))
      .sort(),
  ).toEqual([
    `clusterrolebindings.${rbac} ${name}`,
    `persistentvolumes ${name}-disk-kept`,
    `validatingwebhookconfigurations.admissionregistration.k8s.io ${name}`,
  ]);
  await expectUntouched(plane, ...outside);
  const afterwards = await plane.unstick.plan(`ns ${name}`);
  expect([afterwards.targets[0].state, afterwards.steps, afterwards.leftovers.length]).toEqual(['gone', [], 3]);
  expect(stepsOf(await plane.unstick.plan(`clusterrolebinding ${name}`))).toEqual([
    `[delete,force] delete ClusterRoleBinding ${name}`,
  ]);
});

test.concurrent('what its owner recreates is deleted once, and the owner is named', async () => {
  const name = uniqueName();
  const spec = {
    serviceName: 'web',
    selector: { matchLabels: { app: 'web' } },
    template: { metadata: { labels: { app: 'web' } }, spec: podSpec },
  };
  await createAll(
    plane,
    namespace(name),
    manifest('apps/v1', 'StatefulSet', { name: 'web', namespace: name }, { spec }),
  );
  const first = await until(() => plane.admin.get(pod(name, 'web-0')));
  const plan = await plane.unstick.plan(`pod web-0 -n ${name}`);
  expect(said(plan.causes)).toContain(`will be created again by its owner StatefulSet ${name}/web`);
  await plane.admin.delete(first);
  const second = await until(async () =>
    (await plane.admin.list('v1', 'Pod', name)).find(({ metadata }) => metadata.uid !== first.metadata.uid),
  );
  const { attempt } = await plane.unstick.run(approvalOf(plan, ['delete']));
  expect(attempt.targets[0].outcome).toBe('replaced');
  expect(said(attempt.targets[0].detail)).toContain('was created again by its owner');
  await expectUntouched(plane, second);
});

test.concurrent('Argo CD and Flux are named as recreators, and what they would prune is cautioned and protected', async () => {
  const name = uniqueName();
  const flux = 'kustomize.toolkit.fluxcd.io';
  const annotations = { 'argocd.argoproj.io/tracking-id': `shop:/ConfigMap:${name}/by-argo` };
  const labels = { [`${flux}/name`]: 'shop', [`${flux}/namespace`]: name };
  const [, , , byArgo, byFlux] = await createAll(
    plane,
    namespace(name),
    crd('argoproj.io', 'Application'),
    crd(flux, 'Kustomization'),
    configMap(name, 'by-argo', { annotations }),
    configMap(name, 'by-flux', { labels }),
    manifest(
      'argoproj.io/v1',
      'Application',
      { name: 'shop', namespace: name, finalizers: ['resources-finalizer.argocd.argoproj.io'] },
      {
        spec: {
          destination: { server: 'https://kubernetes.default.svc' },
          syncPolicy: { automated: { selfHeal: true } },
        },
        status: { resources: [{ kind: 'ConfigMap', namespace: name, name: 'by-argo' }] },
      },
    ),
    manifest(
      `${flux}/v1`,
      'Kustomization',
      { name: 'shop', namespace: name, finalizers: ['finalizers.fluxcd.io'] },
      {
        spec: { prune: true },
        status: { inventory: { entries: [{ id: `${name}_by-flux__ConfigMap` }] } },
      },
    ),
  );
  for (const [managed, manager, tool] of [
    [byArgo, 'Application', 'Argo CD'],
    [byFlux, 'Kustomization', 'Flux'],
  ]) {
    expect(said((await plane.unstick.plan(`cm ${managed.metadata.name} -n ${name}`)).causes)).toContain(
      `again by ${tool} ${manager} ${name}/shop`,
    );
    expect(said((await plane.unstick.plan(`${manager} shop -n ${name}`)).cautions)).toContain(
      '2 objects (1 through GitOps pruning)',
    );
    await plane.admin.patch(managed, { metadata: { annotations: { 'unstick/protected': 'true' } } });
    const plan = await plane.unstick.plan(`${manager} shop -n ${name}`);
    expect([plan.steps, said(plan.refusals)]).toEqual([
      [],
      expect.stringContaining(`${managed.metadata.name} is protected`),
    ]);
  }
});

test('scan groups what is stuck by root cause, stranded objects included', async () => {
  const [stuck, stranded] = await Promise.all([operatorGone(plane), forcedAway()]);
  const [held] = await createAll(plane, configMap(stuck.neighbour, 'held', { finalizers: [`${stuck.group}/drain`] }));
  await plane.admin.delete(held);
  const { findings } = await plane.unstick.using(scan);
  const names = (key) =>
    findings
      .find(({ cause }) => cause.key === key)
      ?.targets.map(({ target }) => target.name)
      .sort();
  expect(names(`finalizer ${stuck.group}/drain`)).toEqual([stuck.name, 'held']);
  expect(names(`stranded namespaces/${stranded.name}`)).toEqual([stranded.name]);
  const patient = await engine(plane, { stuckAfter: 3_600_000 }).using(scan);
  expect(said(patient.findings)).not.toContain(stuck.name);
});

test('objects under a CRD that serves no version are unverified until it is served', async () => {
  const { name, group } = await kettleNamespace(plane);
  const definition = await plane.admin.patch(crd(group), {
    spec: { versions: [{ name: 'v1', served: false, storage: true, schema: freeForm }] },
  });
  await terminate(plane, name);
  const { attempt, followUp } = await plane.unstick.apply(`ns ${name}`);
  expect(attempt).toMatchObject({ outcome: 'blocked', targets: [{ outcome: 'unverified' }] });
  expect(kindsOf(followUp)).toEqual(['unserved']);
  expect(await keysOf(plane, name)).toHaveLength(2);
  await expectGone(plane, name, await plane.unstick.finish(`ns ${name}`, ['force']));
  await expectRestored(plane, definition);
  expect(await keysOf(plane, `${name}-prod`)).toContain(`/registry/${group}/kettles/${name}-prod/other`);
});
