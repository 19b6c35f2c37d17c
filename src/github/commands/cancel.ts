import { Problem } from '../../model/problem.ts';
import { list, type Text, t } from '../../model/text.ts';
import { alert, paragraph } from '../../render/document.ts';
import { markdown } from '../../render/markdown.ts';
import { cancellation } from '../../render/run.ts';
import { requireSameCluster, withCluster } from '../cluster.ts';
import { noteCancellation } from '../incident/events.ts';
import { amendIncident } from '../incident/store.ts';
import { requirePart } from '../people.ts';
import { findPlan, plansInReach } from '../plans/find.ts';
import { expiry, termsOf, withdrawal } from '../plans/standing.ts';
import type { PostedPlan } from '../plans/store.ts';
import { recordWithdrawal } from '../plans/withdraw.ts';
import { type Command, type Request, reply } from '../request.ts';
import { notesOf } from '../thread.ts';

export async function cancel(request: Request, command: Command<'cancel'>): Promise<void> {
  const { person, thread } = request;
  // A second delivery of a bare cancel must not reach a plan that was posted since.
  const key = `withdrawal:${request.key}`;
  if ((await thread.find(key)) || (await thread.find(`reply:${request.key}:0`))) return;
  const plan = command.id ? await findPlan(request, command.id) : await onlyOpenPlan(request);
  const terms = termsOf(request.terms, plan);
  await requirePart(request, terms, 'requesters', 'approvers');
  if (plan.barred) return reply(request, paragraph(t`Plan ${plan.id} cannot be approved, so it needs no cancelling.`));

  const record = await withCluster(request.settings, terms, (cluster) => {
    requireSameCluster(cluster, plan);
    return recordWithdrawal(cluster, plan, person.login);
  }).catch((error: unknown) => {
    if (!(error instanceof Problem)) throw error;
    return error;
  });

  const warnings: Text[] = [];
  let text = t`Plan ${plan.id} is cancelled by ${person.login}.`;
  if (record instanceof Problem) {
    warnings.push(
      t`Only this comment says so, and a run in progress goes on. The cluster did not take it: ${record.text}`,
    );
  } else {
    const outcome = record.attempts.at(-1)?.outcome;
    if (outcome === 'done')
      return reply(request, paragraph(t`Plan ${plan.id} is done already. Nothing is left to cancel.`));
    if (record.cancelled?.supersededBy) return reply(request, paragraph(cancellation(record)));
    if (outcome === 'running') text = t`${text} Its run stops, and puts back whatever it borrowed.`;
  }
  const body = markdown([...paragraph(text), ...alert('warning', warnings)]);
  for (const each of new Set([plan.thread, thread])) {
    await each.post(body, { kind: 'withdrawal', key, id: plan.id, by: person.login });
  }
  if (plan.incident)
    await amendIncident(request.repository, plan.incident, noteCancellation(plan.id, person.login), {});
}

async function onlyOpenPlan(request: Request): Promise<PostedPlan> {
  const open: PostedPlan[] = [];
  for (const plan of await plansInReach(request)) {
    const terms = request.terms.find(({ cluster }) => cluster === plan.cluster);
    const stage = notesOf(await plan.thread.comments(), 'run').findLast(({ id }) => id === plan.id)?.stage;
    if (!terms || plan.barred || stage === 'done' || (await withdrawal(plan))) continue;
    if (stage === 'unsettled' || !expiry(plan, terms)) open.push(plan);
  }
  const [only, another] = open;
  if (!only) throw new Problem(t`No plan in this thread is running or waiting for approval.`, 'usage');
  if (!another) return only;
  throw new Problem(
    t`Which plan? Choose from ${list(
      open.map(({ id }) => `/unstick cancel ${id}`),
      10,
    )}.`,
    'usage',
  );
}
