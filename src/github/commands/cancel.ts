import { unique } from '../../collections.ts';
import { cancelPlan } from '../../records/journal.ts';
import { readRecord } from '../../records/records.ts';
import type { RunRecord } from '../../records/types.ts';
import { alert, paragraph } from '../../render/document.ts';
import { markdown } from '../../render/markdown.ts';
import { cancellation } from '../../render/run.ts';
import { usage } from '../../syntax/table.ts';
import { expected, list, Problem, type Text, t } from '../../text/text.ts';
import { unlessLocked } from '../client.ts';
import { requireSameCluster, withCluster } from '../cluster.ts';
import { noteCancellation } from '../incident/events.ts';
import { amendIncident } from '../incident/store.ts';
import { requireRole } from '../people.ts';
import { plansInReach } from '../plans/find.ts';
import type { PostedPlan } from '../plans/store.ts';
import { expiry } from '../plans/view.ts';
import { recordWithdrawal, withdrawal } from '../plans/withdraw.ts';
import { type ClusterPolicy, policyFor } from '../policy.ts';
import { type Command, problemKey, type Request, say } from '../request.ts';
import { notesOf } from '../thread.ts';

export async function cancel(request: Request, command: Command<'cancel'>): Promise<void> {
  const { person, thread } = request;
  // With an id it needs no listing: the cluster takes the cancellation of a plan that cannot be found.
  if (!command.id) await thread.requireCaughtUp();
  // A cancel that has had its answer, even a refusal, must not choose again among the plans that are open now.
  const key = `withdrawal:${request.key}`;
  for (const answer of [key, `reply:${request.key}:0`, problemKey(request)]) if (await thread.find(answer)) return;
  const plans = await plansInReach(request);
  const id = command.id ?? (await onlyOpenPlan(request, plans));
  const plan = plans.findLast((each) => each.id === id);
  if (!plan) return cancelLost(request, id, key, plans.at(-1)?.id);
  const policy = policyFor(request.policies, plan);
  await requireRole(request, policy, 'requesters', 'approvers');
  if (plan.barred) return say(request, t`Plan ${plan.id} cannot be approved, so it needs no cancelling.`);

  const record = await withCluster(request, policy, async (opened) => {
    requireSameCluster(opened.cluster, plan);
    return recordWithdrawal(opened, plan);
  }).catch(expected);

  const warnings: Text[] = [];
  let text = t`Plan ${plan.id} is cancelled by ${person.login}.`;
  if (record instanceof Problem) {
    warnings.push(
      t`Only this comment says so, and a run in progress goes on. The cluster did not take it: ${record.text}`,
    );
  } else {
    const outcome = record.attempts.at(-1)?.outcome;
    if (outcome === 'done') return say(request, t`Plan ${plan.id} is done already. Nothing is left to cancel.`);
    if (record.cancelled?.supersededBy) return say(request, cancellation(record));
    if (outcome === 'running') text = t`${text} Its run stops, and puts back whatever it borrowed.`;
  }
  const body = markdown([...paragraph(text), ...alert('warning', warnings)]);
  for (const each of new Set([plan.thread, thread])) {
    const posting = each.post(body, { kind: 'withdrawal', key, id: plan.id, by: person.login });
    // Once the cluster has the cancellation, a locked thread can do without a word of it.
    await (record instanceof Problem ? posting : posting.catch(unlessLocked));
  }
  if (plan.incident)
    await amendIncident({ ...request, policy }, plan.incident, noteCancellation(plan.id, person.login));
}

/** Among the plans and runs that were there when the person asked. */
async function onlyOpenPlan(request: Request, plans: PostedPlan[]): Promise<string> {
  const asked = request.comment?.id ?? 0;
  const earlier = (await request.thread.comments()).filter(({ id }) => id < asked);
  const runs = notesOf(earlier, 'run');
  const open = unique(
    runs.filter(({ id, stage }) => stage === 'unsettled' && !plans.some((plan) => plan.id === id)).map(({ id }) => id),
  );
  for (const plan of plans.filter(({ head }) => head.id < asked)) {
    const policy = request.policies.find(({ cluster }) => cluster === plan.cluster);
    const comments = await plan.thread.comments();
    const stage = notesOf(comments, 'run').findLast(({ id }) => id === plan.id)?.stage;
    if (!policy || plan.barred || stage === 'done') continue;
    // A run outlives its plan's expiry, and a successor that came too late to stop it from starting.
    const over =
      stage === 'unsettled'
        ? notesOf(comments, 'withdrawal').some(({ id }) => id === plan.id)
        : (expiry(plan, policy) ?? (await withdrawal(plan)));
    if (!over) open.push(plan.id);
  }
  const [only, another] = open;
  if (!only)
    throw usage(
      t`No plan in this thread is running or waiting for approval. If its comment was edited or deleted, give its id: ${'/unstick cancel ID'}.`,
    );
  if (!another) return only;
  const commands = open.map((id) => `/unstick cancel ${id}`);
  throw usage(t`Which plan? Choose from ${list(commands, 10)}.`);
}

/**
 * Cancels a plan whose comment was edited or deleted. It may be running, or come back later, and nothing signed says
 * on which cluster. So the id is cancelled on each one that the person has a role on.
 */
async function cancelLost(request: Request, id: string, key: string, latest?: string): Promise<void> {
  const { person, thread } = request;
  const results = await Promise.all(
    request.policies.filter(({ readOnly }) => !readOnly).map((policy) => cancelOn(request, policy, id).catch(expected)),
  );
  const problems = results.filter((result) => result instanceof Problem);
  const records = results.flatMap((result) => (result instanceof Problem ? [] : [result]));
  if (!records.length)
    throw problems[0] ?? new Problem(t`No plan can run from this repository, so none needs cancelling.`);

  const outcome = records.flatMap(({ attempts }) => attempts).at(-1)?.outcome;
  if (outcome === 'done') return say(request, t`Plan ${id} is done already. Nothing is left to cancel.`);
  // The id may as well be mistyped, and then the plan that was meant still stands.
  const text = outcome
    ? t`Plan ${id} is cancelled by ${person.login}.${outcome === 'running' ? t` Its run stops, and puts back whatever it borrowed.` : []}`
    : t`This thread holds no intact plan ${id}, so check the id${latest ? t`: the latest here is ${latest}` : []}. In case its comment was edited or deleted, that id is now cancelled for good.`;
  const warnings = outcome ? [] : problems.map((problem) => t`Not on every cluster: ${problem.text}`);
  const note = { kind: 'withdrawal' as const, key, id, by: person.login };
  await thread.post(markdown([...paragraph(text), ...alert('warning', warnings)]), note);
}

async function cancelOn(request: Request, policy: ClusterPolicy, id: string): Promise<RunRecord> {
  const { repository, thread, person } = request;
  await requireRole(request, policy, 'requesters', 'approvers');
  return withCluster(request, policy, async ({ cluster }) => {
    const record = await readRecord(cluster, id);
    if (record && !record.source.startsWith(`${repository.url}/`)) {
      throw new Problem(t`Plan ${id} is not from this repository. Cancel it where it was asked for.`);
    }
    const ticket = { id, clusterUid: cluster.uid, targets: [], steps: [] };
    return cancelPlan(cluster, { ticket, source: thread.url, requestedBy: [] }, person.login);
  });
}
