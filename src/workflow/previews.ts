import { setTimeout as sleep } from 'node:timers/promises';
import { coversNamespace } from '../approval/automatic.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { listObjects } from '../cluster/list.ts';
import { getObject, METADATA } from '../cluster/objects.ts';
import type { ClusterConfig } from '../config/operator.ts';
import { previewNumber } from '../config/previews.ts';
import { uniqueBy } from '../data/collections.ts';
import { deployersOf, unaccountedFor } from '../inspect/members/managers.ts';
import { namespaceContent } from '../inspect/reads/contents.ts';
import { createReader } from '../inspect/reads/reader.ts';
import { Namespaces } from '../kubernetes/builtins.ts';
import { type Item, type Ref, refKey, toItem } from '../kubernetes/objects.ts';
import { itemsOrThrow, seenIn } from '../model/reading.ts';
import { list, type Text, t } from '../text/text.ts';
import type { Check } from './health.ts';

const LONGEST_PAUSE = 20_000;

export const listNamespaces = ({ kube }: Cluster): Promise<Item[]> =>
  listObjects(kube, Namespaces, {}, (manifest) => toItem(Namespaces, manifest));

export async function readNamespace({ kube }: Cluster, name: string): Promise<Item | undefined> {
  const manifest = await getObject(kube, { type: Namespaces, name }, METADATA);
  return manifest && toItem(Namespaces, manifest);
}

/** What Argo CD and Flux still have to do with a namespace. */
export interface Management {
  /** The deployers in this cluster that manage it. */
  managers: Item[];
  /** Its objects that some other deployer may manage. */
  unaccounted: Item[];
  /** The deployers in this cluster that have been seen to manage it, now or before. */
  known: Ref[];
}

/**
 * Waits up to `patience` milliseconds for Argo CD and Flux to let go of a namespace. The marks that a `known` deployer
 * leaves behind are no sign of another one.
 */
export async function waitUntilUnmanaged(
  cluster: Cluster,
  namespace: Item,
  { known, patience, signal }: { known: Ref[]; patience: number; signal?: AbortSignal },
): Promise<Management> {
  const until = Date.now() + patience;
  let found = await managementOf(cluster, namespace, known);
  for (let pause = 1000; ; pause = Math.min(pause * 2, LONGEST_PAUSE)) {
    const isHeld = found.managers.length + found.unaccounted.length > 0;
    if (!isHeld || Date.now() + pause > until || signal?.aborted) return found;
    await sleep(pause, undefined, { signal }).catch(() => 'stopped');
    // A deployer may take its marks off the namespace as it lets go.
    const current = await readNamespace(cluster, namespace.name);
    if (current?.uid !== namespace.uid) return { ...found, managers: [], unaccounted: [] };
    found = await managementOf(cluster, current, found.known);
  }
}

async function managementOf(cluster: Cluster, namespace: Item, earlier: Ref[]): Promise<Management> {
  const reader = await createReader(cluster);
  // Content that cannot be read is a gap of the plan too, which then waits for a person.
  const content = seenIn(await namespaceContent(reader, namespace.name));
  const managers = itemsOrThrow(await deployersOf(reader, namespace, content));
  const known = uniqueBy<Ref>([...earlier, ...managers], refKey);
  return { managers, unaccounted: unaccountedFor(namespace, content, known), known };
}

/** For `doctor`: the namespaces that each rule matches today. */
export async function checkNamespaceRules(
  cluster: Cluster,
  { previews, autoApprove }: ClusterConfig,
): Promise<Check[]> {
  if (!previews.length && !autoApprove.length) return [];
  const names = (await listNamespaces(cluster)).map(({ name }) => name);
  function matches(rule: Text, test: (name: string) => unknown): Check {
    const found = names.filter(test);
    return { ok: true, text: t`${rule} matches ${found.length ? list(found, 100) : t`no namespace`} today.` };
  }
  return [
    ...previews.map(({ repository, namespace }) =>
      matches(t`The preview rule ${namespace} of ${repository}`, (name) => previewNumber(namespace, name)),
    ),
    ...autoApprove.map((rule) => {
      const steps = rule.allow.length ? t`deletions` : t`routine steps`;
      const named = t`The ${'autoApprove'} rule for ${steps} in ${list(rule.namespaces, 10)}`;
      return matches(named, (name) => coversNamespace(rule, name));
    }),
  ];
}
