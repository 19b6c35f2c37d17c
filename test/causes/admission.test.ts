import { afterAll, beforeAll, expect, test } from 'vitest';
import { startAdmissionServer } from '../support/admission-server.ts';
import { kindsOf, said, stepsOf } from '../support/engine.ts';
import {
  configMap,
  crd,
  freeForm,
  job,
  kettle,
  manifest,
  namespace,
  pod,
  secret,
  uniqueName,
  webhook,
} from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { createAll, expectGone, expectRestored, expectUntouched, guard, sharedPlane } from '../support/scenario.ts';
import { kettleNamespace, terminate } from '../support/states.ts';

const plane = sharedPlane();
let server;
beforeAll(async () => {
  server = await startAdmissionServer(plane);
});
afterAll(() => server.stop());

const exemption = (name) => `exempt this deletion from ${name}.example.test (put back afterwards)`;

/** A ConfigMap that is being deleted and is held by a gone controller, behind one webhook. */
async function behind(options, held = (name) => configMap(name, 'held', { finalizers: ['example.test/sticky'] })) {
  const name = uniqueName();
  const [, object] = await createAll(plane, namespace(name), held(name));
  await plane.admin.delete(object);
  const rule = { resources: [`${object.kind.toLowerCase()}s`] };
  const gate = await guard(plane, webhook(name, { namespaces: [name], rule, ...options }), object);
  return { name, object, gate, words: `${object.kind} held -n ${name}` };
}

test.concurrent('a dead webhook on UPDATE is exempted for this deletion alone', async () => {
  const { name, group, neighbour, two, bystander } = await kettleNamespace(plane);
  const gate = await guard(
    plane,
    webhook(name, { namespaces: [name, neighbour], rule: { apiGroups: [group], operations: ['CREATE', 'UPDATE'] } }),
    two,
  );
  await terminate(plane, name, two);
  let whileExempt;
  const onProgress = ({ activity }) => {
    if (!said(activity).startsWith('waiting for Kubernetes')) return;
    whileExempt ??= plane.admin.patch(bystander, { spec: { litres: 1 } }).catch((error) => error.message);
  };
  const result = await plane.unstick.apply(`ns ${name}`, [], { onProgress });
  expect(stepsOf(result.plan)).toEqual([exemption(name), `remove ${group}/drain from Kettle one, two`]);
  expect(result.plan.steps[1].after).toEqual([1]);
  expect(await whileExempt).toContain('failed calling webhook');
  expect(result.attempt.leftovers.filter(({ followUp }) => followUp).map(said)).toEqual([
    expect.stringContaining('stays dead'),
  ]);
  await expectGone(plane, name, result);
  await expectRestored(plane, gate);
  await expectUntouched(plane, bystander);
});

test.concurrent("several dead webhooks, on a controller's DELETE and on the namespace's own status, are one plan", async () => {
  const name = uniqueName();
  const [, plain] = await createAll(plane, namespace(name), configMap(name, 'plain'));
  const gates = [
    await plane.admin.create(
      webhook(`${name}-b`, {
        namespaces: [name],
        type: 'Mutating',
        rule: { resources: ['namespaces/status', 'namespaces/finalize'] },
      }),
    ),
    await guard(
      plane,
      webhook(`${name}-a`, { namespaces: [name], rule: { resources: ['configmaps'], operations: ['DELETE'] } }),
      plain,
      'DELETE',
    ),
  ];
  await terminate(plane, name);
  const result = await plane.unstick.apply(`ns ${name}`);
  expect(stepsOf(result.plan)).toEqual(expect.arrayContaining([exemption(`${name}-a`), exemption(`${name}-b`)]));
  await expectGone(plane, name, result);
  for (const gate of gates) await expectRestored(plane, gate);
});

test.concurrent('the Job controller drops its own finalizer once the webhook is out of its way', async () => {
  const name = uniqueName();
  await createAll(plane, namespace(name), job(name, 'chore'));
  const worker = await until(async () => (await plane.admin.list('v1', 'Pod', name))[0]);
  const gate = await guard(
    plane,
    webhook(name, { namespaces: [name], type: 'Mutating', rule: { resources: ['pods'] } }),
    worker,
  );
  await terminate(plane, name, worker);
  const result = await plane.unstick.apply(`ns ${name}`);
  expect(stepsOf(result.plan).filter((step) => step.includes('job-tracking'))).toEqual([]);
  await expectGone(plane, name, result);
  await expectRestored(plane, gate);
});

