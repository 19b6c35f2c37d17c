import { expect, test } from 'vitest';
import { editCrd } from '../../src/engine/actions/definitions.ts';
import { addExclusions } from '../../src/engine/actions/exclusions.ts';
import { withoutExemptions } from '../../src/engine/actions/exemptions.ts';
import { abandonedLoans, newLoan, noteLoan, putBackAll } from '../../src/engine/run/loans.ts';
import { createObject, getObject } from '../../src/kube/api/requests.ts';
import { ANY_OBJECT, Crds } from '../../src/kube/builtins.ts';
import { toItem } from '../../src/kube/objects.ts';
import { approvalOf, engine, kindsOf, said, stepsOf } from '../support/engine.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { configMap, crd, kettle, manifest, namespace, uniqueName, webhook } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { createAll, expectGone, expectRestored, expectUntouched, guard, sharedPlane } from '../support/scenario.ts';
import { terminate, undecryptableSecret } from '../support/states.ts';

const admission = 'admissionregistration.k8s.io';
const plane = sharedPlane({
  apiServerFlags: [
    '--feature-gates=AllowUnsafeMalformedObjectDeletion=true,MutatingAdmissionPolicy=true',
    `--runtime-config=${admission}/v1beta1=true`,
  ],
});

/** A ConfigMap that is being deleted, and whose controller is gone. */
async function held() {
  const name = uniqueName();
  const metadata = { labels: { case: name }, finalizers: ['example.test/hold'] };
  const [, object] = await createAll(plane, namespace(name), configMap(name, 'held', metadata));
  await plane.admin.delete(object);
  return { name, object, words: `cm held -n ${name}` };
}

/** A policy and its binding, for what is labelled with its name. By default it denies updates of ConfigMaps. */
function policy(name, { kind = 'Validating', rule, binding, ...spec } = {}) {
  const version = `${admission}/${kind === 'Validating' ? 'v1' : 'v1beta1'}`;
  const resourceRules = [
    { apiGroups: ['*'], apiVersions: ['*'], operations: ['UPDATE'], resources: ['configmaps'], ...rule },
  ];
  const matchConstraints = { objectSelector: { matchLabels: { case: name } }, resourceRules };
  const [own, bound] =
    kind === 'Validating'
      ? [{ validations: [{ expression: 'false' }] }, { validationActions: ['Deny'] }]
      : [{ reinvocationPolicy: 'Never' }, {}];
  return [
    manifest(version, `${kind}AdmissionPolicy`, { name }, { spec: { matchConstraints, ...own, ...spec } }),
    manifest(version, `${kind}AdmissionPolicyBinding`, { name }, { spec: { policyName: name, ...bound, ...binding } }),
  ];
}

const enforce = async ([definition, binding], object) => [
  await plane.admin.create(definition),
  await guard(plane, binding, object),
];

const patching = (operation) => [{ patchType: 'JSONPatch', jsonPatch: { expression: `[JSONPatch{${operation}}]` } }];
const readds = patching('op: "add", path: "/metadata/finalizers", value: ["example.test/hold"]');
const withoutParameters = {
  paramKind: { apiVersion: 'v1', kind: 'ConfigMap' },
  binding: { paramRef: { name: 'limits', parameterNotFoundAction: 'Deny' } },
};

test.concurrent.each([
  ['has lost its parameters', withoutParameters],
  [
    "has lost its parameters' CRD",
    { ...withoutParameters, paramKind: { apiVersion: 'absent.test/v1', kind: 'Limit' } },
  ],
  ['mutates, and puts the finalizer back', { kind: 'Mutating', mutations: readds }],
  ['mutates, and fails', { kind: 'Mutating', mutations: patching('op: "remove", path: "/absent"') }],
  ['mutates, and has lost its parameters', { kind: 'Mutating', mutations: readds, ...withoutParameters }],
])('a policy that %s is exempted with --force, and put back', async (_, options) => {
  const { name, object, words } = await held();
  const configuration = await enforce(policy(name, options), object);
  const { plan, attempt } = await plane.unstick.apply(words, ['force']);
  expect(stepsOf(plan)[0]).toMatch(/^\[force\] exempt this deletion/);
  expect(attempt.outcome, said(attempt)).toBe('done');
  for (const one of configuration) await expectRestored(plane, one);
});

