import type { Cluster } from '../cluster/cluster.ts';
import { discover } from '../cluster/discovery.ts';
import { historyMatcher } from '../commands/history.ts';
import type { TerminalCommand } from '../commands/parse.ts';
import { findType } from '../inspect/reads/type-names.ts';
import { typeName } from '../kubernetes/objects.ts';
import type { RunRecord } from '../model/record.ts';
import { listRecords } from '../run/store/records.ts';

/** The cluster's run records for a target and a period, newest first. */
export async function history(
  cluster: Cluster,
  { since, ...filter }: Extract<TerminalCommand, { kind: 'history' }>,
): Promise<RunRecord[]> {
  const [records, discovery] = await Promise.all([listRecords(cluster), filter.target && discover(cluster.kube)]);
  const wanted = historyMatcher(filter, (spelled) => {
    const served = discovery && findType(discovery, spelled);
    return served && typeName(served);
  });
  return records.filter(({ createdAt, targets }) => (!since || new Date(createdAt) >= since) && wanted(targets));
}
