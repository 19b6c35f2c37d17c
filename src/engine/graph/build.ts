import { flatMapAsync, memoize } from '../../collections.ts';
import { unlessTooLarge } from '../../kube/reader/listing.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import type { Member, Scope } from '../scope.ts';
import { fitTogether, isTooLarge, markTooLarge, sizeOf } from '../scope.ts';
import type { Snapshot } from '../snapshot.ts';
import { blockers } from './edges/blockers.ts';
import { catalogued, composed } from './edges/catalogued.ts';
import { attached, content, deadApis } from './edges/content.ts';
import { dependents, lapsedOwners, orphans } from './edges/dependents.ts';
import { drivers } from './edges/drivers.ts';
import { logged } from './edges/logged.ts';
import { operators } from './edges/operators.ts';
import { order } from './edges/order.ts';
import { pruned } from './edges/pruned.ts';
import { recreatedContent } from './edges/recreators.ts';
import { released } from './edges/released.ts';
import { leftByOperators, leftClaims } from './edges/remains.ts';
import { repairs } from './edges/repairs.ts';
import { backends, callers, conversions, strandedCallers } from './edges/services.ts';
import { corruptData, storage } from './edges/storage.ts';
import { stored } from './edges/stored.ts';
import { twins } from './edges/twins.ts';
import type { Edge, Graph } from './graph.ts';
import { graphOf, targetVertex } from './graph.ts';
import { membersOf } from './queries.ts';
import type { FindForTarget, FindFromMembers, FindWithEvidence, Search } from './search.ts';

// Each kind of edge is a file in `edges/`, and a line in one of these lists.

const fromMembers: FindFromMembers[] = [dependents, content, storage, attached, callers, pruned];

/** These run once no more members turn up, since they have to know all that goes. */
const whenSettled: FindForTarget[] = [orphans, lapsedOwners, corruptData, deadApis, strandedCallers];

const withEvidence: FindWithEvidence[] = [
  blockers,
  logged,
  repairs,
  catalogued,
  composed,
  released,
  operators,
  drivers,
  twins,
  stored,
  conversions,
  backends,
  recreatedContent,
  order,
  leftClaims,
  leftByOperators,
];

interface Build {
  reader: Reader;
  scopes: Scope[];
  previous?: Snapshot;
  /** The edges that a target has because of its kind. */
  ofKind: FindForTarget;
  /** Reads the evidence on the members as they are in this graph. */
  examine(graph: Graph): Promise<Snapshot>;
}

/** Follows edges from the targets until no new member turns up, and gives the snapshot that has the whole graph. */
export async function buildGraph({ reader, scopes, previous, ofKind, examine }: Build): Promise<Snapshot> {
  const { rules } = reader.cluster;
  let search: Search = { reader, scopes, previous, graph: graphOf([]), going: new Set() };

  /** Says whether the edges have changed any target's members. */
  function add(edges: Edge[]): boolean {
    const graph = graphOf([...search.graph.edges, ...edges]);
    search = { ...search, graph };
    const found = edges.some(leadsToMembers) ? membersOf(graph, scopes) : [];
    const changed = found.flatMap((members, index) => {
      const scope = scopes[index];
      return scope && !areAlike(scope.members, members) ? { scope, members } : [];
    });
    if (!changed.length) return false;
    for (const { scope, members } of changed) {
      scope.members = members;
      if (sizeOf(scope) > rules.objectLimit) markTooLarge(scope);
    }
    search = { ...search, going: new Set(scopes.flatMap(({ members }) => members.map(({ item }) => item.uid))) };
    return true;
  }

  /** A target that turns out too large is marked, so that the others go on. */
  async function extend(finders: FindForTarget[]): Promise<boolean> {
    const open = scopes.filter((scope) => scope.named && !isTooLarge(scope));
    const edges = await flatMapAsync(open, async (scope) => {
      const results = await Promise.allSettled(finders.map((find) => find(search, scope)));
      const failures = results.flatMap((result) => (result.status === 'rejected' ? [result.reason] : []));
      for (const failure of failures) unlessTooLarge(failure);
      if (failures.length) markTooLarge(scope);
      return results.flatMap((result) => (result.status === 'fulfilled' ? result.value : []));
    });
    return add(edges);
  }

  const visited = memoize((_: Scope) => new Map<string, Member>());
  const ofFreshMembers: FindForTarget = (search, scope) => {
    const fresh = scope.members.filter((member) => !isAlike(member, visited(scope).get(member.item.uid)));
    for (const member of fresh) visited(scope).set(member.item.uid, member);
    return flatMapAsync(fresh.length ? fromMembers : [], (find) => find(search, scope, fresh));
  };

  add(
    scopes.flatMap((scope) =>
      (scope.named ?? []).map(
        ({ item, ...rest }): Edge => ({ relation: 'takes', from: targetVertex(scope), to: item, ...rest }),
      ),
    ),
  );
  await extend([ofKind, ofFreshMembers]);
  for (;;) {
    if ((await extend([ofFreshMembers])) || (await extend(whenSettled))) continue;
    fitTogether(scopes, rules);
    const examined = examine(search.graph);
    const [snapshot, edges] = await Promise.all([
      examined,
      flatMapAsync(withEvidence, (find) => find(search, examined)),
    ]);
    if (!add(edges)) return { ...snapshot, graph: search.graph };
  }
}

const leadsToMembers = (edge: Edge) =>
  edge.relation === 'takes' || edge.relation === 'deploys' || (edge.relation === 'waits for' && edge.isFollowed);

const isAlike = (one: Member, other?: Member) =>
  one.item.uid === other?.item.uid && one.role === other.role && one.leavesDependents === other.leavesDependents;

const areAlike = (some: Member[], others: Member[]) =>
  some.length === others.length &&
  some.every(
    (one, at) => isAlike(one, others[at]) && one.deployed === others[at]?.deployed && one.prunes === others[at]?.prunes,
  );
