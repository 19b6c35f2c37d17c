import { groupBy, groups, memoize, unique, uniqueBy } from '../../../collections.ts';
import { isAdmission } from '../../../kube/builtins.ts';
import { refKey } from '../../../kube/objects.ts';
import { digest } from '../../../text/json.ts';
import { flatten, list, Problem, type Text, t } from '../../../text/text.ts';
import { covers, flagsFor, inOrder, withoutDependants } from '../../approval/steps.ts';
import { placing } from '../../phrases.ts';
import { inherited, type Member } from '../../scope.ts';
import { type Effects, effectsOf } from '../effects/effects.ts';
import type { Facts, Finding, Operation } from '../finding.ts';
import { objectName, type Step } from '../types.ts';
import { isMandatory, type Milestone, milestone, type ObjectCondition } from './milestones.ts';

/** An operation in the dependency graph, which is the only thing that orders a plan. */
export interface Node extends Omit<Operation, 'after'> {
  fingerprint: string;
  effects: Effects[];
  provides: Milestone[];
  /** It runs once these are reached and the conditions hold. */
  requires: Milestone[];
  conditions: ObjectCondition[];
  /** It is left out if one of these cannot be reached: those it requires, and the deletion that it prepares. */
  dependsOn: Milestone[];
}

/** The edges that every operation has. */
function impliedBy(
  { action, member, targets }: Operation,
  deletionsAbove: (member: Member) => Milestone[],
): Milestone[] {
  const { verb, subject: ref, subresource } = action;
  return [
    milestone.home,
    ...targets.map(milestone.begun),
    // Removing an APIService can itself need an exemption.
    ...(isAdmission(ref) && action.borrows ? [] : targets.map(milestone.readable)),
    ...(verb ? [milestone.write({ verb, ref, subresource })] : []),
    ...(member ? deletionsAbove(member) : []),
  ];
}

/** Makes the look-up of the deletions, a member's own included, that set off its going and are a step's to begin. */
function deletionsIn(operations: Operation[], findings: Finding[]): (member: Member) => Milestone[] {
  // The findings also have the operations of refused targets, and what depends on those is left out.
  const all = [...operations, ...findings.flatMap(({ operations = [] }) => operations)];
  const named = new Set([
    ...all.flatMap(({ provides = [] }) => provides),
    ...findings.flatMap(({ withholds = [] }) => withholds),
  ]);
  return inherited<Milestone[]>(({ item }, above = []) => {
    const own = milestone.deleted(item);
    return named.has(own) ? [own, ...above] : above;
  });
}

/** Most lists lose nothing, and are then not copied: a plan can have ten thousand nodes. */
const except = (names: Milestone[], others: Milestone[]): Milestone[] =>
  names.some((name) => others.includes(name)) ? names.filter((name) => !others.includes(name)) : names;

function fingerprintOf(clusterUid: string, { action: { kind, subject }, argument, byName }: Operation): string {
  return digest(kind, clusterUid, 'uid' in subject && !byName ? subject.uid : refKey(subject), argument);
}

/** Several targets can want one and the same operation. It then runs once, for any of them, at the highest risk. */
export function toGraph(facts: Facts, operations: Operation[], findings: Finding[]): Node[] {
  const delaysOf = groupBy(
    findings.flatMap(({ delays = [] }) => delays),
    ({ item }) => item.uid,
  );
  const advancesOf = groupBy(
    findings.flatMap(({ advances = [] }) => advances),
    ({ item }) => item.uid,
  );
  const doubted = new Set(findings.flatMap(({ doubts = [] }) => doubts.map(({ uid }) => uid)));
  const deletionsAbove = deletionsIn(operations, findings);
  const nodes = operations.map((operation): Node => {
    const { after: own = [], ...rest } = operation;
    const { provides = [], member, targets, prepares, serves = [], label } = operation;
    const delays = delaysOf.get(member?.item.uid ?? '') ?? [];
    const after = [...own, ...delays.flatMap((delay) => delay.after)];
    const reasons = delays.flatMap(({ name, after }) => name ?? after.filter((one) => typeof one === 'string'));
    const prepared = [
      ...serves,
      ...(prepares ? targets.map(milestone.begun) : []),
      ...(advancesOf.get(member?.item.uid ?? '') ?? []).flatMap(({ before }) => before),
    ];
    // Unlike a spread, `concat` leaves no spare room in a list.
    const dependsOn = after
      .filter((one) => typeof one === 'string')
      .concat(impliedBy(operation, deletionsAbove), prepared);
    const effects = effectsOf(facts, operation);
    const needs = [...operation.needs];
    // A routine step may only set off what the target's own deletion dooms.
    if (effects.some(({ unasked }) => unasked.length)) needs.push('delete');
    if (effects.some(({ breaks }) => breaks.length)) needs.push('force');
    if (member && doubted.has(member.item.uid)) needs.push('force');
    return {
      // In Node 20, an object that begins with a spread gets a shape of its own, which is larger than the object.
      effects,
      ...rest,
      fingerprint: fingerprintOf(facts.cluster.uid, operation),
      // What waits for something of its own is a step of its own, so that `--skip` takes no others with it.
      label: reasons.length ? { ...label, key: [label.key, ...unique(reasons)].join(' ') } : label,
      needs,
      provides,
      requires: except(dependsOn, prepared),
      conditions: after.filter((one) => typeof one !== 'string'),
      dependsOn,
    };
  });
  const provided = new Set(nodes.flatMap(({ provides }) => provides));
  const hurdles = ({ dependsOn, provides }: Node) =>
    dependsOn.filter((name) => provided.has(name) && !provides.includes(name)).length;
  const merged = groups(nodes, ({ fingerprint }) => fingerprint).map((same): Node => {
    const all = <T>(pick: (node: Node) => T[]) => (same.length > 1 ? unique(same.flatMap(pick)) : pick(same[0]));
    const provides = all((node) => node.provides);
    const easiest = same.reduce((a, b) => (hurdles(b) < hurdles(a) ? b : a));
    // A deletion cannot be taken back, so it waits for whatever any target wants done first.
    const waitsForAll = same.every(
      ({ action, prepares, optional }) => action.verb === 'DELETE' && !prepares && !optional,
    );
    const edges = <T>(pick: (node: Node) => T[]) => (waitsForAll ? all(pick) : pick(easiest));
    return Object.assign(same[0], {
      needs: inOrder(all((node) => node.needs)),
      targets: all((node) => node.targets),
      effects: all((node) => node.effects),
      undoneIfLive: same.every((node) => node.undoneIfLive) ? all((node) => node.undoneIfLive ?? []) : undefined,
      optional: same.every(({ optional }) => optional),
      provides,
      requires: except(
        edges((node) => node.requires),
        provides,
      ),
      conditions: edges((node) => node.conditions),
      dependsOn: except(
        edges((node) => node.dependsOn),
        provides,
      ),
    });
  });
  return behindLeaders(merged);
}

