import { decodeRecord, withStatus } from '../../helm/record.ts';
import type { ActionOf } from '../../model/action.ts';
import { replaceCurrent } from '../change.ts';
import type { Effect, Session } from '../session.ts';

export async function setStatus({ kube }: Session, { item, status }: ActionOf<'set-status'>): Promise<Effect> {
  const changed = await replaceCurrent(kube, item, (record) => {
    const stored = decodeRecord(item, record);
    // A helm that was only slow may have finished its revision meanwhile.
    if (
      !('status' in stored) ||
      stored.status === status ||
      (status === 'failed' && !stored.status.startsWith('pending'))
    )
      return undefined;
    const { labels, release } = withStatus(item, record, status, kube.now());
    return {
      ...record,
      metadata: { ...record.metadata, labels: { ...record.metadata.labels, ...labels } },
      data: { ...(record.data as object), release },
    };
  });
  return changed ? 'changed' : 'unneeded';
}
