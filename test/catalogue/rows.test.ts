import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { cleanupOf, evidentIdentifiers, isWorkloadOf, knownOperator } from '../../src/controllers/catalogue/lookup.ts';
import { shipped } from '../../src/controllers/catalogue/read.ts';
import { OperatorRow } from '../../src/controllers/catalogue/types.ts';
import { matchesGlob } from '../../src/text/glob.ts';
import { flatten } from '../../src/text/text.ts';

const catalogue = { operators: shipped };
function typeOf(name) {
  const [resource, ...group] = name.split('.');
  return { resource, group: group.join('.') };
}
const cleanup = (finalizer, type, body, from = catalogue) => cleanupOf(from, finalizer, { type: typeOf(type) }, body);
const annotated = (annotations) => ({ metadata: { annotations } });

test('every shipped row is valid as it stands, names its source, and is hidden by no earlier row', () => {
  const sample = (glob) => glob.replaceAll('*', 'other');
  for (const row of shipped) {
    expect(OperatorRow.parse(row)).toEqual(row);
    expect(row.source, row.name).toBeTruthy();
    for (const finalizer of row.finalizers) {
      expect(knownOperator(catalogue, sample(finalizer), typeOf(sample(row.types?.[0] ?? 'others.test')))).toBe(row);
    }
  }
});

test.each([
  ['acme.cert-manager.io/finalizer', 'challenges.acme.cert-manager.io', 'prod-cert-manager', 'cert-manager-cainjector'],
  ['finalizer.keda.sh', 'scaledobjects.keda.sh', 'keda-operator', 'keda-operator-metrics-apiserver'],
  ['finalizers.fluxcd.io', 'kustomizations.kustomize.toolkit.fluxcd.io', 'kustomize-controller', 'helm-controller'],
  ['finalizers.fluxcd.io', 'gitrepositories.source.toolkit.fluxcd.io', 'source-controller', 'notification-controller'],
  [
    'resources-finalizer.argocd.argoproj.io/background',
    'applications.argoproj.io',
    'argocd-application-controller',
    'argocd-server',
  ],
  [
    'resources-finalizer.argocd.argoproj.io',
    'applicationsets.argoproj.io',
    'argocd-applicationset-controller',
    'argocd-application-controller',
  ],
  ['finalizer.managedresource.crossplane.io', 'buckets.s3.aws.upbound.io', 'provider-aws-s3-1f2e', 'crossplane'],
  [
    'pushsecret.externalsecrets.io/finalizer',
    'pushsecrets.external-secrets.io',
    'external-secrets',
    'external-secrets-webhook',
  ],
  ['external-provisioner.volume.kubernetes.io/finalizer', 'persistentvolumes', 'csi-provisioner', 'csi-azuredisk-node'],
  ['velero.io/data-upload-download-finalizer', 'datauploads.velero.io', 'node-agent', 'velero'],
])('%s on %s is reconciled by %s, not by %s', (finalizer, type, workload, sibling) => {
  const operator = knownOperator(catalogue, finalizer, typeOf(type));
  expect([isWorkloadOf(operator, workload), isWorkloadOf(operator, sibling)]).toEqual([true, false]);
});

test.each([
  ['karpenter.sh/termination', 'nodes', { leak: expect.stringContaining('terminates the machine at once') }],
  ['karpenter.sh/termination', 'nodeclaims.karpenter.sh', { leak: expect.stringContaining('nor terminated') }],
  ['finalizers.s3.services.k8s.aws/Bucket', 'x', { byHand: { text: expect.stringContaining('read-only') } }],
  ['finalizers.s3.services.k8s.aws/Bucket', 'x', { hasWiderSettings: true }],
  ['serviceoperator.azure.com/finalizer', 'x', { hasWiderSettings: true }],
  ['controller.cattle.io/namespace-auth', 'namespaces', { outside: true }],
  ['results.tekton.dev/customrun', 'customruns.tekton.dev', { name: 'Tekton Results' }],
])('the row for %s on %s has its facts', (finalizer, type, facts) => {
  expect(knownOperator(catalogue, finalizer, typeOf(type))).toMatchObject(facts);
});