/** Any step may be the one that releases a volume, so all of a target's steps wait for those that keep its data. */
function behindLeaders(nodes: Node[]): Node[] {
  const first = new Set(nodes.filter(({ leads }) => leads));
  if (!first.size) return nodes;
  const led = new Set([...first].flatMap(({ provides }) => provides));
  const providers = groupBy(
    nodes.flatMap((node) => node.provides.map((name) => ({ name, node }))),
    ({ name }) => name,
  );
  for (const { requires } of first)
    for (const name of requires) for (const { node } of providers.get(name) ?? []) first.add(node);
  return nodes.map((node) => {
    const kept = first.has(node) ? [] : node.targets.map(milestone.kept).filter((name) => led.has(name));
    return { ...node, requires: [...node.requires, ...kept], dependsOn: [...node.dependsOn, ...kept] };
  });
}

/** Throws unless every operation can get its turn. Conditions do not count, since Kubernetes may meet them itself. */
export function checkOrder(nodes: Node[]): void {
  function refuse(why: Text, test: (node: Node) => unknown): void {
    const steps = nodes.filter(test).map(({ label, action }) => label.say([action.subject]));
    if (steps.length) throw new Problem(t`This is a bug in unstick. These steps ${why}: ${list(steps)}.`);
  }
  /** For each node and milestone, how many milestones or nodes have yet to come before it. */
  const pending = new Map<Node | Milestone, number>();
  const waitingFor = memoize((_: Milestone): Node[] => []);
  for (const node of nodes) for (const name of node.provides) pending.set(name, (pending.get(name) ?? 0) + 1);
  const isUnprovided = (name: Milestone) => isMandatory(name) && !pending.has(name);
  refuse(t`wait for one that the plan lacks`, ({ dependsOn }) => dependsOn.some(isUnprovided));

  for (const node of nodes) {
    const provided = node.requires.filter((name) => pending.has(name));
    pending.set(node, provided.length);
    for (const name of provided) waitingFor(name).push(node);
  }
  const reached: (Node | Milestone)[] = nodes.filter((node) => !pending.get(node));
  for (const one of reached) {
    for (const next of typeof one === 'string' ? waitingFor(one) : one.provides) {
      pending.set(next, (pending.get(next) ?? 0) - 1);
      if (!pending.get(next)) reached.push(next);
    }
  }
  refuse(t`wait in or behind a cycle`, (node) => pending.get(node));
}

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
  // Where the graph leaves a choice: loans, other preparations, repairs, the causes' own order, and nudges.
  function rank([{ prepares, action, resumes }]: Batch): number {
    if (prepares) return action.borrows ? 0 : 1;
    if (resumes) return 2;
    return action.wakesAfter === undefined ? 3 : 4;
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
  const where = placing(batches.flat().flatMap(({ action, resumes }) => (resumes ? [] : action.subject)));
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
      skips: batch.flatMap(({ skips, action }) => (skips ? { leak: skips.leak, of: action.subject } : [])),
      risk: batch[0].label.risk?.(subjects),
      changes: batch.map(({ fingerprint, action }) => ({
        fingerprint,
        action: action.kind,
        object: objectName(action.subject),
      })),
    };
  });
}
