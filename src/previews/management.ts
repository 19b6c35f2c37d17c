import { setTimeout as sleep } from 'node:timers/promises';
import { uniqueBy } from '../collections.ts';
import type { ClusterConfig } from '../config/operator.ts';
import { previewNumber } from '../config/previews.ts';
import {
  APPLICATIONS,
  isDeployedBy,
  isGitOps,
  KUSTOMIZATIONS,
  managesNamespace,
  namedOn,
} from '../controllers/gitops/deployers.ts';
import { coversNamespace } from '../engine/approval/automatic.ts';
import type { Cluster } from '../kube/api/cluster.ts';
import { listObjects } from '../kube/api/list.ts';
import { getObject, METADATA } from '../kube/api/requests.ts';
import { FLUX_RELEASES, Namespaces } from '../kube/builtins.ts';
import { groupIn, type Item, type Ref, refKey, toItem, typeName } from '../kube/objects.ts';
import { namespaceContent } from '../kube/reader/contents.ts';
import { unservedIn } from '../kube/reader/extensions.ts';
import type { Found } from '../kube/reader/listing.ts';
import { createReader, type Reader } from '../kube/reader/reader.ts';
import { itemsOrThrow, merge, type Reading, refine, seenIn } from '../kube/reading.ts';
import type { Check } from '../scan/types.ts';
import { list, type Text, t } from '../text/text.ts';

const LONGEST_PAUSE = 20_000;

export const listNamespaces = ({ kube }: Cluster): Promise<Item[]> =>
  listObjects(kube, Namespaces, {}, (manifest) => toItem(Namespaces, manifest));

export async function readNamespace({ kube }: Cluster, name: string): Promise<Item | undefined> {
  const manifest = await getObject(kube, { type: Namespaces, name }, METADATA);
  return manifest && toItem(Namespaces, manifest);
}

/** What Argo CD and Flux still have to do with a namespace. */
interface Management {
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

/** For each type of deployer, how the names of its controllers' field managers begin. */
const fieldManagers: Record<string, string> = {
  [APPLICATIONS]: 'argocd',
  [KUSTOMIZATIONS]: 'kustomize-controller',
  [FLUX_RELEASES]: 'helm-controller',
};
const managerTypes = Object.keys(fieldManagers);

/** The Applications and Flux objects outside a namespace that deploy it or into it, suspended and deleting ones too. */
async function deployersOf(reader: Reader, namespace: Item, content: Item[]): Promise<Reading> {
  const readings = managerTypes.map((name) => {
    const type = reader.served(name);
    return type ? reader.whole(type) : unservedIn(reader.discovery, groupIn(name));
  });
  // A HelmRelease has no inventory, and its chart can put objects in any namespace.
  const hasInstalled = (manager: Item) =>
    typeName(manager.type) === FLUX_RELEASES && content.some((item) => isDeployedBy(item, manager));
  const manages = ({ item, body }: Found) =>
    item.namespace !== namespace.name &&
    (isDeployedBy(namespace, item) || managesNamespace(item, body, namespace.name) || hasInstalled(item));
  return refine(merge(await Promise.all(readings)), (all) => all.filter(manages).map(({ item }) => item));
}

/** What an object shows of one tool. `isNamed`: its marks also say which Application or Flux object deployed it. */
function traceOn(item: Item, type: string): { isNamed: boolean } | undefined {
  const isNamed = !!namedOn(item, type);
  const isWritten = item.gitOpsManagers?.some((manager) => manager.startsWith(fieldManagers[type] ?? ''));
  return isNamed || isWritten ? { isNamed } : undefined;
}

/**
 * The live objects of a namespace that Argo CD or Flux has deployed, and that no deployer in this cluster accounts for.
 * Theirs runs in another cluster, or has gone: nothing on them tells which. `deployers` are those outside the namespace
 * that are known to have managed it.
 */
function unaccountedFor(namespace: Item, content: Item[], deployers: Ref[]): Item[] {
  const inside = content.filter(isGitOps);
  function isAccountedFor(item: Item, type: string): boolean {
    const trace = traceOn(item, type);
    if (!trace) return true;
    const isOfType = (deployer: Ref) => typeName(deployer.type) === type;
    if (trace.isNamed) return [...deployers, ...inside].some((one) => isOfType(one) && isDeployedBy(item, one));
    // Nothing inside a namespace can have created it.
    return deployers.some(isOfType) || (item !== namespace && inside.some(isOfType));
  }
  return [namespace, ...content].filter(
    (item) => item.deletedAt === undefined && !managerTypes.every((type) => isAccountedFor(item, type)),
  );
}
