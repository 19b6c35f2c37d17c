import { setTimeout as sleep } from 'node:timers/promises';
import { coversNamespace } from '../approval/automatic.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { listObjects } from '../cluster/list.ts';
import { getObject, METADATA } from '../cluster/objects.ts';
import type { ClusterConfig } from '../config/operator.ts';
import { previewNumber } from '../config/previews.ts';
import { deployersOf, managedFromElsewhere } from '../inspect/members/managers.ts';
import { namespaceContent } from '../inspect/reads/contents.ts';
import { createReader } from '../inspect/reads/reader.ts';
import { Namespaces } from '../kubernetes/builtins.ts';
import { type Item, toItem } from '../kubernetes/objects.ts';
import { insistOn, seenIn } from '../model/reading.ts';
import { fullName } from '../plan/phrases.ts';
import { list, type Text, t } from '../text/text.ts';
import type { Check } from './health.ts';

const LONGEST_PAUSE = 20_000;

export const listNamespaces = ({ kube }: Cluster): Promise<Item[]> =>
  listObjects(kube, Namespaces, {}, (manifest) => toItem(Namespaces, manifest));

export async function readNamespace({ kube }: Cluster, name: string): Promise<Item | undefined> {
  const manifest = await getObject(kube, { type: Namespaces, name }, METADATA);
  return manifest && toItem(Namespaces, manifest);
}

/** Waits up to `patience` milliseconds for Argo CD and Flux to let go of a namespace. Says who has not. */
export async function waitUntilUnmanaged(cluster: Cluster, namespace: Item, patience: number, signal?: AbortSignal) {
  const until = Date.now() + patience;
  for (let pause = 1000; ; pause = Math.min(pause * 2, LONGEST_PAUSE)) {
    const holder = await holderOf(cluster, namespace);
    if (!holder || Date.now() + pause > until || signal?.aborted) return holder;
    await sleep(pause, undefined, { signal }).catch(() => 'stopped');
  }
}

async function holderOf(cluster: Cluster, namespace: Item): Promise<Text | undefined> {
  const reader = await createReader(cluster);
  // Content that cannot be read is a gap of the plan too, which then waits for a person.
  const content = seenIn(await namespaceContent(reader, namespace.name));
  const managers = insistOn(await deployersOf(reader, namespace, content));
  if (managers.length) return t`${list(managers.map((item) => fullName(item)))} still manages it`;
  const [marked] = managedFromElsewhere(reader, [namespace, ...content]);
  return marked && t`${fullName(marked)} has the marks of an Argo CD or Flux that runs in another cluster`;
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