test.concurrent('parameters that went with a namespace hold it no longer, with no flag', async () => {
  const { name, object } = await held();
  const [definition, binding] = await enforce(policy(name, withoutParameters), object);
  await terminate(plane, name);
  const result = await plane.unstick.apply(`ns ${name}`);
  expect(said(result.plan.causes)).toContain('cannot find its parameters');
  await expectGone(plane, name, result);
  await expectRestored(plane, binding);
  expect((await plane.admin.get(definition)).metadata.generation).toBe(1);
});

test.concurrent.each([
  ['every update', 'false', 1],
  ['only what no dry run tries', 'object.webhooks == oldObject.webhooks', 2],
])('a policy that guards a dead webhook against %s is exempted first', async (_, expression, plans) => {
  const { name, object, words } = await held();
  const dead = webhook(name, { namespaces: [name], rule: { resources: ['configmaps'] } });
  const gate = await guard(plane, { ...dead, metadata: { name, labels: { case: name } } }, object);
  const rule = { resources: ['validatingwebhookconfigurations'] };
  const configuration = await createAll(plane, policy(name, { rule, validations: [{ expression }] }));
  const edit = { webhooks: [{ ...gate.webhooks[0], timeoutSeconds: 1 }] };
  await until(() => plane.admin.patch(gate, edit, '?dryRun=All').then(() => false, Boolean));
  const result = await plane.unstick.finish(words, ['force']);
  expect([result.attempt.outcome, result.plans], said(result.attempt)).toEqual(['done', plans]);
  for (const one of [gate, ...configuration]) await expectRestored(plane, one);
});

test.concurrent("a dead run's exemption in a mutating policy's binding is found and put back", async () => {
  const [, binding] = await createAll(
    plane,
    policy(uniqueName(), { kind: 'Mutating', mutations: readds, binding: { matchResources: {} } }),
  );
  const edited = structuredClone(binding);
  addExclusions(edited, 'dead-run', { namespaces: ['shop'], named: [] });
  expect(withoutExemptions(edited).spec).toEqual(binding.spec);
  await plane.admin.patch(binding, { spec: edited.spec });
  await plane.unstick.using(async (cluster) => putBackAll(cluster.kube, (await abandonedLoans(cluster)).items));
  await expectRestored(plane, binding);
});

test.concurrent('a step that has just failed is explained, and not offered again', async () => {
  const { name, words } = await held();
  const proxy = await startFaultProxy(
    plane,
    ({ method, path }) => method === 'PATCH' && path.endsWith('/held') && { status: 403 },
  );
  const { attempt, followUp } = await engine(plane, { kubeconfig: proxy.kubeconfig }).apply(words);
  proxy.stop();
  expect([attempt.outcome, followUp.steps, followUp.waits]).toEqual(['blocked', [], []]);
  expect(said(followUp.causes[0].summary)).toMatch(
    /remove example.test\/hold from ConfigMap held has just failed.*403/,
  );
  expect((await plane.unstick.apply(`cm held -n ${name}`)).attempt.outcome).toBe('done');
});

test.concurrent('a step that somebody else has seen to is reported in its own words', async () => {
  const { object, words } = await held();
  const plan = await plane.unstick.plan(words);
  await plane.admin.patch(object, { metadata: { finalizers: null } });
  const { attempt } = await plane.unstick.run(approvalOf(plan));
  expect(attempt.steps).toMatchObject([{ status: 'unneeded', summary: plan.steps[0].summary }]);
});

