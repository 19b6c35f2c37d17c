import { includesAll } from '../collections.ts';
import type { Cluster } from '../kube/api/cluster.ts';
import { discover, findType } from '../kube/api/discovery.ts';
import { typeName } from '../kube/objects.ts';
import type { ClusterHistory } from '../scan/fleet.ts';
import { type HistoryFilter, historyMatcher } from '../syntax/history.ts';
import { listRecords } from './records.ts';
import { peopleOf } from './types.ts';

/** The cluster's run records for a target, a person and a period, newest first. */
export async function history(
  cluster: Cluster,
  { since, ...filter }: HistoryFilter & { since?: Date },
): Promise<ClusterHistory> {
  const [{ records, unreadable }, discovery] = await Promise.all([
    listRecords(cluster),
    filter.target && discover(cluster.kube),
  ]);
  const wanted = historyMatcher(filter, (spelled) => {
    const served = discovery && findType(discovery, spelled);
    return served && typeName(served);
  });
  return {
    cluster: { name: cluster.name, uid: cluster.uid },
    records: records.filter(
      (one) => (!since || new Date(one.createdAt) >= since) && wanted(one.targets, peopleOf(one)),
    ),
    unreadable,
  };
}

const idsIn = ({ records }: ClusterHistory) => records.map(({ id }) => id);

export const coversHistory = (one: ClusterHistory, other: ClusterHistory): boolean =>
  includesAll(idsIn(one), idsIn(other));