describe('what a cleanup deletes', () => {
  const crossplane = 'finalizer.managedresource.crossplane.io';
  test.each([
    [{}, 'deletes'],
    [{ managementPolicies: ['*'] }, 'deletes'],
    [{ managementPolicies: ['Observe'] }, 'nothing'],
    [{ managementPolicies: [] }, 'nothing'],
    [{ managementPolicies: ['Observe', 'Create'], deletionPolicy: 'Delete' }, 'nothing'],
    [{ deletionPolicy: 'Orphan' }, 'nothing'],
    [{ managementPolicies: ['*'], deletionPolicy: 'Orphan' }, 'nothing'],
    [{ managementPolicies: ['Observe', 'Delete'], deletionPolicy: 'Orphan' }, 'deletes'],
  ])('Crossplane with %j: %s', (spec, kind) => {
    expect(cleanup(crossplane, 'instances.rds.aws.upbound.io', { spec }).kind).toBe(kind);
  });

  const ack = ['finalizers.s3.services.k8s.aws/Bucket', 'x'];
  const ackPolicy = (policy) => annotated({ 'services.k8s.aws/deletion-policy': policy });
  const ceph = ['cephcluster.ceph.rook.io', 'x'];
  const encrypted = { storage: { storageClassDeviceSets: [{}, { encrypted: true }] } };
  const withKms = { security: { kms: { connectionDetails: { KMS_PROVIDER: 'vault' } } } };
  const acme = ['acme.cert-manager.io/finalizer', 'x'];
  const http01 = (ingress) => ({ spec: { type: 'HTTP-01', solver: { http01: { ingress } } } });
  const flux = ['finalizers.fluxcd.io', 'kustomizations.kustomize.toolkit.fluxcd.io'];
  test.each([
    [...ack, {}, ackPolicy('retain')],
    [...ack, ackPolicy('delete'), ackPolicy('Delete')],
    [...ack, annotated({ 'services.k8s.aws/read-only': 'true' }), ackPolicy('')],
    [...ceph, { spec: { cleanupPolicy: { confirmation: 'yes-really-destroy-data' } } }, { spec: {} }],
    [...ceph, { spec: { ...encrypted, ...withKms } }, { spec: encrypted }],
    [...ceph, { spec: { ...encrypted, ...withKms, cleanupPolicy: {} } }, { spec: withKms }],
    [
      'cephfilesystem.ceph.rook.io',
      'x',
      { spec: { preservePoolsOnDelete: true } },
      { spec: { preserveFilesystemOnDelete: true } },
    ],
    [...acme, { spec: { type: 'DNS-01' } }, http01({ ingressClassName: 'nginx' })],
    [...acme, http01({ name: 'shop' }), http01(undefined)],
    ['kubevirt.io/migrationJobFinalize', 'x', { status: { phase: 'Scheduled' } }, { status: { phase: 'Succeeded' } }],
    [
      'kueue.x-k8s.io/resource-in-use',
      'workloads.kueue.x-k8s.io',
      { status: { conditions: [{ type: 'Admitted' }] } },
      { status: { conditions: [{ type: 'Admitted' }, { type: 'Finished' }] } },
    ],
    ['cnrm.cloud.google.com/finalizer', 'x', {}, annotated({ 'cnrm.cloud.google.com/deletion-policy': 'abandon' })],
    [
      'serviceoperator.azure.com/finalizer',
      'x',
      {},
      annotated({ 'serviceoperator.azure.com/reconcile-policy': 'detach-on-delete' }),
    ],
    ['strimzi.io/topic-operator', 'x', {}, annotated({ 'strimzi.io/managed': 'false' })],
    [
      'snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection',
      'x',
      { spec: { deletionPolicy: 'Delete' } },
      { spec: { deletionPolicy: 'Retain' } },
    ],
    ['pushsecret.externalsecrets.io/finalizer', 'x', { spec: { deletionPolicy: 'Delete' } }, { spec: {} }],
    ['cnpg.io/deleteDatabase', 'x', { spec: { databaseReclaimPolicy: 'delete' } }, { spec: {} }],
    [...flux, { spec: { prune: true } }, { spec: { prune: true, suspend: true } }],
    [...flux, { spec: { prune: false, deletionPolicy: 'Delete' } }, { spec: { prune: false } }],
  ])('%s on %s deletes with %j, and not with %j', (finalizer, type, on, off) => {
    expect([on, off, undefined].map((body) => cleanup(finalizer, type, body).kind)).toEqual([
      'deletes',
      'nothing',
      'deletes',
    ]);
  });

  test.each([
    ['cephobjectstore.ceph.rook.io', { preservePoolsOnDelete: true }, 'its realm or zone'],
    ['cephobjectzone.ceph.rook.io', { preservePoolsOnDelete: true }, 'its realm or zone'],
    ['kubevirt.io/foregroundDeleteVirtualMachine', {}, 'its launcher pod'],
    ['machine.machine.openshift.io', {}, 'its Node'],
  ])('%s with %j deletes %s', (finalizer, spec, what) => {
    expect(flatten(cleanup(finalizer, 'x', { spec }).what)).toContain(what);
  });

  test('a long name is not taken for a secret', () => {
    const name = `ocid1.bucket.oc1.${'a1b2c'.repeat(12)}`;
    const { identifiers } = cleanup(crossplane, 'x', annotated({ 'crossplane.io/external-name': name }));
    expect(flatten(identifiers)).toBe(`external name ${name}`);
  });

  test('it is named', () => {
    const body = {
      ...annotated({ 'crossplane.io/external-name': 'db-7' }),
      spec: { forProvider: { region: 'eu-west-1' } },
    };
    const { what, identifiers } = cleanup(crossplane, 'x', body);
    expect([what, identifiers].map(flatten)).toEqual(['the external resource', 'external name db-7, region eu-west-1']);
  });

  test('only a row that says so, among rows that were all read, proves that nothing is deleted', () => {
    const guard = 'gateway-exists-finalizer.gateway.networking.k8s.io';
    expect(cleanup(guard, 'x', {}).kind).toBe('nothing');
    expect(cleanup(guard, 'x', {}, { ...catalogue, unread: ['forbidden'] }).kind).toBe('unknown');
    expect(cleanup('kopf.zalando.org/KopfFinalizerMarker', 'x', {}).kind).toBe('unknown');
    expect(cleanup('example.test/finalizer.keda.sh', 'x', {}).kind).toBe('unknown');
  });

  test("a user's words are foreign text", () => {
    const operators = [{ name: 'A', finalizers: ['a'], deletes: '@everyone', custom: true }];
    expect(cleanup('a', 'x', {}, { operators }).what).toEqual([{ code: '@everyone' }]);
  });
});

