import type { Action } from '../model/action.ts';
import type { Consent } from '../model/consent.ts';
import type { Item, Ref } from '../model/objects.ts';
import type { Advice, Cause, Leftover } from '../model/plan.ts';
import type { Rules } from '../model/rules.ts';
import type { Member, Snapshot } from '../model/snapshot.ts';
import type { Text } from '../model/text.ts';

/** What a cause is given. */
export interface Case extends Snapshot {
  rules: Rules;
  /** The members of every target that have to go. */
  doomed: Member[];
  /** The members on which a webhook or policy stops a write. */
  gated: Set<Member>;
  /** Whether something asked for at this time is overdue. */
  isOverdue(since: number | undefined): boolean;
  /** Names the namespace of some objects, if the targets span several. */
  where(refs: Ref[]): Text;
  /** Everything of this member's target that is inside it, if it is a Namespace. */
  inside(member: Member): Member[];
}

/** A cause is a function from the case to what it finds there. */
export type Diagnose = (facts: Case) => Finding[];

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
  /** The targets cannot finish until a person acts. */
  blocks?: boolean;
  /** Tokens that nothing can provide: operations that require them are not offered. */
  withholds?: string[];
}

/** The order in which steps run. */
export const stages = [
  'exempt',
  'change a CRD',
  'remove an API',
  'recreate',
  'pre-delete hooks',
  'mark the release',
  'delete webhooks',
  'delete custom resources',
  'delete',
  'delete containers',
  'delete content',
  'release holders',
  'remove finalizers',
  'force pods',
  'post-delete hooks',
  'purge',
  'delete the home',
  'finalize',
  'etcd',
  'nudge',
] as const;

/** Operations that share a label and a risk become one numbered step. */
export interface Label {
  stage: (typeof stages)[number];
  say(subjects: Ref[]): Text;
}

/** One action on one object. */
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
  /** An operation that requires a token runs only if all that provide the token do. See `tokens.ts`. */
  provides?: string[];
  requires?: string[];
  /** It runs only once `marked` is being deleted and all of `gone` have gone. */
  awaits?: { marked?: Item; gone?: Item[] };
  /** Within its step it runs after the others. */
  last?: boolean;
  /** It runs only if one of these was tried and met a server error. */
  insteadOf?: Operation[];
  /** The target can finish without it. */
  optional?: boolean;
  /** Without consent for it, Kubernetes still gets this many milliseconds to finish by itself. */
  patience?: number;
  /** It takes a finalizer from a controller that may be at work. */
  overridesController?: boolean;
}

export const targetsOf = (members: Member[]): number[] => [...new Set(members.map(({ scope }) => scope.index))];

/** The fields that every operation on a member has. */
export const on = (member: Member) => ({ member, targets: [member.scope.index] });
