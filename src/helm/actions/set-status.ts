import { type Action, updating } from '../../actions/action.ts';
import { replaceCurrent } from '../../actions/change.ts';
import { marks } from '../../kubernetes/builtins.ts';
import type { Item } from '../../kubernetes/objects.ts';
import { decodeRecord, withStatus } from '../format/record.ts';
import { isPendingStatus, type ReleaseStatus } from '../release.ts';

export const setStatus = (item: Item, status: ReleaseStatus): Action => ({
  kind: 'set-status',
  ...updating(item),
  async perform({ kube }) {
    const changed = await replaceCurrent(kube, item, (record) => {
      const stored = decodeRecord(item, record);
      // A helm that was only slow may have finished its revision meanwhile.
      if (!('status' in stored) || (status === 'failed' && !isPendingStatus(stored.status))) return undefined;
      // A restored record says "uninstalling" already, and needs the time of this uninstall.
      const begins = status === 'uninstalling';
      if (stored.status === status && !begins) return undefined;
      const annotations = { ...record.metadata.annotations, ...(begins && { [marks.uninstalling]: item.uid }) };
      const { labels, release } = withStatus(item, record, status, kube.now());
      return {
        ...record,
        metadata: { ...record.metadata, annotations, labels: { ...record.metadata.labels, ...labels } },
        data: { ...(record.data as object), release },
      };
    });
    return changed ? 'changed' : 'unneeded';
  },
});
