import { unique, uniqueBy } from '../data/collections.ts';
import { Events, isContainer, isMarkedProtected } from '../kubernetes/builtins.ts';
import { type Item, is } from '../kubernetes/objects.ts';
import type { Node } from '../plan/order/graph.ts';
import { readAll } from './conditions.ts';
import type { RunContext } from './context.ts';
import type { Inspection } from './look.ts';
import { acceptsChanges, addEvent, isRestless, type Results } from './results.ts';

/** What was read this many milliseconds ago is as good as a read that takes as long to repeat. */
export const FRESH = 1000;

const liveDeletionsBy = ({ action }: Node): Item[] => action.deletes.filter(({ deletedAt }) => deletedAt === undefined);

/** Deleting a target, a Namespace or a CRD takes whatever has been made under it since, which only an inspection finds. */
const takesNewcomers = (node: Node) =>
  liveDeletionsBy(node).some((item) => isContainer(item) || item === node.member?.scope.root);

/**
 * Time passes between an inspection and a step, above all while the backup is written. This tells whether what the step
 * sets off is still as it was judged and saved. If it is not, the run inspects again before it goes on.
 */
export async function isStillAsPlanned(
  { kube }: RunContext,
  { snapshot }: Inspection,
  nodes: Node[],
  results: Results,
): Promise<boolean> {
  const { saved, changed, readAt } = results.since;
  // A nudge only wakes Kubernetes, which would go on by itself.
  if (nodes.every(({ action }) => action.wakesAfter !== undefined)) return true;
  if ((saved || changed) && nodes.some(takesNewcomers) && !isRestless(results)) return false;

  const members = () => unique(nodes.flatMap(({ effects }) => effects)).flatMap(({ objects }) => objects);
  // An object's own deletion carries a precondition. Nothing guards what goes with it.
  function takesOthers(): boolean {
    const deleted = new Set(nodes.flatMap(liveDeletionsBy));
    return deleted.size > 0 && members().some(({ parent }) => parent && deleted.has(parent.item));
  }
  if (!saved && Date.now() - readAt < FRESH && !(changed && takesOthers())) return true;

  const edited = new Set(nodes.flatMap(({ action }) => action.updates));
  const affected = [...edited, ...members().flatMap(({ item, stored }) => (stored || is(item, Events) ? [] : item))];
  const homes = affected.flatMap(({ namespace }) => snapshot.namespaces.get(namespace ?? '') ?? []);
  const items = uniqueBy([...affected, ...homes], ({ uid }) => uid).filter(
    ({ uid }) => results.since.states.get(uid) !== 'gone',
  );
  const current = await readAll(kube, items);
  addEvent(results, { kind: 'rechecked', at: Date.now() });

  const matters = new Set(affected);
  return items.every((item) => {
    const now = current.get(item.uid);
    // A run that cannot read this cheaply, but could inspect it a moment ago, relies on that inspection.
    if (now === undefined) return isRestless(results);
    if (now === 'absent' || now.uid !== item.uid) return true;
    if (isMarkedProtected(now)) return false;
    // Kubernetes and the controllers write to whatever is on its way out.
    const isInFlux = now.deletedAt !== undefined && !(item.deletedAt !== undefined && edited.has(item));
    return (
      now.resourceVersion === item.resourceVersion || !matters.has(item) || isInFlux || acceptsChanges(results, item)
    );
  });
}