test.concurrent('what only the namespace controller is refused is told, and unstick deletes it instead', async () => {
  const name = uniqueName();
  const [, object] = await createAll(plane, namespace(name), configMap(name, 'plain', { labels: { case: name } }));
  const validations = [{ expression: '!(request.userInfo.username in ["controllers", "tester"])', message: 'not you' }];
  const [definition, binding] = policy(name, { rule: { operations: ['DELETE'] }, validations });
  await plane.admin.create(definition);
  await guard(plane, binding, object, 'DELETE');
  await plane.admin.delete(namespace(name));
  await until(async () => JSON.stringify(await plane.admin.get(namespace(name))).includes('not you'));
  const result = await engine(plane, { stuckAfter: 300_000 }).apply(`ns ${name}`);
  expect(said(result.plan.causes)).toMatch(/Kubernetes has failed to delete .*not you/);
  await expectGone(plane, name, result);
});

test.concurrent('an object that is too large to mark loses its finalizer first, with --force', async () => {
  const name = uniqueName();
  const group = `${name}.example.test`;
  const [, , large] = await createAll(plane, namespace(name), crd(group), kettle(group, name, 'large'));
  const grow = (bytes) => plane.admin.patch(large, { status: { log: ' '.repeat(bytes) } }).then(Boolean, () => false);
  let fits = 1.5 * 2 ** 20;
  for (const step of [256, 32]) {
    while (!(await grow(fits))) fits -= step;
    if (step > 32) fits += step;
  }
  const words = `kettles.${group} large -n ${name}`;
  const refused = await plane.unstick.apply(words, ['delete']);
  expect(kindsOf(refused.plan)).toContain('oversized');
  expect(stepsOf(refused.plan)).toEqual([
    `[force] remove ${group}/drain from Kettle large before it is deleted`,
    '[delete] delete Kettle large',
  ]);
  expect((await plane.admin.get(large)).metadata.finalizers).toHaveLength(1);
  const { attempt } = await plane.unstick.apply(words, ['delete', 'force']);
  expect([attempt.outcome, said(attempt.leftovers)]).toEqual(['done', expect.stringContaining(`${group}/drain`)]);
});

test('without etcd, a server that can delete an undecodable value does so with --etcd', async () => {
  const { name, key } = await undecryptableSecret(plane);
  const [, neighbour] = await createAll(plane, namespace(`${name}-prod`), configMap(`${name}-prod`, 'sealed'));
  expect(stepsOf(await engine(plane, { etcd: plane.etcd }).plan(`ns ${name}`))).toContain(
    '[etcd] save and delete the etcd key of Secret sealed',
  );
  const step = '[etcd] have the API server delete the undecodable Secret sealed, with no backup';
  expect(stepsOf(await plane.unstick.plan(`secret sealed -n ${name}`))).toEqual([step.replace('[', '[delete,')]);
  const { plan } = await plane.unstick.apply(`ns ${name}`, ['delete', 'force']);
  expect([stepsOf(plan)[0], said(plan.cautions)]).toEqual([step, expect.stringContaining('cannot be saved')]);
  expect(await plane.etcdKeys()).toContain(key);
  await expectGone(plane, name, await plane.unstick.run(approvalOf(plan, ['etcd'])));
  await expectUntouched(plane, neighbour);
});

test("a dead run's edit of a CRD is put back with its 64-bit integers", async () => {
  const properties = { id: { type: 'integer', format: 'int64', default: 2n ** 53n + 1n } };
  const version = (name) => ({
    name,
    served: true,
    storage: name === 'v1',
    schema: { openAPIV3Schema: { type: 'object', properties } },
  });
  const definition = crd(`${uniqueName()}.example.test`, 'Kettle', { versions: [version('v1'), version('v2')] });
  await plane.unstick.using(async (cluster) => {
    const { kube } = cluster;
    const item = toItem(Crds, await createObject(kube, { type: Crds, name: definition.metadata.name }, definition));
    const versions = async () => (await getObject(kube, item, undefined, true)).spec.versions;
    const borrow = (what) => noteLoan(kube, newLoan(kube, { plan: 'dead', attempt: 'dead', what }, 0));
    await editCrd(item, [{ version: 'v1', field: 'schema', value: ANY_OBJECT }]).perform({ kube, borrow });
    expect((await versions())[0].schema).toEqual(ANY_OBJECT);
    await putBackAll(kube, (await abandonedLoans(cluster)).items);
    expect(await versions()).toEqual(definition.spec.versions);
  });
});
