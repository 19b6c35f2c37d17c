import type { V1Container, V1DaemonSet, V1Deployment, V1Pod, V1PodSpec } from '@kubernetes/client-node';
import { groups, unique } from '../collections.ts';
import { Pods, podHasFinished } from '../kube/builtins.ts';
import type { Item, Manifest, Ref } from '../kube/objects.ts';
import type { Found } from '../kube/reader/listing.ts';
import type { ControllerPod, Workload } from './types.ts';

export type Template = V1Deployment & V1DaemonSet;

/** A workload, with what it runs and as whom. */
export interface Runner {
  workload: Workload;
  /** The name that its makers gave it: a pod's is its owner's. */
  name: string;
  account: string;
  /** The names of its containers, commands and images. */
  programs: string[];
  /** Its images, without registry and tag. */
  images: string[];
  /** Its arguments, the values of its environment and the paths that it mounts from a node. */
  settings: string[];
  pods: string[];
}

export const accountOf = (spec?: V1PodSpec): string => spec?.serviceAccountName || 'default';

/** Selectors overlap in real charts, so a pod counts only for its owner. A ReplicaSet is named after its Deployment. */
function ownerOf({ owners, labels, name }: Item): { kind: string; name: string } {
  const owner = owners.find(({ controller }) => controller) ?? { kind: 'Pod', name };
  const hash = `-${labels['pod-template-hash']}`;
  const isDeployed = owner.kind === 'ReplicaSet' && owner.name.endsWith(hash);
  return isDeployed ? { kind: 'Deployment', name: owner.name.slice(0, -hash.length) } : owner;
}

/** What to call the workload of a pod. Only the kind of its type is right. */
export function workloadOf(pod: Item): Ref {
  const { kind, name } = ownerOf(pod);
  return { type: { ...Pods, kind }, name, namespace: pod.namespace };
}

/** One namespace's workloads. Pods of any other owner, or of none, are workloads too. */
export function runnersOf(templates: Found<Template>[], pods: Found<V1Pod>[], now: number): Runner[] {
  const alive = pods.filter(
    ({ item, body }) => (item.graceEndsAt ?? Infinity) > now && !podHasFinished(body as Manifest),
  );
  const isOf = ({ type, name }: Item, pod: Item) => ownerOf(pod).kind === type.kind && ownerOf(pod).name === name;
  const loose = alive.filter((pod) => !templates.some(({ item }) => isOf(item, pod.item)));
  return [
    ...templates.map(({ item, body }) => {
      const wanted = body.spec?.replicas ?? body.status?.desiredNumberScheduled ?? 1;
      const own = alive.filter((pod) => isOf(item, pod.item));
      return runner(item, item.name, body.spec?.template.spec, wanted, own);
    }),
    ...groups(loose, ({ item }) => `${ownerOf(item).kind} ${ownerOf(item).name}`).map((own) =>
      runner(own[0].item, ownerOf(own[0].item).name, own[0].body.spec, own.length, own),
    ),
  ];
}

const isReady = ({ body }: Found<V1Pod>) =>
  body.status?.conditions?.some((c) => c.type === 'Ready' && c.status === 'True');

const toControllerPod = ({ item, body: { spec, status } }: Found<V1Pod>): ControllerPod => ({
  item,
  isScheduled: !!spec?.nodeName,
  containers: (spec?.containers ?? []).map(({ name }) => {
    const { state, lastState } = status?.containerStatuses?.find((one) => one.name === name) ?? {};
    return { name, hasCrashed: !!state?.waiting && !!lastState?.terminated };
  }),
});

/** A bare `--namespace` is more often where a controller keeps its Lease, so it counts only with a wildcard. */
function watchedBy(containers: V1Container[], home?: string): string | undefined {
  const settings = containers.flatMap(({ command = [], args = [], env = [] }) => [
    ...[...command, ...args].flatMap(
      (one) => /^--(?:watch-namespaces?|namespaces?(?=.*\*))=(.*)$/.exec(one)?.[1] ?? [],
    ),
    ...env
      .filter(({ name }) => /^WATCH_NAMESPACES?$/.test(name))
      .map(({ value = '', valueFrom }) => (valueFrom?.fieldRef?.fieldPath === 'metadata.namespace' ? home : value)),
  ]);
  const all = settings.join().replaceAll(' ', '');
  return /^[a-z\d*-]+(,[a-z\d*-]+)*$/.test(all) && !all.split(',').includes('*') ? all : undefined;
}

function runner(item: Item, name: string, spec: V1PodSpec | undefined, wanted: number, pods: Found<V1Pod>[]): Runner {
  const containers = spec?.containers ?? [];
  const images = containers.map(({ image = '' }) => image.replace(/^[^/.:]*[.:][^/]*\//, '').replace(/[:@].*/, ''));
  const paths = [...images, ...containers.flatMap(({ name, command = [] }) => [name, ...command.slice(0, 1)])];
  const staying = pods.filter((pod) => pod.item.deletedAt === undefined);
  const status = pods.find((pod) => !isReady(pod))?.body.status;
  const waiting = status?.containerStatuses?.find(({ state }) => state?.waiting)?.state?.waiting;
  return {
    workload: {
      type: item.type,
      name: item.name,
      namespace: item.namespace,
      wanted,
      ready: pods.filter(isReady).length,
      trouble: waiting?.reason ?? (status?.phase === 'Running' ? undefined : status?.phase),
      watches: watchedBy(containers, item.namespace),
      startedAt: staying.length ? Math.min(...staying.map((pod) => pod.item.createdAt)) : undefined,
      pods: staying.map(toControllerPod),
    },
    name,
    account: accountOf(spec),
    programs: unique(paths.map((path) => path.slice(path.lastIndexOf('/') + 1))),
    images,
    settings: [
      ...containers.flatMap(({ args = [], command = [], env = [] }) => [
        ...command,
        ...args,
        ...env.map(({ value = '' }) => value),
      ]),
      ...(spec?.volumes ?? []).flatMap(({ hostPath }) => hostPath?.path ?? []),
    ],
    pods: pods.map((pod) => pod.item.name),
  };
}
