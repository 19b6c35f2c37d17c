import { usage } from '../../commands/usage.ts';
import { unique } from '../../data/collections.ts';
import { alert, paragraph } from '../../render/document.ts';
import { markdown } from '../../render/markdown.ts';
import { cancellation } from '../../render/run.ts';
import { expected, Problem } from '../../text/problem.ts';
import { list, type Text, t } from '../../text/text.ts';
import { requireSameCluster, withCluster } from '../cluster.ts';
import { noteCancellation } from '../incident/events.ts';
import { amendIncident } from '../incident/store.ts';
import { requireRole } from '../people.ts';
import { plansInReach } from '../plans/find.ts';
import type { PostedPlan } from '../plans/store.ts';
import { expiry } from '../plans/view.ts';
import { recordWithdrawal, withdrawal } from '../plans/withdraw.ts';
import { policyFor } from '../policy.ts';
import { problemKey, say } from '../reply.ts';
import type { Command, Request } from '../request.ts';
import { unlessLocked } from '../retry.ts';
import { notesOf } from '../thread.ts';
import { cancelLost } from './cancel-lost.ts';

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
