import { findType } from '../inspect/type-names.ts';
import { discover } from '../kube/discovery.ts';
import type { TerminalCommand } from '../model/command.ts';
import { historyMatcher } from '../model/history.ts';
import { typeName } from '../model/objects.ts';
import type { RunRecord } from '../model/record.ts';
import type { Cluster } from '../workflow/cluster.ts';
import { listRecords } from '../workflow/records.ts';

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
