import { unique } from '../../model/collections.ts';
import { Problem } from '../../model/problem.ts';
import { t } from '../../model/text.ts';
import { type Incident, incidentIn } from '../incident/state.ts';
import type { Request } from '../request.ts';
import { unlessMissing } from '../retry.ts';
import { openThread } from '../thread.ts';
import { type PostedPlan, plansIn } from './store.ts';

const MOST_THREADS = 10;

/** The plans in this thread and in those that the incidents point to, oldest first. Only signed ones count. */
export async function plansAround(request: Request, incidents: Incident[]): Promise<PostedPlan[]> {
  const { repository, thread, settings } = request;
  const others = unique(incidents.flatMap(({ state }) => state.threads))
    .filter((number) => number !== thread.number)
    .slice(-MOST_THREADS)
    .map((number) => openThread(repository, number, settings.signingKey));
  const plans = await Promise.all([thread, ...others].map((each) => plansIn(each).catch(unlessMissing)));
  return plans.flatMap((found) => found ?? []).sort((a, b) => a.postedAt.localeCompare(b.postedAt));
}

/** The plans that a command in this thread can be about: its own and, in an incident, the incident's. */
export function plansInReach(request: Request): Promise<PostedPlan[]> {
  const incident = incidentIn(request.issue);
  return plansAround(request, incident ? [incident] : []);
}

export async function findPlan(request: Request, id: string): Promise<PostedPlan> {
  const plans = await plansInReach(request);
  const plan = plans.findLast((each) => each.id === id);
  if (plan) return plan;
  const traces = (await request.thread.comments()).filter(({ note, body }) =>
    note ? note.kind === 'plan' && note.id === id : body.includes(id),
  );
  if (traces.some(({ note }) => !note)) throw tampered(id);
  if (traces.length) {
    throw new Problem(
      t`A part of plan ${id} is missing. If it is still being posted, wait; otherwise ask for a new plan.`,
    );
  }
  const latest = plans.at(-1);
  const hint = latest ? t`The latest here is ${latest.id}.` : t`Ask for one, such as ${'/unstick ns payments'}.`;
  throw new Problem(t`unstick has posted no plan ${id} in this thread. ${hint}`, 'usage');
}

/**
 * The approver may have read a doctored twin of the plan, made by editing another of unstick's comments. A twin can
 * disguise the id, so any later change counts; but not on Actions, where every workflow posts under the same name.
 */
export async function requireNoTwin(
  { settings }: Request,
  { id, thread, author, postedAt }: PostedPlan,
): Promise<void> {
  const unsigned = (await thread.comments()).filter((comment) => comment.author === author && !comment.note);
  const isLater = (updatedAt: string) => settings.host === 'app' && Date.parse(updatedAt) > Date.parse(postedAt);
  if (unsigned.some(({ body, updatedAt }) => body.includes(id) || isLater(updatedAt))) throw tampered(id);
}

const tampered = (id: string) =>
  new Problem(
    t`A comment about plan ${id} fails its signature: it was edited, forged, or copied from another thread or repository. Ask for a new plan.`,
  );
