import { expect, test } from 'vitest';
import { cleanupOf } from '../../src/catalogue/cleanup.ts';
import { knownOperator } from '../../src/catalogue/lookup.ts';
import { shipped } from '../../src/catalogue/shipped.ts';
import { OperatorRow } from '../../src/model/catalogue.ts';

const catalogue = { operators: shipped };

test.each([
  ['finalizer.chaosblade.io', 'chaosblade.io', /ChaosBlade/],
  ['chaos-mesh/records', 'chaos-mesh.org', /Chaos Mesh/],
  ['resources-finalizer.argocd.argoproj.io/background', 'argoproj.io', /Argo CD/],
  ['finalizers.fluxcd.io', 'helm.toolkit.fluxcd.io', /helm-controller/],
  ['finalizers.fluxcd.io', 'kustomize.toolkit.fluxcd.io', /kustomize-controller/],
  ['finalizers.fluxcd.io', 'source.toolkit.fluxcd.io', /^Flux$/],
  ['finalizer.managedresource.crossplane.io', 'ec2.aws.upbound.io', /Crossplane/],
  ['acme.cert-manager.io/finalizer', 'acme.cert-manager.io', /cert-manager/],
  ['cephcluster.ceph.rook.io', 'ceph.rook.io', /Rook/],
  ['longhorn.io', 'longhorn.io', /Longhorn/],
  ['strimzi.io/topic-operator', 'kafka.strimzi.io', /Strimzi/],
  ['finalizer.keda.sh', 'keda.sh', /KEDA/],
  ['controller.cattle.io/namespace-auth', '', /Rancher/],
  ['external-provisioner.volume.kubernetes.io/finalizer', '', /provisioner/],
  ['external-attacher/ebs-csi-aws-com', 'storage.k8s.io', /attacher/],
  ['snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection', 'snapshot.storage.k8s.io', /snapshotter/],
  ['service.kubernetes.io/load-balancer-cleanup', '', /load balancer/],
  ['service.k8s.aws/resources', '', /AWS/],
])('%s on group "%s" is known, and its commands use only its identifiers', (finalizer, group, name) => {
  const operator = OperatorRow.parse(knownOperator(catalogue, finalizer, { group, resource: 'things' }));
  expect(operator.name).toMatch(name);
  const used = (operator.byHand?.commands ?? []).flatMap((line) =>
    [...line.matchAll(/\{(.+?)}/g)].map((match) => match[1]),
  );
  expect(['name', 'namespace', ...Object.keys(operator.identifiers ?? {})]).toEqual(expect.arrayContaining(used));
});

test('a finalizer that only resembles a known one is not known', () => {
  expect(
    cleanupOf(catalogue, 'example.test/finalizer.keda.sh', { type: { group: 'example.test', resource: 'things' } }),
  ).toEqual({ kind: 'unknown' });
});
