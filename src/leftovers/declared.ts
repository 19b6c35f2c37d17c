import { flatMapAsync, memoize, unique } from '../collections.ts';
import {
  APPLICATIONS,
  argoResource,
  type Inventoried,
  inventoryKey,
  inventoryOf,
  KUSTOMIZATIONS,
} from '../controllers/gitops/deployers.ts';
import { storedManifest } from '../controllers/gitops/flux.ts';
import { releaseNameOf } from '../controllers/helm/marks.ts';
import { labelledRevision } from '../controllers/helm/record.ts';
import { fullName } from '../engine/phrases.ts';
import { FLUX_RELEASES, Secrets } from '../kube/builtins.ts';
import { groupIn, type Item, type Manifest } from '../kube/objects.ts';
import { unservedIn } from '../kube/reader/extensions.ts';
import type { Reader } from '../kube/reader/reader.ts';
import { merge, type Reading, readingOf, refine, seenIn } from '../kube/reading.ts';
import { dig, digList } from '../text/json.ts';
import { type Text, t } from '../text/text.ts';

/** An object that a deployer means this cluster to have, whether or not it is there. */
export interface Declared extends Inventoried {
  by: Text;
  /** None for a release. */
  deployer?: Item;
}

async function localDeployers(reader: Reader, name: string) {
  const type = reader.served(name);
  return refine(type ? await reader.whole(type) : unservedIn(reader.discovery, groupIn(name)), (all) =>
    all
      .map(({ item, body }) => ({ item, body, ...inventoryOf(item, body) }))
      .filter(({ item, remote }) => item.deletedAt === undefined && !remote),
  );
}

const dueForPruning = (application: Manifest) =>
  new Set(
    digList(application, 'status', 'resources').flatMap((entry) =>
      dig(entry, 'requiresPruning') ? inventoryKey(argoResource(entry)) : [],
    ),
  );

/** What the Applications and Kustomizations list. */
export async function readInventories(reader: Reader): Promise<Reading<Declared>> {
  const all = merge(await Promise.all([APPLICATIONS, KUSTOMIZATIONS].map((name) => localDeployers(reader, name))));
  return refine(all, (deployers) =>
    deployers.flatMap(({ item, body, objects }) => {
      const [due, by] = [dueForPruning(body), fullName(item)];
      return objects.flatMap((one) => (due.has(inventoryKey(one)) ? [] : { ...one, by, deployer: item }));
    }),
  );
}

/** What the manifests of the releases that are installed in a namespace have. Flux can keep their records elsewhere. */
async function readManifests(reader: Reader, namespace: string): Promise<Reading<Declared>> {
  const managers = await localDeployers(reader, FLUX_RELEASES);
  const elsewhere = seenIn(managers).flatMap(({ release }) => (release?.target === namespace ? release : []));
  const homes = unique([namespace, ...elsewhere.map((one) => one.namespace)]);
  const secrets = merge(await Promise.all(homes.map((home) => reader.list(Secrets, home))));
  const installed = seenIn(secrets).flatMap((item) => {
    const name = releaseNameOf(item);
    const isHere = item.namespace === namespace || elsewhere.some((one) => one.name === name);
    return name && isHere && !/^(uninstalled|superseded)$/.test(labelledRevision(item).status)
      ? { name, namespace: item.namespace ?? '', target: namespace }
      : [];
  });
  const manifests = await flatMapAsync(installed, async (release): Promise<Reading<Declared>[]> => {
    const stored = await storedManifest(reader, release);
    const message = `the record of release ${release.name} cannot be read`;
    if (!stored) return [readingOf([], [{ type: Secrets.resource, reason: 'error', message }])];
    return [readingOf([...stored.objects.values()].map((one) => ({ ...one, by: t`Helm release ${release.name}` })))];
  });
  return merge([refine(merge<unknown>([managers, secrets]), () => []), ...manifests]);
}

/** Gives all that Argo CD, Flux and Helm declare in a namespace. */
export const declaredIn = (reader: Reader) =>
  memoize(
    async (namespace: string): Promise<Reading<Declared>> =>
      refine(merge(await Promise.all([reader.once(readInventories), readManifests(reader, namespace)])), (all) =>
        all.filter((one) => one.namespace === namespace),
      ),
  );
