import type { Cluster } from '../cluster/cluster.ts';
import { discover } from '../cluster/discovery.ts';
import { type HistoryFilter, historyMatcher } from '../commands/history.ts';
import { includesAll } from '../data/collections.ts';
import { findType } from '../inspect/reads/type-names.ts';
import { typeName } from '../kubernetes/objects.ts';
import type { ClusterHistory } from '../model/fleet.ts';
import { peopleOf } from '../model/record.ts';
import { listRecords } from '../store/records.ts';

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
