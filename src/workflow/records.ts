import type { Cluster } from '../cluster/open.ts';
import type { Approval } from '../model/approval.ts';
import type { RunRecord } from '../model/record.ts';
import { cancel } from '../run/store/journal.ts';
import { getStored, listStored, settled } from '../run/store/records.ts';

/** Atomic against `run`: a plan is either cancelled first, or its run is stopped. */
export const cancelPlan = (
  cluster: Cluster,
  plan: Pick<Approval, 'ticket' | 'source' | 'requestedBy'>,
  by: string,
  supersededBy?: string,
): Promise<RunRecord> => cancel(cluster.kube, plan, by, supersededBy);

export async function readRecord({ kube }: Cluster, id: string): Promise<RunRecord | undefined> {
  const stored = await getStored(kube, id);
  return stored && settled(kube, stored);
}

/** Newest first. */
export async function listRecords({ kube }: Cluster): Promise<RunRecord[]> {
  const records = (await listStored(kube)).map((stored) => settled(kube, stored));
  return records.sort((a, b) => b.createdAt.localeCompare(a.createdAt));
}
