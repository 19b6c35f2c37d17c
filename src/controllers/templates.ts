import { CronJobs, DaemonSets, Deployments, Jobs, Pods, StatefulSets } from '../kube/builtins.ts';
import { type Item, type Manifest, toItem } from '../kube/objects.ts';
import { listAs } from '../kube/reader/listing.ts';
import type { Reader } from '../kube/reader/reader.ts';
import { merge, type Reading } from '../kube/reading.ts';
import { dig, digList, digText } from '../text/json.ts';

/** A pod or a workload, with the names that its pod spec refers to. */
export interface PodUse {
  item: Item;
  claims: string[];
  priorityClass?: string;
}

const templateTypes = [
  ...[Pods, Deployments, StatefulSets, DaemonSets, Jobs, CronJobs].map(({ kind }) => kind),
  'ReplicaSet',
  'ReplicationController',
];

const podSpecOf = ({ spec }: Manifest): unknown =>
  dig(dig(spec, 'jobTemplate', 'spec') ?? spec, 'template', 'spec') ?? spec;

/** Templates count as much as pods, since a workload that is scaled to zero or runs at night still needs what it names. */
export async function podUses(reader: Reader, namespace?: string): Promise<Reading<PodUse>> {
  const types = reader.discovery.types.filter(
    ({ group, kind }) => ['', 'apps', 'batch'].includes(group) && templateTypes.includes(kind),
  );
  const readings = types.map((type) =>
    listAs(reader.cluster, type, { namespace, whole: true }, (body) => {
      const spec = podSpecOf(body);
      const claims = digList(spec, 'volumes').flatMap(
        (one) => digText(one, 'persistentVolumeClaim', 'claimName') ?? [],
      );
      const priorityClass = digText(spec, 'priorityClassName');
      return claims.length || priorityClass ? { item: toItem(type, body), claims, priorityClass } : undefined;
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
