import { uniqueBy } from '../collections.ts';
import type { Rules } from '../config/rules.ts';
import type { Deployed, Pruning } from '../controllers/gitops/deployers.ts';
import { Crds, Events, Namespaces } from '../kube/builtins.ts';
import { type Item, is, type Manifest, type Ref, type ResourceType, refKey, typeName } from '../kube/objects.ts';
import {
  type CorruptValue,
  decodable,
  isServedToNobody,
  type Reading,
  take,
  type Unreadable,
} from '../kube/reading.ts';
import { type Expected, Memory, type Target } from '../syntax/target.ts';
import { type Text, t } from '../text/text.ts';
import { isOver, type TargetState } from './plan/types.ts';

/** One target and everything that goes with it. */
export interface Scope {
  index: number;
  target: Target;
  /** Such as "namespace `payments`". */
  title: Text;
  /** As its kind judges it, once all its members are known. */
  state: TargetState;
  /** The target object itself, if it is still there. */
  root?: Item;
  /** A later object that has the target's name. */
  successor?: Item;
  deletion: Deletion;
  /** What this inspection was handed, and once it has ended, what it hands to the next. */
  memory: Memory;
  /** The first members, from which the graph leads to the others. Absent if it deletes nothing at all. */
  named?: Pick<Member, 'item' | 'role' | 'stored'>[];
  members: Member[];
  unreadable: Gap[];
  /** Values in etcd that the API server cannot decode. */
  corrupt: CorruptValue[];
  /** Instances that only etcd shows, because their CRD is gone. */
  hidden: { type: string; keys: string[] }[];
  /** The target's own objects in `kube-system`, which are not protected for being there: UIDs, or the `refKey` of one to create. */
  ownInKubeSystem: string[];
  /** The UIDs of cluster-scoped members that serve the target's namespace alone, and so count as inside it. */
  exclusive?: string[];
  /** It is no object itself, but stands for many that its steps delete by name, as a Helm release does. */
  isBundle?: boolean;
  /** What it deletes by name is deleted without its dependents. */
  orphans?: boolean;
  /** The UIDs of the volumes that its own steps retain before their claims go. */
  retains?: string[];
  /** Changes that its steps make besides those to its members, for admission to be asked about. */
  writes: Write[];
  /** All that this or an earlier inspection said would go with it. */
  expected: Expected[];
  /** Those of them that are still there, now that the target has gone. */
  survivors: Survivor[];
}

export interface Survivor {
  item: Item;
  /** Its deletion has begun, or is for Kubernetes or a provisioner to begin. Otherwise nothing will delete it. */
  isGoing: boolean;
}

/** `forced`: the target was removed at some time without its content. */
type Deletion = { state: 'not asked' } | { state: 'asked'; at: number } | { state: 'forced' };

export const deletionAt = (at: number | undefined): Deletion =>
  at === undefined ? { state: 'not asked' } : { state: 'asked', at };

/** The target as the next inspection has to be given it. */
export const withMemory = ({ target, memory }: Scope): Target => ({ ...target, ...memory });

export const isBegun = ({ deletion }: Scope): boolean => deletion.state !== 'not asked';

/** Whether nothing that can be seen of the target is left to do. */
export const isFinished = ({ state }: Scope): boolean => isOver(state);

/** The state of a target that is to be deleted. `isThere`: the thing that it names still exists. */
export function deletionState({ members, corrupt, hidden, successor, deletion }: Scope, isThere: boolean): TargetState {
  if (!members.some(mustGo) && !corrupt.length && !hidden.length) return successor ? 'replaced' : 'gone';
  if (!isThere || deletion.state === 'forced') return 'stranded';
  return deletion.state === 'asked' ? 'deleting' : 'live';
}

