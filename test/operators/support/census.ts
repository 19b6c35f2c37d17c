import { expect, vi } from 'vitest';
import { until } from '../../support/processes.ts';

const KINDS = [
  ...['Namespace', 'ConfigMap', 'Secret', 'ServiceAccount', 'Pod', 'PersistentVolumeClaim'].map((kind) => ['v1', kind]),
  ['apps/v1', 'Deployment'],
  ['apps/v1', 'ReplicaSet'],
  ['batch/v1', 'Job'],
  ['rbac.authorization.k8s.io/v1', 'ClusterRole'],
  ['apiextensions.k8s.io/v1', 'CustomResourceDefinition'],
  ['argoproj.io/v1alpha1', 'Application'],
];

export const label = ({ kind, namespace, name }) => `${kind} ${namespace ? `${namespace}/` : ''}${name}`;

/** What a plan says will go, as `Kind namespace/name`. */
export const doomedBy = (plan) => plan.impact.objects.map(label).sort();

const DIRECTORIES = { Service: 'services/specs', Endpoints: 'services/endpoints' };
const directoryOf = (kind) => DIRECTORIES[kind] ?? `${kind.toLowerCase()}s`;

/** Events and the API server's lease expire by themselves, and it registers each CRD's group as an APIService. */
const BOOKKEEPING = /^\/registry\/(events|masterleases|apiregistration\.k8s\.io\/apiservices)\//;

/**
 * The keys in etcd. One of a known kind is labelled as in a plan. Any other is its own label, which no plan has.
 * `id` tells an object from a later one of the same name.
 */
export async function storedObjects({ etcdctl }, more = []) {
  const { code, stdout, stderr } = await etcdctl(['get', '--prefix', '--keys-only', '--write-out=json', '/']);
  if (code) throw new Error(stderr);
  const kinds = new Map([...KINDS, ...more].map(([, kind]) => [directoryOf(kind), kind]));
  return JSON.parse(stdout).kvs.flatMap(({ key: encoded, create_revision }) => {
    const key = atob(encoded);
    if (BOOKKEEPING.test(key)) return [];
    const [, directory, path] = key.match(/^\/registry\/(?:[^/]+\.[^/]+\/)?((?:services\/)?[^/]+)\/(.+)$/) ?? [];
    return { id: `${key} ${create_revision}`, label: kinds.has(directory) ? `${kinds.get(directory)} ${path}` : key };
  });
}

/** The labels of what was stored `before`, and is not `now`. */
export function goneSince(before, now) {
  const left = new Set(now.map(({ id }) => id));
  return before.flatMap(({ id, label }) => (left.has(id) ? [] : label)).sort();
}

/**
 * Notes the keys in etcd of one scenario, which are those with `stem` in their name or namespace, so that a test can
 * ask later which of them have gone. `more` are further pairs of an API version and a kind.
 */
export async function census(plane, stem, more = []) {
  const before = (await storedObjects(plane, more)).filter(({ label }) => label.includes(stem));
  const isGoing = ({ kind, metadata }) => metadata.deletionTimestamp && label({ kind, ...metadata }).includes(stem);
  /** Waits for deletions that are under way. */
  async function gone() {
    await until(async () => {
      const lists = await Promise.all([...KINDS, ...more].map((type) => plane.admin.list(...type)));
      return !lists.flat().some(isGoing);
    });
    return goneSince(before, await storedObjects(plane, more));
  }
  return {
    gone,
    /** All that the plan named has gone, and nothing else has. The garbage collector may take a moment. */
    expectAsPlanned: (plan) =>
      vi.waitFor(async () => expect(await gone()).toEqual(doomedBy(plan)), { timeout: 60_000, interval: 300 }),
  };
}
