import type { Item, Ref } from '../kubernetes/objects.ts';
import type { Leftover } from '../model/leftover.ts';
import type { Cause } from '../model/plan.ts';
import type { Rules } from '../model/rules.ts';
import type { Member, Scope } from '../model/scope.ts';
import type { Snapshot } from '../model/snapshot.ts';
import type { Advice } from '../model/text.ts';
import type { Text } from '../text/text.ts';
import type { Operation } from './operation.ts';
import type { Milestone, Prerequisite } from './order/milestones.ts';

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
  /** The targets cannot finish until a person acts. */
  blocks?: boolean;
  /** Milestones that cannot be reached. The operations that come after them are not offered. */
  withholds?: Milestone[];
  /** Every operation on these objects needs `--force`, whichever cause it comes from: they may be somebody else's. */
  doubts?: Item[];
  /** Makes every operation on an object wait, whichever cause it comes from. */
  delays?: Delay[];
  /** Lets every operation on an object run before these are reached. It is still left out if they cannot be. */
  advances?: Advance[];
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
