import type { Cluster } from '../../cluster/cluster.ts';
import { discover } from '../../cluster/discovery.ts';
import { firstFew } from '../../render/advice.ts';
import { section } from '../../render/document.ts';
import { withBackupSize } from '../../workflow/backup-size.ts';
import { requestsForNamed } from '../../workflow/forecast.ts';
import { examine } from '../../workflow/propose.ts';
import type { Repository } from '../repository.ts';
import { diffReader, readPull } from './diff.ts';
import { removalsIn } from './removals.ts';

/** A plan for the objects that a pull request removes and that are still in the cluster. */
export async function planForPull(
  repository: Repository,
  number: number,
  cluster: Cluster,
  { namespace, paths }: { namespace?: string; paths?: string[] },
) {
  const [pull, discovery] = await Promise.all([readPull(repository, number), discover(cluster.kube)]);
  const diffFor = await diffReader(repository, pull);
  const { removed, undetermined } = removalsIn(await diffFor(paths), discovery, namespace);

  const found = removed.length ? await examine(cluster, requestsForNamed(removed), { missing: 'skip' }) : undefined;
  const plan = found && (await withBackupSize(cluster, found));
  const remarks = section('Undetermined', firstFew(undetermined, 3, 'undetermined'));
  const landed = pull.merged && pull.base.ref === repository.defaultBranch;
  return { plan, forecast: !landed, remarks };
}
