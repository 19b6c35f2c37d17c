import { groupBy } from '../../collections.ts';
import { APPLICATIONS, KUSTOMIZATIONS, namedOn } from '../../controllers/gitops/deployers.ts';
import { markedFor, releaseNameOf } from '../../controllers/helm/marks.ts';
import { qualified } from '../../engine/phrases.ts';
import { ConfigMaps, FLUX_RELEASES, Secrets } from '../../kube/builtins.ts';
import { groupIn, type Item, toItem } from '../../kube/objects.ts';
import { unservedIn } from '../../kube/reader/extensions.ts';
import { listAs } from '../../kube/reader/listing.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { merge, narrow, type Reading, refine } from '../../kube/reading.ts';
import { type Text, t, words } from '../../text/text.ts';

export const HELM = 'helm';

export const deployerNouns: Record<string, string> = {
  [APPLICATIONS]: 'Application',
  [KUSTOMIZATIONS]: 'Kustomization',
  [FLUX_RELEASES]: 'HelmRelease',
  [HELM]: 'Helm release',
};

/** What an object's marks say has deployed it. */
export interface Deployer {
  /** `HELM`, or the type of an Argo CD or Flux object. */
  type: string;
  name: string;
  namespace?: string;
}

export const deployerName = (one: Deployer): Text => t`${words(deployerNouns[one.type] ?? '')} ${qualified(one)}`;

/** Helm comes last, since Argo CD and Flux adopt its objects, and leave its marks on them. */
export function deployersOn(item: Item): Deployer[] {
  const release = markedFor(item);
  const gitOps = [APPLICATIONS, KUSTOMIZATIONS, FLUX_RELEASES].flatMap((type) => {
    const named = namedOn(item, type);
    return named ? { type, ...named } : [];
  });
  return release ? [...gitOps, { type: HELM, ...release }] : gitOps;
}

/** The records of the releases that are installed. `--keep-history` leaves only the two other statuses. */
async function helmRecords(reader: Reader): Promise<Reading> {
  const labelSelector = 'owner=helm,status notin (uninstalled,superseded)';
  const lists = [Secrets, ConfigMaps].map((type) =>
    listAs(reader.cluster, type, { labelSelector }, (record) => toItem(type, record)),
  );
  return merge(await Promise.all(lists));
}

/** Gives those of an object's deployers that exist in this cluster. */
export type LiveDeployers = (item: Item) => Reading<Deployer>;

/** Read this after the objects. A deployer is older than what it deploys, so none can then be missed for being new. */
export async function readLiveDeployers(reader: Reader): Promise<LiveDeployers> {
  async function byName(name: string) {
    const type = reader.served(name);
    const all = await (name === HELM
      ? helmRecords(reader)
      : type
        ? reader.list(type)
        : unservedIn(reader.discovery, groupIn(name)));
    return [name, refine(all, (items) => [groupBy(items, (item) => releaseNameOf(item) ?? item.name)])] as const;
  }
  const indexes = new Map(await Promise.all(Object.keys(deployerNouns).map(byName)));
  return (item) => {
    const deployers = deployersOn(item);
    // Flux can keep a release's records in any namespace.
    const isFluxRelease = deployers.some(({ type }) => type === FLUX_RELEASES);
    const isAt = ({ type, namespace }: Deployer, one: Item) =>
      !namespace || one.namespace === namespace || (type === HELM && isFluxRelease);
    return merge(
      deployers.flatMap((deployer) => {
        const index = indexes.get(deployer.type);
        const exists = (all: Map<string, Item[]>) => all.get(deployer.name)?.some((one) => isAt(deployer, one));
        return index ? refine(narrow(index, exists), (hits) => hits.map(() => deployer)) : [];
      }),
    );
  };
}
