import { ticketFor } from '../../approval/ticket.ts';
import type { Cluster } from '../../cluster/cluster.ts';
import type { Plan } from '../../model/plan.ts';
import type { Document } from '../../render/document.ts';
import { incidentFor } from '../incident/choose.ts';
import { notePlan } from '../incident/events.ts';
import { type Incident, isAbout } from '../incident/state.ts';
import { seenBefore } from '../incident/views.ts';
import type { Person } from '../people.ts';
import { printing, type Request } from '../request.ts';
import { sign } from '../state/seal.ts';
import type { Terms } from '../terms.ts';
import type { Thread } from '../thread.ts';
import { plansAround } from './find.ts';
import { planParts, plansIn, postPlan, type SignedPlan } from './store.ts';
import { postedPlanView } from './view.ts';
import { predecessors, supersede } from './withdraw.ts';

export interface Draft {
  plan: Plan;
  thread: Thread;
  /** The same for every delivery that would post this plan. */
  key: string;
  requesters: Person[];
  /** The open incidents and the latest closed ones. */
  incidents: Incident[];
  /** This issue asked for the plan in its body, and becomes the incident unless the target has one. */
  adopt?: boolean;
  forecast?: boolean;
  remarks?: Document;
}

/** Posts the signed plan, supersedes older ones and updates the incident. Returns the id of the plan that stands. */
export async function publishPlan(
  request: Request,
  cluster: Cluster,
  terms: Terms,
  draft: Draft,
): Promise<string | undefined> {
  const { plan, thread, key, requesters, incidents } = draft;
  // The id covers the steps, so the one that an approver types can never come to mean other steps.
  const id = sign(thread.place, 'plan id', JSON.stringify([key, ticketFor('', plan)])).toString('hex', 0, 4);
  const ticket = ticketFor(id, plan);
  const runnable = plan.steps.length + plan.waits.length > 0;
  const barred = draft.forecast ? 'forecast' : !runnable ? 'empty' : terms.readOnly ? 'read-only' : undefined;

  const related = incidents.filter((incident) => incident.open && isAbout(incident, cluster.uid, ticket.targets));
  const around = draft.forecast ? [] : await plansAround({ ...request, thread }, related);
  const older = await predecessors(
    cluster,
    terms,
    around.filter((each) => each.id !== id),
    ticket.targets,
  );
  const event = notePlan(plan, { key, id: barred ? undefined : id, thread: thread.number, requesters });
  const options = printing(request.terms, terms.cluster);
  const subject = { cluster: plan.cluster, targets: ticket.targets, event, options };
  const stuck = plan.targets.some(({ state }) => state === 'deleting' || state === 'stranded');
  const incident =
    draft.forecast || !(runnable || stuck)
      ? undefined
      : await incidentFor(request.repository, subject, related, draft.adopt ? thread.number : undefined);

  const signed: SignedPlan = {
    ticket,
    cluster: terms.cluster,
    requesters,
    postedAt: new Date().toISOString(),
    lifetime: terms.planLifetime,
    barred,
    incident: incident?.number,
    supersedes: older.map((each) => each.id),
  };
  const earlier = incidents.filter(({ number }) => number !== incident?.number);
  const remarks = [...(draft.remarks ?? []), ...seenBefore(plan, earlier)];
  const parts = planParts(signed, postedPlanView(plan, signed, terms, thread.number, remarks), options);
  if (await postPlan(thread, key, id, parts)) {
    await supersede(request, cluster, older, { id, thread }).finally(() => incident?.update());
    return id;
  }
  // Another delivery was first. Its plan may have other steps, or lack a part.
  const standing = (await plansIn(thread)).find(({ head }) => head.note?.key === key)?.id;
  if (standing === id) await incident?.update();
  return standing;
}
