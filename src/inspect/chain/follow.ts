import { isDeployedBy, isGitOps, isPruningFinalizer, speaksFor } from '../../catalogue/gitops.ts';
import { knownOperator } from '../../catalogue/lookup.ts';
import { groupBy } from '../../data/collections.ts';
import { Nodes } from '../../kubernetes/builtins.ts';
import { type Item, is } from '../../kubernetes/objects.ts';
import { guardKey } from '../../model/catalogue.ts';
import type { Wait } from '../../model/chain.ts';
import { type Deployed, mayBePruned } from '../../model/pruning.ts';
import { type Reading, seenIn } from '../../model/reading.ts';
import { type Member, mustGo } from '../../model/scope.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { waitedFor } from '../controllers/waits.ts';
import { extenders } from '../members/gather.ts';
import { deployedBy } from '../members/gitops.ts';
import { see } from '../members/scope.ts';
import type { Reader } from '../reads/reader.ts';
import { refusedEvictions } from './evictions.ts';
import { lackOf } from './lack.ts';
import { likelyBlockers } from './likely.ts';
import { type Reports, reporter } from './reports.ts';

/** One finalizer of a member that is being deleted. Only a controller that `isAtWork` goes on once it is unblocked. */
export interface Held {
  member: Member;
  finalizer: string;
  isAtWork: boolean;
}

/** What one controller waits for, and all that it prunes when it goes on. */
interface Link {
  wait: Wait;
  pruned?: Reading<Deployed>;
}

/**
 * Finds what the controllers wait for, and makes members of the blockers. If the targets have `grown` by that, the new
 * members may have controllers of their own, which wait in turn.
 */
export async function followChains(reader: Reader, snapshot: Snapshot, holds: Held[]) {
  const reportsOf = reporter(
    reader,
    snapshot.bodies,
    holds.map(({ member }) => member.item),
  );
  const links = await Promise.all(
    holds.map(async (held) => ({ ...held, ...(await linkOf(reader, snapshot, held, reportsOf)) })),
  );
  const going = new Set(snapshot.scopes.flatMap(({ members }) => members.filter(mustGo).map(({ item }) => item.uid)));
  const followed = links.filter((link) =>
    link.isAtWork ? link.pruned || link.wait.blockers.length : mayBeUnblocked(link, going),
  );
  const grown = await Promise.all(
    [...groupBy(followed, ({ member }) => member.scope)].map(([scope, same]) => {
      const additions = same.map(({ member, wait, pruned, isAtWork }) => {
        if (pruned) see(scope, 'effects', pruned);
        return { member, blockers: isAtWork ? wait.blockers : [], prunes: !!pruned };
      });
      return reader.once(extenders).get(scope)?.(additions);
    }),
  );
  return {
    waits: new Map(links.map(({ member, finalizer, wait }) => [guardKey(finalizer, member.item), wait])),
    grown: grown.includes(true),
  };
}

/**
 * A controller that cannot be seen may still prune, if the plan's steps clear its way. A blocker with the same
 * finalizer does not count, since one step takes that from both.
 */
const mayBeUnblocked = ({ finalizer, wait, pruned }: Held & Link, going: Set<string>): boolean =>
  !!pruned && wait.blockers.some(({ uid, finalizers }) => going.has(uid) && !finalizers.includes(finalizer));

const isBeingDeleted = ({ deletedAt }: Item) => deletedAt !== undefined;

/** A read that fails here only hides a blocker, and the finalizer then needs `--force` as it would without one. */
async function linkOf(
  reader: Reader,
  { catalogue, bodies, namespaces }: Snapshot,
  { member: { item, scope }, finalizer, isAtWork }: Held,
  reportsOf: (item: Item) => Promise<Reports>,
): Promise<Link> {
  const body = bodies.get(item.uid);
  const operator = knownOperator(catalogue, finalizer, item.type);
  const reports = await reportsOf(item);
  const wait: Wait = { blockers: [], users: [], evictions: [], lack: await lackOf(reader, item, reports, namespaces) };

  if (isGitOps(item) && isPruningFinalizer(finalizer)) {
    const pruned = await deployedBy(reader, item);
    const [deployed] = seenIn(pruned);
    if (!deployed) return { wait, pruned };
    if (deployed.prunesNothing) return { wait };
    const { inventory, unconfirmed } = deployed;
    // What it deployed to another cluster can have a namesake in this one.
    const blockers = mayBePruned(deployed).filter(
      (one) => isBeingDeleted(one) && (inventory.remote ? isDeployedBy(one, item) : speaksFor(item, one)),
    );
    if (isAtWork && unconfirmed.length) wait.lack ??= { kind: 'confirmation', application: item, objects: unconfirmed };
    return { wait: { ...wait, blockers }, pruned };
  }
  if (operator?.waitsFor) {
    const awaited = seenIn(await waitedFor(reader, operator, item, body));
    const live = awaited.filter((one) => !isBeingDeleted(one));
    const evictions = is(item, Nodes) ? await refusedEvictions(reader, item, live) : [];
    return {
      wait: { ...wait, blockers: awaited.filter(isBeingDeleted), users: operator.guard ? live : [], evictions },
    };
  }
  return { wait: { ...wait, blockers: isAtWork ? await likelyBlockers(reader, scope, item, reports) : [] } };
}
