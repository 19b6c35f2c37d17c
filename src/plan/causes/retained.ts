import { Volumes } from '../../kubernetes/builtins.ts';
import { storageOf } from '../../kubernetes/handles.ts';
import { type Item, is, type Manifest } from '../../kubernetes/objects.ts';
import { claimRefOf, isReclaimed } from '../../kubernetes/storage.ts';
import { diskOf } from '../../model/leftover.ts';
import type { Member } from '../../model/scope.ts';
import { type Text, t } from '../../text/text.ts';
import type { Diagnose, Finding } from '../finding.ts';
import { fullName } from '../phrases.ts';

/** A volume's object is the cluster's only word of its disk, so where that outlives it the run's record takes over. */
export const retained: Diagnose = ({ doomed, bodies }) =>
  doomed.flatMap((member): Finding[] => {
    const { item, scope } = member;
    const body = bodies.get(item.uid);
    if (!is(item, Volumes)) return [];
    const leftovers = [diskOf(item.name, storageOf(body))];
    const targets = [scope.index];
    const cautions = reservation(item, body);
    if (!isReclaimed(item, body)) return [{ targets, cautions, leftovers }];
    if (!goesBeforeItsDisk(member)) return [{ targets, cautions }];
    const note = t`No finalizer keeps ${fullName(item)} until its disk is deleted, so the disk may stay despite the reclaim policy.`;
    return [{ targets, cautions, leftovers, notes: [note] }];
  });

/** A provisioner deletes the disk and then the object. Only its finalizer keeps that order if the object is deleted first. */
const goesBeforeItsDisk = ({ item, role }: Member) =>
  role === 'target' &&
  item.deletedAt === undefined &&
  item.finalizers.every((name) => name === 'kubernetes.io/pv-protection');

/** A to-do's command can be run long after somebody, or a restore, has set the volume aside for a claim. */
function reservation(item: Item, body: Manifest | undefined): Text[] {
  const { namespace, name, uid } = claimRefOf(body);
  if (!name || uid) return [];
  return [t`${fullName(item)} is reserved for the claim ${`${namespace}/${name}`}, which could then not bind it.`];
}
