import { groups } from '../../../collections.ts';
import { cleanupOf } from '../../../controllers/catalogue/lookup.ts';
import { Attachments, Claims, Pods, VOLUME_CLEANUP, Volumes } from '../../../kube/builtins.ts';
import { type Item, is, type Manifest } from '../../../kube/objects.ts';
import { claimOf, claimRefOf, isLeftToProvisioner, isReclaimed, storageOf } from '../../../kube/storage.ts';
import { diskOf, type Leftover, RECLAIM } from '../../../leftovers/types.ts';
import { digText } from '../../../text/json.ts';
import { list, type Text, t, words } from '../../../text/text.ts';
import { awaitedBy, referrersOf, usersOf } from '../../graph/queries.ts';
import { agree, askFor, fullName, named } from '../../phrases.ts';
import { isInChain, type Member, mustGo } from '../../scope.ts';
import { type Diagnose, deletion, type Facts, type Finding, type Label, targetsOf } from '../finding.ts';
import { marked } from '../order/milestones.ts';

/** Claim and volume protection, resolved through what it waits for. */
export const storage: Diagnose = (facts) => [...inUse(facts), ...behindClaim(facts), ...held(facts)];

const behindClaim = ({ doomed, graph }: Facts): Finding[] =>
  doomed.flatMap(({ item, scope }) =>
    (is(item, Volumes) ? awaitedBy(graph, item, 'blocker') : []).map((claim) => {
      const summary = t`${named([item])} waits for ${fullName(claim)}, which is being deleted too.`;
      return { targets: [scope.index], cause: { kind: 'volume' as const, key: `volume ${item.name}`, summary } };
    }),
  );

const usedAs = (claims: Item[]) => words(claims.every((claim) => is(claim, Claims)) ? 'mounted' : 'used');

const inUse = ({ doomed, graph }: Facts): Finding[] =>
  doomed.flatMap((member): Finding[] => {
    const { item, scope } = member;
    const [user, ...others] = usersOf(graph, member);
    if (!user) return [];
    const users = [user, ...others];
    const targets = [scope.index];
    if (!is(item, Volumes)) {
      const summary = t`${named([item])} is ${usedAs([item])} by the running ${named(users)}. Stop what runs ${agree(users, 'it', 'them')}, and the claim goes by itself.`;
      return [
        { targets, cause: { kind: 'claim', key: `claim ${item.namespace}/${item.name}`, summary }, blocks: true },
      ];
    }
    const summary = t`${named([item])} is bound to ${fullName(user)}, which still exists.`;
    const refusal = t`${named([item])} is not deleted while its claim exists. That is a separate decision: ${askFor(user)}`;
    const cause = { kind: 'volume' as const, key: `volume ${item.name}`, summary };
    // A volume that a controller only waits for is no reason to refuse that controller's object.
    return [isInChain(member) ? { targets, cause, blocks: true } : { targets, cause, refusal }];
  });

function held(facts: Facts): Finding[] {
  const pods: Label = { key: 'finished pods', say: (subjects) => t`delete the finished ${named(subjects)}` };
  const attachments: Label = {
    key: 'attachments',
    say: (subjects) => t`delete ${named(subjects)}, detaching the volume`,
  };
  return groups(
    facts.doomed.filter(({ role }) => role === 'holder'),
    ({ item }) => is(item, Pods),
  ).map((members) => {
    const items = members.map(({ item }) => item);
    const holding = members.flatMap(({ parent }) => parent?.item ?? []);
    const attached = is(members[0].item, Attachments);
    const nodes = items.flatMap(({ uid }) => digText(facts.bodies.get(uid), 'spec', 'nodeName') ?? []);
    return {
      targets: targetsOf(members),
      cause: attached
        ? {
            kind: 'volume',
            key: 'volume attached',
            summary: t`${named(holding)} ${agree(holding, 'is', 'are')} still attached to node ${list(nodes)}.`,
          }
        : {
            kind: 'claim',
            key: 'claim mounted',
            summary: t`${named(holding)} ${agree(holding, 'is', 'are')} still ${usedAs(holding)} by ${named(items)}, finished or being deleted.`,
          },
      operations: members
        .filter(({ item }) => item.deletedAt === undefined)
        .map((member) =>
          deletion(member, {
            label: attached ? attachments : pods,
            needs: attached ? ['force'] : [],
            after: member.parent && [marked(member.parent.item)],
          }),
        ),
    };
  });
}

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
      if (!isReclaimed(item, body)) return mustGo(member) || item.deletedAt ? [{ targets, cautions, leftovers }] : [];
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
      return claimOf(body) && isLeftToProvisioner(item, body) ? leftToProvisioner(item, body) : [];
    });
    return { targets: [index], leftovers };
  });

export const leftToProvisioner = (item: Item, body: Manifest | undefined): Leftover => ({
  key: `${RECLAIM} ${item.name}`,
  text: t`${fullName(item)} was left to its provisioner, to be deleted with its data.`,
  commands: [],
  followUp: false,
  details: { uid: item.uid, claim: claimOf(body), ...storageOf(body) },
});
