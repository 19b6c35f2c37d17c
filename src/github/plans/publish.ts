import { isRunnable, ticketFor } from '../../engine/approval/steps.ts';
import type { Person, SignedPlan } from '../../engine/approval/types.ts';
import type { Plan } from '../../engine/plan/types.ts';
import { isStuck } from '../../render/advice.ts';
import type { Document } from '../../render/document.ts';
import { withOrigin } from '../checks/origin.ts';
import type { ClusterRequest } from '../cluster.ts';
import { incidentList, notePlan, seenBefore } from '../incident/events.ts';
import type { Incident } from '../incident/state.ts';
import { incidentFor, openAbout } from '../incident/store.ts';
import { toDosIn } from '../leftovers/to-dos.ts';
import type { ClusterPolicy } from '../policy.ts';
import { sign } from '../state.ts';
import type { Thread } from '../thread.ts';
import { requireBotToken } from '../token.ts';
import { plansAround } from './find.ts';
import { planParts, plansIn, postPlan } from './store.ts';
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
  /** For a preview: when its pull request closed. */
  closedAt?: string;
  remarks?: Document;
}

function barOn({ plan, forecast }: Draft, { readOnly }: ClusterPolicy): SignedPlan['barred'] {
  if (forecast) return 'forecast';
  if (!isRunnable(plan) && !(readOnly && plan.provisional)) return 'empty';
  return readOnly ? 'read-only' : undefined;
}

/** Posts the signed plan, supersedes older ones and updates the incident. Returns the id of the plan that stands. */
export async function publishPlan(request: ClusterRequest, draft: Draft): Promise<string | undefined> {
  const { policy } = request;
  const { plan, thread, key, requesters, incidents } = draft;
  if (!draft.forecast) requireBotToken(request.settings);
  // The id covers the steps, so the one that an approver types can never come to mean other steps.
  const id = sign(thread.place, 'plan id', JSON.stringify([key, ticketFor('', plan)])).toString('hex', 0, 4);
  const ticket = ticketFor(id, plan);
  const runnable = isRunnable(plan);
  const barred = barOn(draft, policy);

  const related = await openAbout(request, incidents, ticket.targets);
  const around = draft.forecast ? [] : await plansAround({ ...request, thread }, related);
  const older = await predecessors(request, around, ticket);
  const event = notePlan(plan, { key, id: barred ? undefined : id, thread: thread.number, requesters });
  // A restore or a purge is noted in the incident of its deletion, and a to-do in the incident that has its box.
  const isOfBackup = ticket.targets.every(({ kind }) => kind === 'restore' || kind === 'backup');
  const toDos = await toDosIn(request, draft.forecast ? [] : ticket.targets, incidents);
  const isNotedElsewhere = isOfBackup || (toDos.isAll && !related.length);
  const needsIncident = !draft.forecast && !isNotedElsewhere && (runnable || plan.targets.some(isStuck));
  const linked = needsIncident ? await withOrigin(request, event, ticket.targets, plan.causes) : event;
  const subject = { targets: ticket.targets, event: linked };
  const adopt = draft.adopt ? thread.number : undefined;
  const incident = needsIncident ? await incidentFor(request, subject, related, adopt) : undefined;

  const signed: SignedPlan = {
    ticket,
    cluster: policy.cluster,
    requesters,
    postedAt: new Date().toISOString(),
    lifetime: policy.planLifetime,
    barred,
    incident: incident?.number,
    toDosOf: toDos.incidents.length ? toDos.incidents : undefined,
    supersedes: older.map((each) => each.id),
    closedAt: draft.closedAt,
  };
  const earlier = incidents.filter(({ number }) => number !== incident?.number);
  const remarks = [
    ...(draft.remarks ?? []),
    ...(incident?.remarks ?? []),
    ...incidentList('This is a to-do of', toDos.incidents),
    ...seenBefore(plan, earlier),
  ];
  const parts = planParts(signed, postedPlanView(plan, signed, policy, thread.number, remarks), policy.printing);
  if (await postPlan(thread, key, id, parts)) {
    await supersede(request, older, { id, thread }).finally(() => incident?.update());
    return id;
  }
  // Another delivery was first. Its plan may have other steps, or lack a part.
  const posted = (await plansIn(thread)).find(({ head }) => head.note?.key === key)?.id;
  if (posted === id) await incident?.update();
  return posted;
}
