import type { Cluster } from '../../cluster/cluster.ts';
import { discover } from '../../cluster/discovery.ts';
import type { TargetRequest } from '../../commands/target.ts';
import { groups } from '../../data/collections.ts';
import { firstFew } from '../../render/advice.ts';
import { section } from '../../render/document.ts';
import { propose } from '../../workflow/propose.ts';
import type { Repository } from '../repository.ts';
import { readDiff } from './diff.ts';
import { removalsIn } from './removals.ts';

/** A plan for the objects that a pull request removes and that are still in the cluster. */
export async function planForPull(repository: Repository, number: number, cluster: Cluster, namespace?: string) {
  const [diff, discovery] = await Promise.all([readDiff(repository, number), discover(cluster.kube)]);
  const { removed, undetermined } = removalsIn(diff, discovery, namespace);
  const requests = groups(removed, ({ type, namespace }) => `${type} ${namespace}`).map((same): TargetRequest => {
    const { type, namespace } = same[0];
    return { kind: 'named', type, namespace, names: same.map(({ name }) => name) };
  });

  const plan = requests.length ? await propose(cluster, requests, { missing: 'skip' }) : undefined;
  const remarks = section('Undetermined', firstFew(undetermined, 3, 'undetermined'));
  return { plan, forecast: !diff.landed, remarks };
}
