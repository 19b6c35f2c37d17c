import { groupBy, memoize, unique } from '../../collections.ts';
import type { Rules } from '../../config/rules.ts';
import { Namespaces } from '../../kube/builtins.ts';
import { type Item, is, type Manifest, type Ref } from '../../kube/objects.ts';
import type { Leftover } from '../../leftovers/types.ts';
import type { Consent } from '../../syntax/consent.ts';
import type { Advice } from '../../syntax/stored-text.ts';
import type { Text } from '../../text/text.ts';
import type { Action } from '../actions/action.ts';
import { remove } from '../actions/delete.ts';
import { placing } from '../phrases.ts';
import { isFinished, type Member, mustGo, type Scope } from '../scope.ts';
import type { Snapshot } from '../snapshot.ts';
import { type Milestone, milestone, type Prerequisite } from './order/milestones.ts';
import type { Cause } from './types.ts';

/** What a cause is given. */
export interface Facts extends Snapshot {
  rules: Rules;
  /** The members of every target that have to go. */
  doomed: Member[];
  /** The members on which a webhook or policy stops a write. */
  intercepted: Set<Member>;
  /** Whether something asked for at this time is overdue. */
  isOverdue(since: number | undefined): boolean;
  /** Whether a target's deletion was asked for, and is overdue. */
  isStuck(scope: Scope): boolean;
  /** Names the namespace of some objects, if the targets span several. */
  where(refs: Ref[]): Text;
  /** Everything of this member's target that is inside it, if it is a Namespace. */
  inside(member: Member): Member[];
}

/** A cause is a function from the case to what it finds there. */
export type Diagnose = (facts: Facts) => Finding[];

export interface Finding {
  /** Indexes of the targets it is about. */
  targets: number[];
  cause?: Omit<Cause, 'targets' | 'evidence'> & { evidence?: Text[] };
  operations?: Operation[];
  cautions?: Text[];
  /** With operations, these are left behind only if one of them runs. */
  leftovers?: Leftover[];
  notes?: Text[];
  releases?: Text[];
  etcd?: Advice[];
  waits?: Text[];
  /** When the plan will change by time alone. */
  changesAt?: number;
  /** The targets get no steps at all. */
  refusal?: Text;
  /** The targets cannot finish until a person acts, so a run does not wait for them. */
  blocks?: boolean | 'unless forced';
  /** Milestones that cannot be reached. The operations that come after them are not offered. */
  withholds?: Milestone[];
  /** Every operation on these objects needs `--force`, whichever cause it comes from: they may be somebody else's. */
  doubts?: Item[];
  /** Makes every operation on an object wait, whichever cause it comes from. */
  delays?: Delay[];
  /** Lets every operation on an object run before these are reached. It is still left out if they cannot be. */
  advances?: Advance[];
}

/** A volume or snapshot content that outlives its claim until a date. */
export interface Kept {
  item: Item;
  body: Manifest;
  /** As ISO 8601. */
  until: string;
}

export interface Advance {
  item: Item;
  before: Milestone[];
}

export interface Delay {
  item: Item;
  after: Prerequisite[];
  /** Like operations whose delays have the same name stay one step, although each waits for something of its own. */
  name?: string;
}

/** One action, with its risk and its place in the order. */
export interface Operation {
  action: Action;
  label: Label;
  needs: Consent[];
  targets: number[];
  member?: Member;
  /** What, besides the action and its object, an approval of it is about. */
  argument?: unknown;
  /** Its object is known by name, because a run creates it. */
  byName?: boolean;
  /** Its edges in the graph, apart from those that `graph.ts` gives every operation. */
  provides?: Milestone[];
  after?: Prerequisite[];
  /** It clears the way for its target's deletion, so it comes first, and is pointless if that is not approved. */
  prepares?: boolean;
  /** Every other operation of its targets comes after it, except those that it needs itself. */
  leads?: boolean;
  /** The data that it keeps gets its policy back, if the run sets nothing going and all of these are still live. */
  undoneIfLive?: Item[];
  /** Its only point is to lead up to these, so it is left out if they cannot be reached. */
  serves?: Milestone[];
  /** The target can finish without it. */
  optional?: boolean;
  /** Without consent for it, Kubernetes still gets this many milliseconds to finish by itself. */
  patience?: number;
  /** It gets a controller going, which then cleans up after the members with these UIDs. */
  resumes?: Set<string>;
  /** It takes a finalizer from a controller that may be at work. */
  overridesController?: boolean;
  /** It skips a cleanup. `leak` is what that would have deleted, if that is known. */
  skips?: { leak?: Text };
}

/** Operations with the same key and risk become one numbered step. */
export interface Label {
  key: string;
  say(subjects: Ref[]): Text;
  /** What the first screen says of the step, where its effects do not tell. */
  risk?(subjects: Ref[]): Text;
}

export const targetsOf = (members: Member[]): number[] => unique(members.map(({ scope }) => scope.index));

/** The fields that every operation on a member has. */
export const on = (member: Member) => ({ member, targets: [member.scope.index] });

/** Beginning a deletion needs `--delete`. A cluster-scoped object can serve anybody, so it needs `--force` too. */
export const consentToBegin = (ref: Ref): Consent[] =>
  ref.type.namespaced || is(ref, Namespaces) ? ['delete'] : ['delete', 'force'];

/** Deletes a member. Kubernetes deletes content and dependents anyway, so nothing depends on those deletions. */
export const deletion = (member: Member, rest: Pick<Operation, 'label' | 'needs'> & Partial<Operation>): Operation => ({
  ...on(member),
  action: remove(member.item, { orphan: member.scope.orphans && member.leavesDependents }),
  argument: member.scope.orphans ? ['orphan'] : [],
  ...rest,
  provides: [
    ...(member.role === 'target' || member.role === 'holder' ? [milestone.deleted(member.item)] : []),
    ...(rest.provides ?? []),
  ],
});

/** The milestones of the step that deletes a member by name. Deleting a target itself is what begins its deletion. */
export const providedByDeleting = ({ item, scope }: Member): Milestone[] => [
  milestone.deleted(item),
  ...(item === scope.root ? [milestone.begun(scope.index)] : []),
];

/** A snapshot with the look-ups that several causes need. */
export function toFacts(snapshot: Snapshot, rules: Rules): Facts {
  const members = snapshot.scopes.flatMap((scope) => scope.members);
  const byNamespace = memoize((scope: Scope) => groupBy(scope.members.filter(mustGo), ({ item }) => item.namespace));
  const isOverdue = (since?: number) => since !== undefined && Math.max(0, snapshot.now - since) >= rules.stuckAfter;
  return {
    ...snapshot,
    where: placing(members.flatMap(({ item, role }) => (role === 'displaced' ? [] : item))),
    inside: ({ item, scope }) => (is(item, Namespaces) && byNamespace(scope).get(item.name)) || [],
    rules,
    intercepted: new Set(
      snapshot.admission.blocks.flatMap(({ writes }) => writes.flatMap(({ member }) => member ?? [])),
    ),
    doomed: snapshot.scopes.flatMap((scope) => (isFinished(scope) ? [] : scope.members.filter(mustGo))),
    isOverdue,
    isStuck: ({ deletion }) => (deletion.state === 'asked' ? isOverdue(deletion.at) : deletion.state === 'forced'),
  };
}
