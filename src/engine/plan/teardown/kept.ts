import { cachedOn, groupBy, unique } from '../../../collections.ts';
import { knownOperator } from '../../../controllers/catalogue/lookup.ts';
import { verdictFor } from '../../../controllers/judge.ts';
import { Crds } from '../../../kube/builtins.ts';
import { type Item, is, typeName } from '../../../kube/objects.ts';
import type { Member } from '../../scope.ts';
import { lineage } from '../../scope.ts';
import type { Facts } from '../finding.ts';
import { relationsIn } from './relations.ts';

/** A live instance whose cleanup is called off if its CRD is deleted before it, and whose CRD goes too. */
interface Kept {
  item: Item;
  /** Its CRD, under each target that takes that. */
  crds: [Member, ...Member[]];
  /** What else would take it along, and so has to wait for the CRD. */
  later: Member[];
  /** The finalizers whose cleanups are sure to be called off. */
  calledOff: string[];
}

/** The cleanups of an object that its CRD's deletion calls off, each with the finalizer whose controller does that. */
const keepersOf = ({ catalogue }: Facts, { finalizers, type }: Item) =>
  finalizers.flatMap((cleanup) => {
    const keeper = knownOperator(catalogue, cleanup, type)?.keptWithCrdBy;
    return keeper && finalizers.includes(keeper) ? { cleanup, keeper } : [];
  });

/** By UID. */
export const keptWithCrds = cachedOn((facts: Facts): Map<string, Kept> => {
  const crdsByName = groupBy(
    facts.doomed.filter(({ item, role }) => is(item, Crds) && (role === 'target' || item.deletedAt !== undefined)),
    ({ item }) => item.name,
  );
  const kept = new Map<string, Kept>();
  if (!crdsByName.size) return kept;
  const instances = facts.scopes
    .flatMap(({ members }) => members)
    .filter(({ item }) => item.deletedAt === undefined && keepersOf(facts, item).length);
  if (!instances.length) return kept;
  const { withOwners } = relationsIn(facts);

  for (const [uid, same] of groupBy(instances, ({ item }) => item.uid)) {
    const { item } = same[0];
    const crds = crdsByName.get(typeName(item.type));
    if (!crds) continue;
    const takers = unique(same.flatMap(lineage))
      .filter((member) => !crds.includes(member))
      .flatMap(withOwners)
      .filter((member) => member.item.uid !== uid || member.role === 'target');
    // What deployed the CRD has to go before it, and prunes in an order of its own.
    const deployers = crds.flatMap(withOwners);
    const later = takers.filter((member) => !deployers.includes(member) && member.item.deletedAt === undefined);
    const isFirst = crds[0].item.deletedAt !== undefined || takers.length === (facts.unordered ? 0 : later.length);
    const calledOff = keepersOf(facts, item)
      .filter(({ keeper }) => isFirst && !facts.catalogue.unread && verdictFor(facts, item, keeper) === 'running')
      .map(({ cleanup }) => cleanup);
    kept.set(uid, { item, crds, later, calledOff });
  }
  return kept;
});

/** Whether a finalizer's cleanup is sure not to run, since the object goes with its CRD. */
export const isCalledOff = (facts: Facts, { uid }: Item, finalizer: string): boolean =>
  keptWithCrds(facts).get(uid)?.calledOff.includes(finalizer) ?? false;
