import type { Action } from '../actions/action.ts';
import { remove } from '../actions/delete.ts';
import type { Consent } from '../commands/consent.ts';
import { unique } from '../data/collections.ts';
import { Namespaces } from '../kubernetes/builtins.ts';
import { is, type Ref } from '../kubernetes/objects.ts';
import { leavesDependents, type Member } from '../model/scope.ts';
import type { Text } from '../text/text.ts';
import { type Milestone, milestone, type Prerequisite } from './order/milestones.ts';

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
  /** Its only point is to lead up to these, so it is left out if they cannot be reached. */
  serves?: Milestone[];
  /** The target can finish without it. */
  optional?: boolean;
  /** Without consent for it, Kubernetes still gets this many milliseconds to finish by itself. */
  patience?: number;
  /** It takes a finalizer from a controller that may be at work. */
  overridesController?: boolean;
}

/** Operations with the same key and risk become one numbered step. */
export interface Label {
  key: string;
  say(subjects: Ref[]): Text;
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
  action: remove(member.item, { orphan: member.scope.orphans && leavesDependents(member) }),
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