const live = {
  denies: () => behind({ clientConfig: server.clientConfig('deny') }),
  'comes back': () => behind({ type: 'Mutating', clientConfig: server.clientConfig('readd') }),
  'fail validation': () =>
    behind({ type: 'Mutating', clientConfig: server.clientConfig('inject') }, (name) =>
      pod(name, 'held', {}, { finalizers: ['example.test/hold'] }),
    ),
  'does not answer': () => behind({ clientConfig: server.clientConfig('hang'), timeoutSeconds: 2 }),
  'is not trusted': () => behind({ clientConfig: { url: server.clientConfig('allow').url } }),
};

test.concurrent.each(Object.keys(live))(
  'a webhook that is not dead (%s) is exempted only with --force',
  async (symptom) => {
    const { name, object, gate, words } = await live[symptom]();
    const refused = await plane.unstick.apply(words);
    expect(said(refused.plan.causes.find(({ kind }) => kind === 'webhook').summary)).toContain(symptom);
    expect(stepsOf(refused.plan)[0]).toBe(`[force] ${exemption(name)}`);
    expect(refused.attempt.steps.map(({ status, needs }) => `${status} ${needs}`)).toEqual([
      'left-out force',
      'left-out force',
    ]);
    await expectUntouched(plane, gate);

    expect((await plane.unstick.apply(words, ['force'])).attempt.outcome).toBe('done');
    expect(await plane.admin.get(object)).toBeUndefined();
    await expectRestored(plane, gate);
  },
);

test.concurrent.each([
  ['are dead', () => ({}), () => ({}), []],
  [
    'answer, and the second denies',
    () => ({ clientConfig: server.clientConfig('allow') }),
    () => ({ clientConfig: server.clientConfig('deny') }),
    ['force'],
  ],
])('a mutating and a validating webhook of one name that %s are one plan', async (_, mutating, validating, consent) => {
  const { name, gate, words } = await behind(validating());
  const twin = await plane.admin.create(
    webhook(name, { type: 'Mutating', namespaces: [name], rule: { resources: ['configmaps'] }, ...mutating() }),
  );
  const { plan, attempt } = await plane.unstick.apply(words, consent);
  expect(stepsOf(plan)[0]).toContain(`from ${name}.example.test in MutatingWebhookConfiguration ${name}`);
  expect(
    attempt.steps.map(({ status }) => status),
    said(attempt.steps),
  ).toEqual(['done', 'done', 'done']);
  for (const one of [gate, twin]) await expectRestored(plane, one);
});

test.concurrent('a second failing webhook shows in a follow-up plan, beside the first', async () => {
  const { name, object, gate, words } = await behind({ type: 'Mutating', clientConfig: server.clientConfig('deny') });
  const second = await plane.admin.create(
    webhook(`${name}-2`, {
      namespaces: [name],
      rule: { resources: ['configmaps'] },
      clientConfig: server.clientConfig('deny'),
    }),
  );
  const { attempt, plans } = await plane.unstick.finish(words, ['force']);
  expect([attempt.outcome, plans]).toEqual(['done', 2]);
  expect(await plane.admin.get(object)).toBeUndefined();
  for (const one of [gate, second]) await expectRestored(plane, one);
});

test.concurrent.each(['Fail', 'Ignore'])(
  'a hanging webhook (failure policy %s) is not called for every object',
  async (failurePolicy) => {
    const name = uniqueName();
    await createAll(plane, namespace(name));
    const held = await Promise.all(
      Array.from({ length: 100 }, (_, index) =>
        plane.admin.create(configMap(name, `held-${index}`, { finalizers: ['example.test/hold'] })),
      ),
    );
    await Promise.all(held.map((object) => plane.admin.delete(object)));
    await plane.admin.create(
      webhook(name, {
        namespaces: [name],
        rule: { resources: ['configmaps'] },
        clientConfig: server.clientConfig('hang'),
        timeoutSeconds: 2,
        failurePolicy,
      }),
    );
    const calls = () => server.calls.filter((call) => call.namespace === name).length;
    await until(() => plane.admin.patch(held[0], { data: { a: 'b' } }, '?dryRun=All').then(calls, calls));
    expect((await plane.unstick.apply(`cm --all -n ${name}`, ['force'])).attempt.outcome).toBe('done');
    expect(calls()).toBeLessThan(40);
  },
);

