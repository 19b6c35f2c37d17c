import { signingRequest } from './certificates.ts';
import { crd, deployment, job, manifest, namespace, pod, podSpec, secret, webhook } from './manifests.ts';
import { until } from './processes.ts';
import { boundVolume } from './states.ts';

/** Makes sure that the cluster has an object of every built-in type that is stored. None of them gets in anybody's way. */
export async function oneOfEach(plane, name) {
  const make = (apiVersion, kind, rest, inNamespace = true) =>
    manifest(apiVersion, kind, { name, namespace: inNamespace ? name : undefined }, rest);
  const template = { metadata: { labels: { app: 'x' } }, spec: podSpec };
  const workload = { selector: { matchLabels: { app: 'x' } }, template };
  const nothing = { apiGroups: ['nothing.test'], apiVersions: ['*'], resources: ['*'], operations: ['CREATE'] };
  const claim = { devices: { requests: [{ name: 'r', exactly: { deviceClassName: name } }] } };
  const request = await signingRequest();
  const objects = [
    namespace(name),
    pod(name, name),
    secret(name, name),
    job(name, name),
    deployment(name, name),
    crd(`${name}.example.test`),
    webhook(name, { rule: nothing }),
    webhook(name, { rule: nothing, type: 'Mutating' }),
    make('v1', 'Service', { spec: { selector: { app: 'x' }, ports: [{ port: 80 }] } }),
    make('v1', 'LimitRange', { spec: { limits: [] } }),
    make('v1', 'ResourceQuota'),
    make('v1', 'PodTemplate', { template }),
    make('v1', 'ReplicationController', { spec: { replicas: 0, template } }),
    make('v1', 'Node', {}, false),
    make('apps/v1', 'DaemonSet', { spec: workload }),
    make('apps/v1', 'StatefulSet', { spec: { ...workload, replicas: 0 } }),
    make('batch/v1', 'CronJob', { spec: { schedule: '@yearly', jobTemplate: { spec: job().spec } } }),
    make('autoscaling/v2', 'HorizontalPodAutoscaler', {
      spec: { maxReplicas: 1, scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name } },
    }),
    make('policy/v1', 'PodDisruptionBudget'),
    make(
      'certificates.k8s.io/v1',
      'CertificateSigningRequest',
      { spec: { request: btoa(request), signerName: 'example.test/x', usages: ['client auth'] } },
      false,
    ),
    make('networking.k8s.io/v1', 'Ingress', { spec: { defaultBackend: { service: { name, port: { number: 80 } } } } }),
    make('networking.k8s.io/v1', 'IngressClass', { spec: { controller: 'example.test/x' } }, false),
    make('networking.k8s.io/v1', 'NetworkPolicy', { spec: { podSelector: {} } }),
    make('node.k8s.io/v1', 'RuntimeClass', { handler: 'x' }, false),
    make('storage.k8s.io/v1', 'StorageClass', { provisioner: 'example.test/x' }, false),
    make('storage.k8s.io/v1', 'CSIDriver', { spec: {} }, false),
    make('storage.k8s.io/v1', 'CSINode', { spec: { drivers: [] } }, false),
    make('storage.k8s.io/v1', 'CSIStorageCapacity', { storageClassName: name }),
    make('storage.k8s.io/v1', 'VolumeAttributesClass', { driverName: 'x', parameters: { a: 'b' } }, false),
    make(
      'storage.k8s.io/v1',
      'VolumeAttachment',
      { spec: { attacher: 'x', nodeName: name, source: { persistentVolumeName: name } } },
      false,
    ),
    make('resource.k8s.io/v1', 'DeviceClass', { spec: {} }, false),
    make('resource.k8s.io/v1', 'ResourceClaim', { spec: claim }),
    make('resource.k8s.io/v1', 'ResourceClaimTemplate', { spec: { spec: claim } }),
    make(
      'resource.k8s.io/v1',
      'ResourceSlice',
      { spec: { driver: 'x.test', allNodes: true, pool: { name, resourceSliceCount: 1 } } },
      false,
    ),
    make(
      'admissionregistration.k8s.io/v1',
      'ValidatingAdmissionPolicy',
      { spec: { matchConstraints: { resourceRules: [nothing] }, validations: [{ expression: 'true' }] } },
      false,
    ),
    make(
      'admissionregistration.k8s.io/v1',
      'ValidatingAdmissionPolicyBinding',
      { spec: { policyName: name, validationActions: ['Warn'] } },
      false,
    ),
  ];
  for (const object of objects) await plane.admin.create(object);
  await boundVolume(plane, name);
  await until(async () => (await plane.admin.list('apps/v1', 'ControllerRevision', name)).length);
}
