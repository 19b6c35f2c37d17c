import { cleanupOf } from '../../catalogue/cleanup.ts';
import { digText } from '../../data/dig.ts';
import { VOLUME_CLEANUP, Volumes } from '../../kubernetes/builtins.ts';
import { storageOf } from '../../kubernetes/handles.ts';
import { type Item, is, type Manifest } from '../../kubernetes/objects.ts';
import { claimRefOf, isReclaimed } from '../../kubernetes/storage.ts';
import { diskOf } from '../../model/leftover.ts';
import { type Member, mustGo } from '../../model/scope.ts';
import { type Text, t } from '../../text/text.ts';
import type { Diagnose, Facts, Finding } from '../finding.ts';
import { fullName } from '../phrases.ts';

/** A volume's object is the cluster's only word of its disk, so where that outlives it the run's record takes over. */
export const retained: Diagnose = (facts) =>
  facts.scopes
    .flatMap(({ members }) => members)
    .flatMap((member): Finding[] => {
      const { item, scope } = member;
      if (!is(item, Volumes)) return [];
      const body = facts.bodies.get(item.uid);
      const leftovers = [diskOf(item.name, storageOf(body))];
      const targets = [scope.index];
      const cautions = mustGo(member) ? reservation(item, body) : [];
      if (!isReclaimed(item, body)) return mustGo(member) ? [{ targets, cautions, leftovers }] : [];
      if (!goesBeforeItsDisk(facts, member)) return [{ targets, cautions }];
      const note = t`No finalizer keeps ${fullName(item)} until its disk is deleted, so the disk may stay despite the reclaim policy.`;
      return [{ targets, cautions, leftovers, notes: [note] }];
    });

/** A provisioner deletes the disk and then the object. It skips an object that is deleted first, unless that has its finalizer. */
export function goesBeforeItsDisk({ bodies, catalogue, isOverdue }: Facts, member: Member): boolean {
  const { item } = member;
  const body = bodies.get(item.uid);
  const keepsOrder = (name: string) =>
    name === VOLUME_CLEANUP || cleanupOf(catalogue, name, item, body).kind === 'deletes';
  if (!is(item, Volumes) || !isReclaimed(item, body) || item.finalizers.some(keepsOrder)) return false;
  if (item.deletedAt === undefined) return mustGo(member);
  // For a moment, a released volume looks the same after its provisioner has deleted the disk.
  return digText(body, 'status', 'phase') !== 'Released' || (mustGo(member) && isOverdue(item.deletedAt));
}

/** A to-do's command can be run long after somebody, or a restore, has set the volume aside for a claim. */
function reservation(item: Item, body: Manifest | undefined): Text[] {
  const { namespace, name, uid } = claimRefOf(body);
  if (!name || uid) return [];
  return [t`${fullName(item)} is reserved for the claim ${`${namespace}/${name}`}, which could then not bind it.`];
}
