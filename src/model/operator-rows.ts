import type { Operator } from './operators.ts';

const at = (label: string, path: string) => ({ label, path: path.split('.') });

const addresses = [
  at('address', 'status.loadBalancer.ingress.*.ip'),
  at('hostname', 'status.loadBalancer.ingress.*.hostname'),
];
const volume = [at('driver', 'spec.csi.driver'), at('handle', 'spec.csi.volumeHandle')];

/** The first row that matches wins. */
export const operators: Operator[] = [
  {
    name: 'ChaosBlade',
    finalizers: /^finalizer\.chaosblade\.io$/,
    workloads: ['chaosblade-operator'],
    leak: 'The load or fault continues.',
    identifiers: [
      at('node', 'status.expStatuses.*.resStatuses.*.nodeName'),
      // Later versions write NAMESPACE/NODE/POD here instead of the node's name.
      at('location', 'status.expStatuses.*.resStatuses.*.identifier'),
      at('experiment', 'status.expStatuses.*.resStatuses.*.id'),
    ],
    byHand: {
      text: 'Kill its process as root on that node; undo a network or disk fault by hand.',
      // The id is matched as fixed text among ChaosBlade's own processes, so no value of it can select others.
      // Older versions' processes carry no id, and the second line shows those too.
      commands: [
        "pgrep -af chaos_os | grep -F uid={experiment} | cut -d' ' -f1 | xargs -r kill -9",
        "pgrep -af 'chaos_(os|burn)'",
      ],
    },
    source:
      'chaosblade-io/chaosblade-exec-os exec/exec.go; chaosblade-io/chaosblade-operator pkg/apis/chaosblade/v1alpha1/types.go',
  },
  {
    name: 'Chaos Mesh',
    finalizers: /^chaos-mesh\/records$/,
    workloads: ['chaos-controller-manager', 'chaos-mesh'],
    leak: 'The fault is not recovered: it continues wherever it is still injected.',
    identifiers: [at('target', 'status.experiment.containerRecords.*.id')],
    byHand: { text: 'Recreate each affected pod, or undo the fault on any other target.', commands: [] },
    source: 'chaos-mesh/chaos-mesh controllers/finalizers and api/v1alpha1/common_types.go',
  },
  {
    name: 'Argo CD',
    finalizers: /^resources-finalizer\.argocd\.argoproj\.io(\/\w+)?$/,
    workloads: ['argocd', 'argo-cd', 'gitops-application-controller'],
    leak: 'What the Application deployed is not deleted: it keeps running, unmanaged.',
    identifiers: [at('destination', 'spec.destination.namespace'), at('cluster', 'spec.destination.name')],
    byHand: { text: 'Delete from the destination what is no longer wanted.', commands: [] },
    source: 'argoproj/argo-cd docs/user-guide/app_deletion.md',
  },
  {
    name: 'Flux helm-controller',
    finalizers: /^finalizers\.fluxcd\.io$/,
    groups: /^helm\.toolkit\.fluxcd\.io$/,
    workloads: ['helm-controller'],
    leak: 'Flux does not uninstall the Helm release.',
    identifiers: [
      at('release', 'spec.releaseName'),
      at('storage', 'spec.storageNamespace'),
      at('destination', 'spec.targetNamespace'),
    ],
    source: 'fluxcd/helm-controller api/v2, HelmRelease',
  },
  {
    name: 'Flux kustomize-controller',
    finalizers: /^finalizers\.fluxcd\.io$/,
    groups: /^kustomize\.toolkit\.fluxcd\.io$/,
    workloads: ['kustomize-controller'],
    leak: 'What the Kustomization applied is not pruned: it keeps running, unmanaged.',
    identifiers: [at('object', 'status.inventory.entries.*.id')],
    byHand: { text: 'Delete what is no longer wanted.', commands: [] },
    source: 'https://fluxcd.io/flux/cmd/flux_delete_kustomization/',
  },
  {
    name: 'Flux',
    finalizers: /^finalizers\.fluxcd\.io$/,
    workloads: ['source-controller', 'notification-controller', 'image-reflector', 'image-automation'],
    leak: "What Flux stored for it, such as a fetched artifact, stays in the controller's own storage.",
    identifiers: [],
    source: 'fluxcd/source-controller api/v1beta2, SourceFinalizer',
  },
  {
    name: 'Crossplane',
    finalizers: /^finalizer\.managedresource\.crossplane\.io$/,
    workloads: ['crossplane', 'provider-'],
    leak: 'The external resource is not deleted, and may go on costing money.',
    identifiers: [
      { label: 'external name', path: ['metadata', 'annotations', 'crossplane.io/external-name'] },
      at('region', 'spec.forProvider.region'),
    ],
    byHand: { text: 'Delete it at the provider, unless its deletion policy was Orphan.', commands: [] },
    source: 'https://docs.crossplane.io/latest/managed-resources/managed-resources',
  },
  {
    name: 'cert-manager',
    finalizers: /^(finalizer\.acme\.cert-manager\.io|acme\.cert-manager\.io\/finalizer)$/,
    workloads: ['cert-manager'],
    leak: 'The ACME challenge is not cleaned up: for DNS-01, its TXT record stays in the zone.',
    identifiers: [at('domain', 'spec.dnsName'), at('type', 'spec.type')],
    byHand: { text: 'Remove that record at the DNS provider.', commands: ['dig +short TXT _acme-challenge.{domain}'] },
    source: 'cert-manager/cert-manager pkg/apis/acme/v1/const.go and types_challenge.go',
  },
  {
    name: 'Rook',
    finalizers: /^(\w+\.ceph\.rook\.io|ceph\.rook\.io\/disaster-protection)$/,
    workloads: ['rook-ceph-operator'],
    leak: "Ceph's data stays on the disks and hosts, and pods that still mount it can hang until their node restarts.",
    identifiers: [at('directory', 'spec.dataDirHostPath')],
    byHand: { text: "If the data is no longer wanted, follow Rook's cleanup guide on each node.", commands: [] },
    source: 'rook/rook Documentation/Storage-Configuration/ceph-teardown.md',
  },
  {
    name: 'Longhorn',
    finalizers: /^longhorn\.io$/,
    workloads: ['longhorn-manager'],
    leak: "Replica data is not removed from the nodes' disks.",
    identifiers: [at('node', 'spec.nodeID'), at('disk', 'spec.diskPath'), at('directory', 'spec.dataDirectoryName')],
    byHand: { text: "If the data is no longer wanted, remove each replica's directory on its node.", commands: [] },
    source: 'longhorn/longhorn-manager k8s/pkg/apis/longhorn/v1beta2/replica.go',
  },
  {
    name: 'Strimzi',
    finalizers: /^strimzi\.io\/topic-operator$/,
    workloads: ['entity-operator', 'topic-operator'],
    leak: 'The topic and its messages stay in Kafka.',
    identifiers: [at('topic', 'status.topicName')],
    byHand: {
      text: 'If the Kafka cluster lives on, check the topic and delete it there.',
      commands: ['kafka-topics.sh --bootstrap-server "$BROKER" --describe --topic {topic}'],
    },
    source: 'strimzi/strimzi-kafka-operator documentation/modules/operators/con-removing-topic-finalizers.adoc',
  },
  {
    name: 'KEDA',
    finalizers: /^finalizer\.keda\.sh$/,
    workloads: ['keda-operator'],
    leak: 'The workload keeps its present replica count, which may be zero, and is not restored to the original.',
    identifiers: [at('workload', 'spec.scaleTargetRef.name'), at('original replicas', 'status.originalReplicaCount')],
    byHand: { text: 'If the workload lives on, scale it by hand.', commands: [] },
    source: 'kedacore/keda controllers/keda/scaledobject_finalizer.go',
  },
  {
    name: 'Rancher',
    finalizers: /^(controller|clusterscoped\.controller)\.cattle\.io\//,
    workloads: ['rancher', 'cattle-cluster-agent'],
    leak: "Rancher's removal handler does not run, so what it made for this object, such as project roles, may stay.",
    identifiers: [{ label: 'project', path: ['metadata', 'annotations', 'field.cattle.io/projectId'] }],
    source: 'rancher/norman lifecycle/object.go',
  },
  {
    name: 'Rancher, Fleet or K3s',
    finalizers: /^wrangler\.cattle\.io\//,
    workloads: ['rancher', 'cattle-cluster-agent', 'fleet-'],
    // K3s and RKE2 run these handlers inside their own server process.
    outside: true,
    leak: 'The removal handler that the finalizer names does not run, so what it made for this object may stay.',
    identifiers: [],
    source: 'rancher/wrangler pkg/generic/remove.go',
  },
  // Managed clusters run CSI controllers on their hidden control plane, hence `outside` on the next four rows.
  {
    name: 'the CSI provisioner',
    finalizers: /^external-provisioner\.volume\.kubernetes\.io\/finalizer$/,
    workloads: ['csi'],
    outside: true,
    leak: 'The storage behind the volume is not deleted: its data stays, and may go on costing money.',
    identifiers: volume,
    byHand: { text: 'Delete it in the storage system by its handle.', commands: [] },
    source: 'https://kubernetes.io/docs/concepts/storage/persistent-volumes/',
  },
  {
    name: 'the CSI attacher',
    finalizers: /^external-attacher\//,
    workloads: ['csi'],
    outside: true,
    leak: 'Kubernetes takes the volume for detached, while it may still be attached to its node.',
    identifiers: [...volume, at('volume', 'spec.source.persistentVolumeName'), at('node', 'spec.nodeName')],
    byHand: { text: 'Detach it in the storage system before anything else mounts it.', commands: [] },
    source: 'kubernetes-csi/external-attacher pkg/controller/util.go',
  },
  {
    name: 'the CSI snapshot controller',
    finalizers: /^snapshot\.storage\.kubernetes\.io\/pvc-as-source-protection$/,
    workloads: ['snapshot-controller'],
    outside: true,
    leak: 'A snapshot that is still being taken of this claim may fail.',
    identifiers: [at('volume', 'spec.volumeName')],
    source: 'kubernetes-csi/external-snapshotter pkg/utils/util.go',
  },
  {
    name: 'the CSI snapshotter',
    finalizers: /^(group)?snapshot\.storage\.kubernetes\.io\//,
    workloads: ['snapshot-controller', 'snapshotter', 'csi'],
    outside: true,
    leak: 'The snapshot is not deleted from the storage system, and a restore from it that is under way may fail.',
    identifiers: [
      at('driver', 'spec.driver'),
      at('handle', 'status.snapshotHandle'),
      at('content', 'status.boundVolumeSnapshotContentName'),
    ],
    byHand: { text: 'Delete it in the storage system, unless its deletion policy was Retain.', commands: [] },
    source: 'kubernetes-csi/external-snapshotter pkg/utils/util.go',
  },
  {
    name: "the cloud's load balancer controller",
    finalizers:
      /^(service\.kubernetes\.io\/load-balancer-cleanup|gke\.networking\.io\/l4-.+|networking\.gke\.io\/ingress-finalizer(-V2)?)$/,
    workloads: ['cloud-controller', 'cloud-provider'],
    outside: true,
    leak: 'The cloud load balancer is not deleted: it keeps its address, and may go on costing money.',
    identifiers: addresses,
    byHand: {
      text: 'Find it by its address at the cloud provider, and delete it with its firewall rules.',
      commands: [],
    },
    source:
      'kubernetes/kubernetes staging/src/k8s.io/cloud-provider/service/helpers/helper.go; kubernetes/ingress-gce pkg/utils/common/finalizer.go',
  },
  {
    name: 'the AWS Load Balancer Controller',
    finalizers: /^((service|ingress)\.k8s\.aws\/resources|group\.ingress\.k8s\.aws\/.+|gateway\.k8s\.aws\/[an]lb)$/,
    workloads: ['aws-load-balancer-controller'],
    leak: 'The AWS load balancer, or its share of one, is not deleted, and may go on costing money.',
    identifiers: [...addresses, at('gateway', 'status.addresses.*.value')],
    byHand: { text: 'Find it by its hostname in AWS, and delete it unless other Ingresses share it.', commands: [] },
    source: 'kubernetes-sigs/aws-load-balancer-controller pkg/shared_constants/finalizers.go',
  },
];
