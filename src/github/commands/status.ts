import type { Cluster } from '../../cluster/cluster.ts';
import { flatMapAsync, unique } from '../../data/collections.ts';
import type { RunRecord } from '../../model/record.ts';
import { state } from '../../render/diagnosis.ts';
import { bullets, type Inline, inline, issue, joined, paragraph, title } from '../../render/document.ts';
import { cancellation, outcomeWords } from '../../render/run.ts';
import { moment } from '../../render/time.ts';
import { readRecord } from '../../run/store/records.ts';
import { list, t, words } from '../../text/text.ts';
import { withCluster } from '../cluster.ts';
import { incidentIn } from '../incident/state.ts';
import { readIncident } from '../incident/store.ts';
import { recheck } from '../incident/verify.ts';
import { logins, requirePart } from '../people.ts';
import { plansInReach } from '../plans/find.ts';
import { barredBecause, expiry, expiryOf, withdrawal } from '../plans/standing.ts';
import type { PostedPlan } from '../plans/store.ts';
import { whoApproves } from '../plans/view.ts';
import { printing, type Request, reply } from '../request.ts';
import { validVotes, votesFor } from '../runs/quorum.ts';
import { catchUp, type Scene } from '../runs/report.ts';
import type { Terms } from '../terms.ts';

const MOST_PLANS = 5;

/** Says where things stand, writes any report that is missing, and resolves an incident whose target went later. */
export async function status(request: Request): Promise<void> {
  const plans = (await plansInReach(request)).slice(-MOST_PLANS);
  const own = incidentIn(request.issue);
  const named = [...plans.map(({ cluster }) => cluster), own?.state.cluster.name];
  const lines: Inline[] = [];
  for (const terms of request.terms.filter(({ cluster }) => named.includes(cluster))) {
    await requirePart(request, terms, 'requesters', 'approvers');
    await withCluster(request.settings, terms, async (cluster) => {
      const here = plans.filter((plan) => plan.cluster === terms.cluster);
      for (const plan of here) lines.push(await planLine({ request, cluster, terms, plan }));
      const numbers = unique([own?.number, ...here.map(({ incident }) => incident)]);
      lines.push(...(await flatMapAsync(numbers, (number) => incidentLine(request, cluster, terms, number, here))));
    });
  }
  const none = paragraph(t`This thread has no plan. Ask for one, such as ${'/unstick ns payments'}.`);
  await reply(request, lines.length ? [...title(t`Status`), ...bullets(lines)] : none);
}

async function planLine(scene: Scene): Promise<Inline> {
  const { request, cluster, plan } = scene;
  const place = plan.thread.number === request.thread.number ? [] : inline` In ${issue(plan.thread.number)}.`;
  if (plan.ticket.clusterUid !== cluster.uid)
    return t`Plan ${plan.id} was made for another cluster than ${cluster.name} is now.`;
  if (plan.barred) return inline`Plan ${plan.id}: ${barredBecause[plan.barred]}${place}`;
  const record = await readRecord(cluster, plan.id);
  if (record) await catchUp(scene, record);
  return inline`${await standing(scene, record)}${place}`;
}

async function standing({ request, terms, plan }: Scene, record?: RunRecord): Promise<Inline> {
  const last = record?.attempts.at(-1);
  const ran =
    last &&
    t`Plan ${plan.id}: ${words(outcomeWords[last.outcome].toLowerCase())}, approved by ${list(last.approvedBy, 5)} at ${moment(last.startedAt)}.`;
  if (ran && /^(done|running)$/.test(last.outcome)) return ran;
  const over = (record?.cancelled ? cancellation(record) : await withdrawal(plan)) ?? expiry(plan, terms);
  const until = moment(expiryOf(plan, terms));
  if (over || ran) return joined([ran, over ?? t`It can be approved again until ${until}.`], ' ');
  const votes = await validVotes(request, plan, terms, await votesFor(plan));
  const soFar = votes.length ? t` So far: ${list(logins(votes.map(({ approver }) => approver)), 5)}.` : [];
  return inline`Plan ${plan.id} waits for approval. ${whoApproves(plan, terms)} can give it until ${until}.${soFar}`;
}

async function incidentLine(
  request: Request,
  cluster: Cluster,
  terms: Terms,
  number: number | undefined,
  plans: PostedPlan[],
) {
  const incident = await readIncident(request.repository, number);
  if (incident?.state.cluster.uid !== cluster.uid) return [];
  const signed = plans.findLast((plan) => plan.incident === number)?.ticket.targets;
  const { fresh, resolved } = await recheck(
    request.repository,
    cluster,
    incident,
    printing(request.terms, terms.cluster),
    signed,
  );
  const targets = fresh?.targets.map(
    (each) => t`${each.title} is ${state(each, fresh.at)}${each.unverified.length ? t`, unverified` : []}`,
  );
  const open = (resolved ? await readIncident(request.repository, number) : incident)?.open;
  const verdict = !open ? t`is closed` : resolved ? t`stays open until its boxes are ticked` : t`is open`;
  return [inline`${targets ? t`Now: ${list(targets, 5)}. ` : []}Incident ${issue(incident.number)} ${verdict}.`];
}