test.concurrent('a policy that denies the deletion is named, and kept', async () => {
  const name = uniqueName();
  const labels = { retain: name };
  const [, , ledger, bystander] = await createAll(
    plane,
    namespace(name),
    namespace(`${name}-prod`),
    secret(name, 'ledger', { labels }),
    secret(`${name}-prod`, 'ledger', { labels }),
  );
  const policy = await plane.admin.create(
    manifest(
      'admissionregistration.k8s.io/v1',
      'ValidatingAdmissionPolicy',
      { name },
      {
        spec: {
          matchConstraints: {
            objectSelector: { matchLabels: labels },
            resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['DELETE'], resources: ['secrets'] }],
          },
          validations: [{ expression: 'false', message: 'retained secrets may not be deleted' }],
        },
      },
    ),
  );
  await guard(
    plane,
    manifest(
      'admissionregistration.k8s.io/v1',
      'ValidatingAdmissionPolicyBinding',
      { name },
      { spec: { policyName: name, validationActions: ['Deny'] } },
    ),
    ledger,
    'DELETE',
  );
  await terminate(plane, name);
  const refused = await plane.unstick.apply(`ns ${name}`);
  expect(said(refused.plan.causes)).toContain('retained secrets may not be deleted');
  expect(refused.attempt.outcome).toBe('blocked');
  await expectUntouched(plane, ledger);
  await expectGone(plane, name, await plane.unstick.apply(`ns ${name}`, ['force']));
  await expectRestored(plane, policy);
  await expectUntouched(plane, bystander);
});

test.concurrent.each([
  ['v1', []],
  ['v2', ['force']],
])('a dead conversion webhook is bypassed through the stored version (storage now %s)', async (storage, consent) => {
  const { name, group, bystander } = await kettleNamespace(plane);
  const stored = () => plane.etcdctl(['get', `/registry/${group}/kettles/${name}-prod/other`]);
  const before = await stored();
  const versions = ['v1', 'v2'].map((version) => ({
    name: version,
    served: true,
    storage: version === storage,
    schema: freeForm,
  }));
  const webhook = {
    conversionReviewVersions: ['v1'],
    clientConfig: { service: { namespace: 'absent', name: 'convert' } },
  };
  const definition = await plane.admin.patch(crd(group), {
    spec: { versions, conversion: { strategy: 'Webhook', webhook } },
  });
  await until(() =>
    plane.admin.get({ ...bystander, apiVersion: `${group}/v2` }).then(
      () => false,
      () => true,
    ),
  );
  await terminate(plane, name);
  if (consent.length) expect((await plane.unstick.apply(`ns ${name}`)).attempt.outcome).toBe('blocked');
  const result = await plane.unstick.apply(`ns ${name}`, consent);
  expect(kindsOf(result.plan)).toContain('conversion');
  await expectGone(plane, name, result);
  await expectRestored(plane, definition);
  expect(await stored()).toEqual(before);
  await plane.etcdctl(['del', `/registry/${group}/kettles/${name}-prod/other`]);
});

test.concurrent('objects that fail their schema are repaired in the same patch, or the schema is lifted', async () => {
  const name = uniqueName();
  const group = `${name}.example.test`;
  const drain = [`${group}/drain`];
  const [, , , , unlucky, last] = await createAll(
    plane,
    namespace(name),
    crd(group),
    kettle(group, name, 'wrong-type', drain, { litres: 'many', colour: 'red' }),
    kettle(group, name, 'bad-enum', drain, { litres: 2, colour: 'plaid' }),
    kettle(group, name, 'root-rule', drain, { litres: 13, colour: 'red' }),
    kettle(group, name, 'two-finalizers', [...drain, `${group}/rinse`], { litres: 13, colour: 'red' }),
  );
  const spec = {
    type: 'object',
    required: ['colour'],
    properties: { litres: { type: 'integer' }, colour: { type: 'string', enum: ['red', 'blue'] } },
  };
  const openAPIV3Schema = {
    type: 'object',
    'x-kubernetes-validations': [{ rule: 'self.spec.litres != 13' }],
    properties: { spec },
  };
  const definition = await plane.admin.patch(crd(group), {
    spec: { versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema } }] },
  });
  await terminate(plane, name, last);
  await until(async () => (await plane.admin.get(unlucky)).metadata.deletionTimestamp);

  const partial = await plane.unstick.apply(`ns ${name}`);
  expect(stepsOf(partial.plan)).toEqual(
    expect.arrayContaining([
      `[force] switch off validation in CustomResourceDefinition kettles.${group} for a moment`,
      `[force] remove ${group}/drain from Kettle root-rule, wrong-type, repairing spec.litres in the same patch`,
    ]),
  );
  expect((await plane.admin.list(`${group}/v1`, 'Kettle', name)).map(({ metadata }) => metadata.name)).toEqual([
    'root-rule',
    'two-finalizers',
    'wrong-type',
  ]);
  await expectGone(plane, name, await plane.unstick.apply(`ns ${name}`, ['force']));
  await expectRestored(plane, definition);
});
