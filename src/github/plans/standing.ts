import { requestWords } from '../../commands/words.ts';
import { moment } from '../../render/time.ts';
import { Problem } from '../../text/problem.ts';
import { request, type Text, t } from '../../text/text.ts';
import type { Terms } from '../terms.ts';
import { notesOf } from '../thread.ts';
import { type PostedPlan, plansIn, type SignedPlan } from './store.ts';

export function termsOf(all: Terms[], { cluster, ticket }: SignedPlan): Terms {
  const terms = all.find((each) => each.cluster === cluster);
  if (!terms) throw new Problem(t`This repository may no longer use the cluster of plan ${ticket.id}.`);
  return terms;
}

/** A policy that was shortened since applies at once; one that was lengthened revives nothing. */
export const lifetimeOf = (plan: SignedPlan, terms: Terms): number => Math.min(plan.lifetime, terms.planLifetime);

export const expiryOf = (plan: SignedPlan, terms: Terms): string =>
  new Date(Date.parse(plan.postedAt) + lifetimeOf(plan, terms)).toISOString();

export function expiry(plan: SignedPlan, terms: Terms): Text | undefined {
  const at = expiryOf(plan, terms);
  return Date.parse(at) < Date.now() ? t`Plan ${plan.ticket.id} expired at ${moment(at)}.` : undefined;
}

/** What the thread says. The cluster's record says it too, unless the cluster could not be written to. */
export async function withdrawal({ id, thread }: PostedPlan): Promise<Text | undefined> {
  const note = notesOf(await thread.comments(), 'withdrawal').find((each) => each.id === id);
  const successor = note?.supersededBy ?? (await plansIn(thread)).find(({ supersedes }) => supersedes.includes(id))?.id;
  if (successor) return t`Plan ${id} was superseded by plan ${successor}.`;
  return note && t`Plan ${id} was cancelled by ${note.by}.`;
}

export const barredBecause: Record<NonNullable<SignedPlan['barred']>, Text> = {
  forecast: t`This is a forecast, and cannot be approved. Once the pull request is merged to the default branch, comment ${'/unstick'} again.`,
  'read-only': t`This cluster is read-only for unstick, so its plans cannot be approved. Whoever runs unstick can turn off ${'readOnly'}.`,
  empty: t`This plan has nothing to run.`,
};

export function askAgain({ ticket: { targets } }: SignedPlan): Text {
  const [only, more] = targets;
  return only && !more ? t`Ask for a new one: ${request(requestWords(only))}.` : t`Ask for a new one.`;
}
