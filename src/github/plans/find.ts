import { unique } from '../../collections.ts';
import { usage } from '../../syntax/table.ts';
import { Problem, t } from '../../text/text.ts';
import { unlessMissing } from '../client.ts';
import { type Incident, incidentIn } from '../incident/state.ts';
import type { Request } from '../request.ts';
import { openThread } from '../thread.ts';
import { type PostedPlan, plansIn } from './store.ts';
import { tampered } from './tampering.ts';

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
  throw usage(t`unstick has posted no plan ${id} in this thread. ${hint}`);
}
