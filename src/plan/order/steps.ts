import { covers, flagsFor, withoutDependants } from '../../approval/steps.ts';
import { groupBy, groups, unique, uniqueBy } from '../../data/collections.ts';
import { objectName, type Step } from '../../model/plan.ts';
import { flatten } from '../../text/text.ts';
import { placing } from '../phrases.ts';
import type { Node } from './graph.ts';

/** The operations of one numbered step. */
export type Batch = [Node, ...Node[]];

/** Groups like operations, each group after those that it waits for. Groups that wait for each other take turns. */
export function toBatches(nodes: Node[]): Batch[] {
  // All of a step runs under the same flags, so that what an approval runs can be told by step numbers.
  const flagsOf = flagsFor((consent) => withoutDependants(nodes, ({ needs }) => !covers(consent, needs)));
  const batches = groups(nodes, (node) => [node.label.key, node.needs, flagsOf(node)].join(' '));
  const providers = indexOf(batches, ({ provides }) => provides);
  const deleters = indexOf(batches, ({ action }) =>
    action.verb === 'DELETE' ? action.deletes.flatMap(({ uid, deletedAt }) => (deletedAt ? [] : uid)) : [],
  );
  const actors = indexOf(batches, ({ action, member }) =>
    member && action.wakesAfter === undefined ? [member.item.uid] : [],
  );
  const earlier = (batch: Batch) => [
    ...unique(batch.flatMap(({ requires }) => requires)).flatMap(providers),
    ...uniqueBy(
      batch.flatMap(({ conditions }) => conditions),
      ({ items }) => items,
    ).flatMap(({ kind, items }) => items.flatMap(({ uid }) => (kind === 'marked' ? deleters(uid) : actors(uid)))),
  ];

  const sorted = new Set<Batch>();
  const visited = new Set<Batch>();
  function visit(batch: Batch): void {
    if (visited.has(batch)) return;
    visited.add(batch);
    const before = new Set(earlier(batch));
    for (const other of preferred) if (before.has(other)) visit(other);
    sorted.add(batch);
  }
  // Where the graph leaves a choice: loans, other preparations, the causes' own order, and nudges.
  function rank([{ prepares, action }]: Batch): number {
    if (prepares) return action.borrows ? 0 : 1;
    return action.wakesAfter === undefined ? 2 : 3;
  }
  const preferred = batches.toSorted((a, b) => rank(a) - rank(b));
  preferred.forEach(visit);
  return [...sorted];
}

/** Makes the look-up of the batches in which some operation has a key. */
function indexOf(batches: Batch[], keysOf: (node: Node) => string[]): (key: string) => Batch[] {
  const entries = batches.flatMap((batch) => unique(batch.flatMap(keysOf)).map((key) => ({ key, batch })));
  const byKey = groupBy(entries, ({ key }) => key);
  return (key) => byKey.get(key)?.map(({ batch }) => batch) ?? [];
}

export function toSteps(batches: Batch[]): Step[] {
  const providers = indexOf(batches, ({ provides }) => provides);
  const where = placing(batches.flat().map(({ action }) => action.subject));
  return batches.map((batch, index) => {
    const subjects = batch.map(({ action }) => action.subject);
    const summary = batch[0].label.say(subjects);
    const isPlaced =
      batch[0].member?.role === 'record' ||
      [`${subjects[0]?.namespace}/`, flatten(where(subjects))].some((place) => flatten(summary).includes(place));
    const after = unique(unique(batch.flatMap(({ dependsOn }) => dependsOn)).flatMap(providers));
    return {
      number: index + 1,
      summary: isPlaced ? summary : [...summary, ...where(subjects)],
      needs: batch[0].needs,
      optional: batch.every(({ optional }) => optional),
      after: after.flatMap((other) => (other === batch ? [] : batches.indexOf(other) + 1)).sort((a, b) => a - b),
      overridesController: batch.some(({ overridesController }) => overridesController),
      changes: batch.map(({ fingerprint, action }) => ({
        fingerprint,
        action: action.kind,
        object: objectName(action.subject),
      })),
    };
  });
}
