import { flatMapAsync, unique } from '../../collections.ts';
import { barredBecause, expiryOf, logins } from '../../engine/approval/quorum.ts';
import { readRecord } from '../../records/records.ts';
import type { RunRecord } from '../../records/types.ts';
import { state } from '../../render/advice.ts';
import { bullets, type Inline, inline, issue, joined, moment, paragraph, title } from '../../render/document.ts';
import { outcomeWords } from '../../render/run.ts';
import { expected, list, t, words } from '../../text/text.ts';
import { type ClusterRequest, type PlanRequest, withCluster } from '../cluster.ts';
import { noteRestores, restoresInTerminals } from '../incident/restores.ts';
import { recheck } from '../incident/runs.ts';
import { incidentIn } from '../incident/state.ts';
import { readIncident } from '../incident/store.ts';
import { reconcileOpen } from '../leftovers/reconcile.ts';
import { requireRole } from '../people.ts';
import { plansInReach } from '../plans/find.ts';
import type { PostedPlan } from '../plans/store.ts';
import { expiry, whoApproves } from '../plans/view.ts';
import { withdrawal } from '../plans/withdraw.ts';
import type { ClusterPolicy } from '../policy.ts';
import type { Request } from '../request.ts';
import { reply } from '../request.ts';
import { writeMissingReports } from '../runs/report.ts';
import { validVotes } from './approve.ts';

const MOST_PLANS = 5;

/** Says where things stand, writes any report that is missing, and resolves an incident whose target went later. */
export async function status(request: Request): Promise<void> {
  const plans = (await plansInReach(request)).slice(-MOST_PLANS);
  const own = incidentIn(request.issue);
  const named = [...plans.map(({ cluster }) => cluster), own?.state.cluster.name];
  const lines: Inline[] = [];
  const policies = request.policies.filter(({ cluster }) => named.includes(cluster));
  for (const policy of policies) {
    const here = plans.filter((plan) => plan.cluster === policy.cluster);
    try {
      lines.push(...(await clusterLines(request, policy, here, own?.number)));
    } catch (error) {
      // One cluster that is down, or closed to this person, does not hide the others.
      if (policies.length === 1) throw error;
      lines.push(t`Nothing is known about ${policy.cluster}. ${expected(error).text}`);
    }
  }
  const none = paragraph(t`This thread has no plan. Ask for one, such as ${'/unstick ns payments'}.`);
  await reply(request, lines.length ? [...title(t`Status`), ...bullets(lines)] : none);
}

async function clusterLines(request: Request, policy: ClusterPolicy, plans: PostedPlan[], ownIncident?: number) {
  await requireRole(request, policy, 'requesters', 'approvers');
  return withCluster(request, policy, async (opened) => {
    const lines: Inline[] = [];
    for (const plan of plans) lines.push(await planLine({ ...opened, plan }));
    const numbers = unique([ownIncident, ...plans.map(({ incident }) => incident)]);
    return [...lines, ...(await flatMapAsync(numbers, (number) => incidentLine(opened, number, plans)))];
  });
}

async function planLine(request: PlanRequest): Promise<Inline> {
  const { cluster, plan } = request;
  const place = plan.thread.number === request.thread.number ? [] : inline` In ${issue(plan.thread.number)}.`;
  if (plan.ticket.clusterUid !== cluster.uid)
    return t`Plan ${plan.id} was made for another cluster than ${cluster.name} is now.`;
  if (plan.barred) return inline`Plan ${plan.id}: ${barredBecause[plan.barred]}${place}`;
  const record = await readRecord(cluster, plan.id);
  if (record) await writeMissingReports(request, record);
  return inline`${await planState(request, record)}${place}`;
}

async function planState(request: PlanRequest, record?: RunRecord): Promise<Inline> {
  const { plan, policy } = request;
  const last = record?.attempts.at(-1);
  const ran =
    last &&
    t`Plan ${plan.id}: ${words(outcomeWords[last.outcome].toLowerCase())}, approved by ${list(last.approvedBy, 5)} at ${moment(last.startedAt)}.`;
  if (ran && (last.outcome === 'done' || last.outcome === 'running')) return ran;
  const over = (await withdrawal(plan, record)) ?? expiry(plan, policy);
  const until = moment(expiryOf(plan, policy));
  if (over || ran) return joined([ran, over ?? t`It can be approved again until ${until}.`], ' ');
  const votes = await validVotes(request);
  const soFar = votes.length ? t` So far: ${list(logins(votes.map(({ approver }) => approver)), 5)}.` : [];
  return inline`Plan ${plan.id} waits for approval. ${whoApproves(plan, policy)} can give it until ${until}.${soFar}`;
}

async function incidentLine(request: ClusterRequest, number: number | undefined, plans: PostedPlan[]) {
  const incident = await readIncident(request.repository, number);
  if (incident?.state.cluster.uid !== request.cluster.uid) return [];
  const signed = plans.findLast((plan) => plan.incident === number)?.ticket.targets;
  const { fresh, resolved } = await recheck(request, incident, signed);
  const targets = fresh?.targets.map(
    (each) => t`${each.title} is ${state(each, fresh.at)}${each.unverified.length ? t`, unverified` : []}`,
  );
  await reconcileOpen(request, [incident]);
  await noteRestores(request, request.cluster.uid, [incident], await restoresInTerminals(request.cluster));
  const open = (resolved ? await readIncident(request.repository, number) : incident)?.open;
  const whileOpen = resolved ? t`stays open until its boxes are ticked` : t`is open`;
  const verdict = open ? whileOpen : t`is closed`;
  return [inline`${targets ? t`Now: ${list(targets, 5)}. ` : []}Incident ${issue(incident.number)} ${verdict}.`];
}
