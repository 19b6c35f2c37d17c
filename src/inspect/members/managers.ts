import {
  APPLICATIONS,
  isDeployedBy,
  isGitOps,
  KUSTOMIZATIONS,
  managesNamespace,
  trackedBy,
} from '../../catalogue/gitops.ts';
import { FLUX_RELEASES } from '../../kubernetes/builtins.ts';
import { groupIn, type Item, type Ref, typeName } from '../../kubernetes/objects.ts';
import { merge, type Reading, refine } from '../../model/reading.ts';
import { unservedIn } from '../reads/extensions.ts';
import type { Found } from '../reads/listing.ts';
import type { Reader } from '../reads/reader.ts';

/** For each type of deployer, how the names of its controllers' field managers begin. */
const fieldManagers: Record<string, string> = {
  [APPLICATIONS]: 'argocd',
  [KUSTOMIZATIONS]: 'kustomize-controller',
  [FLUX_RELEASES]: 'helm-controller',
};
const managerTypes = Object.keys(fieldManagers);

/** The Applications and Flux objects outside a namespace that deploy it or into it, suspended and deleting ones too. */
export async function deployersOf(reader: Reader, namespace: Item, content: Item[]): Promise<Reading> {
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
  const { labels, annotations, gitOpsManagers = [] } = item;
  const isWritten = gitOpsManagers.some((manager) => manager.startsWith(fieldManagers[type] ?? ''));
  if (type !== APPLICATIONS) {
    const isNamed = `${groupIn(type)}/name` in labels;
    return isNamed || isWritten ? { isNamed } : undefined;
  }
  // Argo CD can track by `app.kubernetes.io/instance` alone. Most charts set that too, so it takes a field manager.
  const isMarked = 'argocd.argoproj.io/tracking-id' in annotations || 'argocd.argoproj.io/instance' in labels;
  return isMarked || isWritten ? { isNamed: trackedBy(item) !== undefined } : undefined;
}

/**
 * The live objects of a namespace that Argo CD or Flux has deployed, and that no deployer in this cluster accounts for.
 * Theirs runs in another cluster, or has gone: nothing on them tells which. `deployers` are those outside the namespace
 * that are known to have managed it.
 */
export function unaccountedFor(namespace: Item, content: Item[], deployers: Ref[]): Item[] {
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