export interface Member {
  item: Item;
  /**
   * The target is not gone until these are:
   * - `target`: deleted by name. `record`: a Helm release's.
   * - `content` of a namespace or CRD, and a `dependent` of an owner: deleted by Kubernetes.
   * - `holder`: keeps a claim or volume from going.
   * - `caller`: a webhook configuration or APIService that the target's deletion would leave without any Service.
   * - `awaited`: a member's controller waits for it. It is being deleted, and would go with the target in any case.
   * - `blocker`: the same, except that its deletion is no part of the target's.
   *
   * These are shown, backed up and protected, but not waited for:
   * - `reclaimed`: a volume or snapshot content whose data goes with its claim or snapshot.
   * - `pruned` by Argo CD or Flux, and `attached` to what goes: a Node's pods, an account's tokens, a Service's Endpoints.
   * - `composed`: deleted by a known operator's cleanup, as a Crossplane claim's composite is.
   * - `released`: a deletion that waits for a member, and what that goes on to take.
   * - `displaced`: a step may delete it, though it is not the target's. An APIService or an old hook, say.
   */
  role:
    | 'target'
    | 'record'
    | 'content'
    | 'dependent'
    | 'holder'
    | 'caller'
    | 'awaited'
    | 'blocker'
    | 'reclaimed'
    | 'pruned'
    | 'attached'
    | 'composed'
    | 'released'
    | 'displaced';
  parent?: Member;
  scope: Scope;
  /** It may stay after all. Protection, consent and the backup count it all the same. */
  isPossible?: boolean;
  /** It is deleted in a way that orphans its dependents. */
  leavesDependents?: boolean;
  /** Its manifest, when only etcd can show it. */
  stored?: Manifest;
  /** What an Argo CD or Flux object has deployed. */
  deployed?: Deployed;
  /** Its inventory, if it is going to prune. One that is being deleted does only if its controller is at work. */
  prunes?: Pruning;
}

const awaitedRoles = new Set<Member['role']>([
  'target',
  'record',
  'content',
  'dependent',
  'holder',
  'caller',
  'awaited',
  'blocker',
]);
export const mustGo = (member: Member): boolean => awaitedRoles.has(member.role);

/** Whether a member goes for certain, by a step, by Kubernetes, by pruning or by a cleanup. */
export const isTakenDown = (member: Member): boolean =>
  mustGo(member) || member.role === 'pruned' || member.role === 'composed';

/** Whether the target waits for a namespace, which in turn waits for every API to be discoverable. */
export const holdsNamespace = ({ target, members, successor }: Scope): boolean =>
  members.some(
    (member) => mustGo(member) && (is(member.item, Namespaces) || (isNamespaceTarget(target) && !successor)),
  );

export interface Gap extends Unreadable {
  /**
   * What the read was for. `content`: objects that the target waits for. `effects`: whatever else its deletion sets
   * off. `report`: what it leaves behind.
   */
  affects: 'content' | 'effects' | 'report';
}

/** Kubernetes cannot collect what the server can serve to nobody, so such a type matters only if it is waited for. */
export const leavesUnknown = ({ affects, reason }: Gap): boolean =>
  affects === 'content' || (affects === 'effects' && !isServedToNobody(reason));

/** Whether the target may have content that could not be seen. */
export const hasUnseenContent = ({ unreadable }: Scope): boolean =>
  unreadable.some(({ affects }) => affects === 'content');

export interface Recreator {
  item: Item;
  by: 'owner' | 'Argo CD' | 'Flux';
  /** It does not react to the deletion. The object comes back only when something else makes it sync. */
  onlyAtNextSync?: boolean;
}

/** A change that the deletion needs, whoever makes it. */
export interface Write {
  verb: 'CREATE' | 'UPDATE' | 'DELETE';
  ref: Ref | Item;
  subresource?: string;
  /** The finalizer that an update takes off. */
  finalizer?: string;
  member?: Member;
  /** The target it serves. Absent for unstick's own lock, backup and record. */
  target?: number;
}

export const writeKey = ({ verb, ref, subresource = '' }: Write): string => `${verb} ${refKey(ref)} ${subresource}`;

/** The type of a target that is a Namespace or a CRD, and so has content. */
export const containerType = (target: Target): ResourceType | undefined =>
  [Namespaces, Crds].find((type) => target.kind === 'object' && target.type === typeName(type));

export const isNamespaceTarget = (target: Target): boolean => containerType(target) === Namespaces;

