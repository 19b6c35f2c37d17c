import type { ApprovalRules } from '../../engine/approval/quorum.ts';
import { approveCommand } from '../../engine/approval/quorum.ts';
import type { Plan } from '../../engine/plan/types.ts';
import { reportable } from '../../leftovers/types.ts';
import { type Attempt, isWhollyGone, type RunRecord } from '../../records/types.ts';
import { byUrgency, causeItem, firstFew, leftoverItems } from '../../render/advice.ts';
import {
  alert,
  bullets,
  type Document,
  fold,
  inline,
  issue,
  joined,
  paragraph,
  section,
} from '../../render/document.ts';
import { cancellation, resultView } from '../../render/run.ts';
import { count, t } from '../../text/text.ts';
import type { PostedPlan } from '../plans/store.ts';
import { askAgain, expiry } from '../plans/view.ts';

const MOST_SHOWN = 40;

/** A report is one comment and is cut at its end, so long lists must not push out the backup and what to type. */
export function abridged(attempt: Attempt): { shown: Attempt; overflow: Document } {
  const gone = attempt.targets.filter(isWhollyGone);
  const targets = [...attempt.targets.filter((target) => !isWhollyGone(target)), ...gone];
  const leftovers = byUrgency(reportable(attempt.leftovers));
  const more = leftovers.slice(MOST_SHOWN);
  const tally = t`Not all targets are named: ${gone.length} are verified gone, and ${targets.length - gone.length} are not.`;
  return {
    shown: { ...attempt, targets: targets.slice(0, MOST_SHOWN), leftovers: leftovers.slice(0, MOST_SHOWN) },
    overflow: [
      ...paragraph(targets.length > MOST_SHOWN ? tally : []),
      ...fold(`${more.length} further things left behind`, bullets(leftoverItems(more))),
    ],
  };
}

export function reportView(
  { plan, policy }: { plan: PostedPlan; policy: ApprovalRules },
  record: RunRecord,
  attempt: Attempt,
  followUp?: string,
  remaining?: Plan,
): Document {
  const todo = attempt.leftovers.filter((leftover) => leftover.followUp).length;
  const incident = plan.incident === undefined ? undefined : issue(plan.incident);
  const byline = incident && (todo ? inline`${count(todo, 'follow-up')} in ${incident}` : inline`incident ${incident}`);
  const next = followUp ? t`What remains is in plan ${followUp}, below.` : whyNotAgain(plan, policy, record, attempt);
  const again = next ? undefined : { command: approveCommand(plan.id), allow: policy.allow };
  const explained = followUp ? undefined : remaining;
  const { shown, overflow } = abridged(attempt);
  return [
    ...resultView(
      { kind: 'ran', record, attempt: shown },
      { byline, again, next: attempt.outcome === 'done' ? undefined : next },
    ),
    ...section('What still holds it', [
      ...alert('warning', explained?.refusals ?? []),
      ...firstFew(explained?.causes.map((cause) => causeItem(cause, false)) ?? [], 3, 'causes'),
    ]),
    ...overflow,
  ];
}

/** Undefined when the report can offer to approve the same plan again. */
function whyNotAgain(plan: PostedPlan, policy: ApprovalRules, record: RunRecord, attempt: Attempt) {
  if (record.cancelled) return cancellation(record);
  if (attempt.id !== record.attempts.at(-1)?.id)
    return t`The plan was approved again, and a later report goes on from here.`;
  const expired = expiry(plan, policy);
  return expired && joined([expired, askAgain(plan)], ' ');
}