test('a status gives up its evident identifiers, and no credentials', () => {
  const status = {
    id: 42,
    valid: 'yes',
    atProvider: { queue: 'arn:aws:sqs:eu-west-1:1:jobs', subnetIds: ['s-1', 's-2'], selfLink: 'https://me:pw@host/x' },
    providerID: 'aws:///i-0a',
    secretId: 'hunter2',
    credentials: { id: 'hunter3' },
    conditions: [{ id: 'c' }],
  };
  expect(flatten(evidentIdentifiers({ type: typeOf('queues.example.test') }, { status }))).toBe(
    'id 42, queue arn:aws:sqs:eu-west-1:1:jobs, subnetIds s-1, subnetIds s-2, selfLink https://[redacted]@host/x, providerID aws:///i-0a',
  );
  expect(evidentIdentifiers({ type: typeOf('pods') }, { status })).toEqual([]);
});

test('a glob matches what its regular expression would', () => {
  const from = (letters) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 7 });
  const property = fc.property(from('ab.*'), from('ab.'), (glob, text) => {
    const expression = new RegExp(`^${glob.replaceAll('.', '\\.').replaceAll('*', '.*')}$`);
    return matchesGlob(glob, text) === expression.test(text);
  });
  fc.assert(property, { seed: 12, numRuns: 3000 });
});