/** A member, then its parent, and so on. To ask something of every member, use the functions below. */
export function lineage(member: Member): Member[] {
  const line: Member[] = [];
  for (let one: Member | undefined = member; one; one = one.parent) line.push(one);
  return line;
}

/** Whether a member is there because a controller waits for it, or for something that it goes with. */
export const isInChain = (member: Member): boolean =>
  lineage(member).some(({ role }) => role === 'awaited' || role === 'blocker');

/**
 * Makes the function that derives a member's value from its parent's. Each is derived once, since owners can be
 * thousands deep.
 */
export function inherited<T>(derive: (member: Member, ofParent: T | undefined) => T): (member: Member) => T {
  const known = new Map<Member, T>();
  return (member) => {
    const missing: Member[] = [];
    for (let one: Member | undefined = member; one && !known.has(one); one = one.parent) missing.push(one);
    for (const one of missing.reverse()) known.set(one, derive(one, one.parent && known.get(one.parent)));
    return known.get(member) as T;
  };
}

type Search = (member: Member) => Member | undefined;

/** Makes the search for the first of a member's lineage that passes a test. */
export const firstInLineage = (test: (member: Member) => unknown): Search =>
  inherited<Member | undefined>((member, above) => (test(member) ? member : above));

/** The same for the last. */
export const lastInLineage = (test: (member: Member) => unknown): Search =>
  inherited<Member | undefined>((member, above) => above ?? (test(member) ? member : undefined));

export const emptyScope = (index: number, target: Target, noun: Text): Scope => ({
  index,
  target,
  title: t`${noun} ${target.name}${target.namespace ? t` in ${target.namespace}` : []}`,
  state: 'live',
  deletion: { state: 'not asked' },
  memory: Memory.parse(target),
  members: [],
  unreadable: [],
  corrupt: [],
  hidden: [],
  ownInKubeSystem: [],
  writes: [],
  expected: [],
  survivors: [],
});

/** What a read for this target saw. What it could not see is noted on the target, with what the read was for. */
export const see = <T>(scope: Scope, affects: Gap['affects'], reading: Reading<T>): T[] =>
  take(reading, ({ unreadable, corrupt }) => {
    const undecodable = corrupt.map(({ key, message }): Unreadable => ({ type: key, reason: 'storage', message }));
    const gaps = [...unreadable, ...undecodable].map((entry) => ({ ...entry, affects }));
    scope.unreadable = uniqueBy([...scope.unreadable, ...gaps], (gap) => `${gap.type} ${gap.affects}`);
  });

/** The same for the target or its content, where an undecodable value is something to delete. */
export function seeContent(scope: Scope, reading: Reading): Item[] {
  if (!reading.complete) scope.corrupt = uniqueBy([...scope.corrupt, ...reading.corrupt], ({ key }) => key);
  return see(scope, 'content', decodable(reading));
}

export function seeHidden(scope: Scope, hidden: Scope['hidden']): void {
  scope.hidden = uniqueBy([...scope.hidden, ...hidden], ({ keys }) => keys[0]);
}

/** Events do not count: nobody owns them, and they expire by themselves. */
export const sizeOf = ({ members }: Scope): number => members.filter(({ item }) => !is(item, Events)).length;

/** Gives up on a target's members, and keeps only what tells its state. */
export function markTooLarge(scope: Scope): void {
  scope.members = scope.members.slice(0, 1);
  scope.unreadable = [{ type: 'its content', reason: 'too-large', message: 'it is too much', affects: 'content' }];
}

/** Sets the largest targets aside until the others fit in one plan. */
export function fitTogether(scopes: Scope[], { objectLimit }: Rules): void {
  let total = 0;
  for (const { scope, size } of scopes
    .map((scope) => ({ scope, size: sizeOf(scope) }))
    .sort((a, b) => a.size - b.size)) {
    total += size;
    if (total > objectLimit) markTooLarge(scope);
  }
}

export const isTooLarge = ({ unreadable }: Scope): boolean => unreadable.some(({ reason }) => reason === 'too-large');

/** An object that a step of its target deletes by name, and that is not being deleted yet. */
export const isPending = ({ role, item }: Member): boolean => role === 'target' && item.deletedAt === undefined;
