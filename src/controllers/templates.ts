import { CronJobs, DaemonSets, Deployments, Jobs, Pods, StatefulSets } from '../kube/builtins.ts';
import { type Item, type Manifest, toItem } from '../kube/objects.ts';
import { listAs } from '../kube/reader/listing.ts';
import type { Reader } from '../kube/reader/reader.ts';
import { merge, type Reading } from '../kube/reading.ts';
import { dig, digList, digText } from '../text/json.ts';

/** A pod or a workload, with the claims that its pod spec names. */
interface PodUse {
  item: Item;
  claims: string[];
}

const templateKinds = [
  ...[Pods, Deployments, StatefulSets, DaemonSets, Jobs, CronJobs].map(({ kind }) => kind),
  'ReplicaSet',
  'ReplicationController',
];

/** Pods, and the workloads that have a template for them. */
export const podTypes = ({ discovery }: Reader) =>
  discovery.types.filter(({ group, kind }) => ['', 'apps', 'batch'].includes(group) && templateKinds.includes(kind));

const podSpecOf = ({ spec }: Manifest): unknown =>
  dig(dig(spec, 'jobTemplate', 'spec') ?? spec, 'template', 'spec') ?? spec;

/** Templates count as much as pods, since a workload that is scaled to zero or runs at night still needs what it names. */
export async function podUses(reader: Reader, namespace?: string): Promise<Reading<PodUse>> {
  const readings = podTypes(reader).map((type) =>
    listAs(reader.cluster, type, { namespace, whole: true }, (body) => {
      const spec = podSpecOf(body);
      const claims = digList(spec, 'volumes').flatMap(
        (one) => digText(one, 'persistentVolumeClaim', 'claimName') ?? [],
      );
      return claims.length ? { item: toItem(type, body), claims } : undefined;
    }),
  );
  return merge(await Promise.all(readings));
}

/** Whether a claim has the name that this StatefulSet gives to one of its own. */
export const isClaimOf = (statefulSet: Manifest, claim: string): boolean =>
  digList(statefulSet, 'spec', 'volumeClaimTemplates').some(
    (template) =>
      `${digText(template, 'metadata', 'name')}-${statefulSet.metadata.name}` === /^(.*)-\d+$/.exec(claim)?.[1],
  );
