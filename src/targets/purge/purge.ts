import { isReadable, partRef } from '../../backup/secrets.ts';
import { deleteParts } from '../../backup/stored.ts';
import type { Action } from '../../engine/actions/action.ts';
import type { Item } from '../../kube/objects.ts';
import { amendRecord, listRecords } from '../../records/records.ts';
import type { RunRecord } from '../../records/types.ts';
import { Problem, type Text, t } from '../../text/text.ts';
import { runUsing } from './users.ts';

export const inUse = (id: string, run: RunRecord): Text =>
  t`Backup ${id} stays, since run ${run.id} is ${run.id === id ? t`still writing` : t`restoring from`} it. Ask again once that has ended.`;

export const isUnfinished = ({ attempts, cancelled }: RunRecord): boolean =>
  !cancelled && !attempts.some(({ outcome }) => outcome === 'done');

/**
 * Deletes the Secrets of one backup. Runs read a backup without the lock, so it first marks the backup's record, and only
 * then looks for them: one that began earlier is seen, and one that begins later sees the mark.
 */
export const purge = (id: string, parts: Item[]): Action => ({
  kind: 'purge-backup',
  subject: partRef({ id, batch: 0 }, 0),
  verb: 'DELETE',
  updates: [],
  deletes: [],
  borrows: false,
  isOwnObject: true,
  async perform({ cluster, kube, approval }) {
    const plan = approval.ticket.id;
    const at = new Date(kube.now()).toISOString();
    const by = approval.requestedBy.join(', ');
    async function requireUnused() {
      const user = runUsing(id, (await listRecords(cluster)).records);
      if (user) throw new Problem(inUse(id, user));
    }
    await requireUnused();
    // A plan that was resumed would take its objects for saved, so it is withdrawn.
    await amendRecord(kube, id, (record) => ({
      purged: record.purged ?? { plan, by, at },
      cancelled: isUnfinished(record) ? { by, at } : record.cancelled,
    }));
    try {
      await requireUnused();
      await deleteParts(kube, parts);
    } catch (error) {
      // A backup that is still whole can still be restored.
      if (await isReadable(kube, id))
        await amendRecord(kube, id, ({ purged, cancelled }) => ({
          purged: purged?.at === at ? undefined : purged,
          cancelled: cancelled?.at === at ? undefined : cancelled,
        }));
      throw error;
    }
    return 'reinspect';
  },
});
