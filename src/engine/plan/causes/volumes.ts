import { cleanupOf } from '../../../controllers/catalogue/lookup.ts';
import { VOLUME_CLEANUP, Volumes } from '../../../kube/builtins.ts';
import { type Item, is, type Manifest } from '../../../kube/objects.ts';
import { claimOf, claimRefOf, isLeftToProvisioner, isReclaimed, storageOf } from '../../../kube/storage.ts';
import { diskOf, RECLAIM } from '../../../leftovers/types.ts';
import { digText } from '../../../text/json.ts';
import { type Text, t } from '../../../text/text.ts';
import { referrersOf } from '../../graph/queries.ts';
import { fullName } from '../../phrases.ts';
import { type Member, mustGo } from '../../scope.ts';
import type { Diagnose, Facts, Finding } from '../finding.ts';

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

/**
 * A run does not wait for a provisioner to delete a volume, and cannot tell a slow one from a dead one. So it records
 * each such volume, and `leftovers` lists those that are still there.
 */
export const reclaimed: Diagnose = ({ scopes, bodies, graph }) =>
  scopes.map((scope) => {
    const { index, members } = scope;
    const going = members.filter(({ role }) => role === 'reclaimed').map(({ item }) => item);
    const leftovers = [...going, ...referrersOf(graph, scope)].flatMap((item) => {
      const body = bodies.get(item.uid);
      const claim = claimOf(body);
      if (!claim || !isLeftToProvisioner(item, body)) return [];
      return {
        key: `${RECLAIM} ${item.name}`,
        text: t`${fullName(item)} was left to its provisioner, to be deleted with its data.`,
        commands: [],
        followUp: false,
        details: { uid: item.uid, claim, ...storageOf(body) },
      };
    });
    return { targets: [index], leftovers };
  });
