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

const label = ({ kind, namespace, name }) => `${kind} ${namespace ? `${namespace}/` : ''}${name}`;

/** What a plan says will go, as `Kind namespace/name`. */
export const doomedBy = (plan) => plan.impact.objects.map(label).sort();

/**
 * Notes the objects of one scenario, which are those with `stem` in their name or namespace, so that a test can ask
 * later which of them have gone. `more` are further pairs of an API version and a kind.
 */
export async function census({ admin }, stem, more = []) {
  async function read() {
    const lists = await Promise.all([...KINDS, ...more].map(([apiVersion, kind]) => admin.list(apiVersion, kind)));
    const all = lists.flat().map(({ kind, metadata }) => ({ ...metadata, label: label({ kind, ...metadata }) }));
    return all.filter(({ label }) => label.includes(stem));
  }
  const before = await read();
  /** Waits for deletions that are under way. */
  async function gone() {
    const now = await until(async () => {
      const all = await read();
      return !all.some(({ deletionTimestamp }) => deletionTimestamp) && all;
    });
    const left = new Set(now.map(({ uid }) => uid));
    return before.flatMap(({ uid, label }) => (left.has(uid) ? [] : label)).sort();
  }
  return {
    gone,
    /** All that the plan named has gone, and nothing else has. The garbage collector may take a moment. */
    expectAsPlanned: (plan) =>
      vi.waitFor(async () => expect(await gone()).toEqual(doomedBy(plan)), { timeout: 60_000, interval: 300 }),
  };
}
