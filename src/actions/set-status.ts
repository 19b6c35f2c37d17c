import { decodeRecord, withStatus } from '../helm/record.ts';
import type { Item } from '../model/objects.ts';
import type { ReleaseStatus } from '../model/release.ts';
import { type Action, updating } from './action.ts';
import { replaceCurrent } from './change.ts';

export const setStatus = (item: Item, status: ReleaseStatus): Action => ({
  kind: 'set-status',
  ...updating(item),
  async perform({ kube }) {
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
  },
});
