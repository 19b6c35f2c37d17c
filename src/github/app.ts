import type { Context, Logger, Probot } from 'probot';
import { uniqueBy } from '../collections.ts';
import { markdown } from '../render/markdown.ts';
import { parseComment } from '../syntax/comment.ts';
import type { CommentCommand } from '../syntax/comment-table.ts';
import { digest } from '../text/json.ts';
import { flatten } from '../text/text.ts';
import { admit, hasWriteAccess } from './admit.ts';
import { accept } from './checks/accept.ts';
import { checkPull } from './checks/check.ts';
import { pullOf } from './checks/runs.ts';
import { approve } from './commands/approve.ts';
import { cancel } from './commands/cancel.ts';
import { help, history, leftovers, scanClusters } from './commands/overview.ts';
import { planInferred, planNamed } from './commands/plan.ts';
import { status } from './commands/status.ts';
import { asProblem, logFailure, problemView } from './failure.ts';
import { afterEdit } from './leftovers/reconcile.ts';
import { loadPolicies } from './policy.ts';
import { cleanUpAfter } from './previews/triggers.ts';
import { isRelevant, pullActions } from './relevant.ts';
import { repositoryOf } from './repository.ts';
import type { PullEvent, Request, Trigger } from './request.ts';
import { problemKey } from './request.ts';
import type { Settings } from './settings.ts';
import { openThread } from './thread.ts';

const events = ['issue_comment.created', 'issues.labeled', 'issues.edited'] as const;
const rerunEvents = ['check_run.rerequested', 'check_suite.rerequested'] as const;
const pullEvents = pullActions.map((action) => `pull_request.${action}` as const);

/** The Probot app. A handler resolves when its work is done, and rejects only if it could not even say what failed. */
export const unstickApp =
  (settings: Settings) =>
  (probot: Probot): void => {
    probot.on([...events], (context) => handle(context, () => receive(settings, context)));
    probot.on(pullEvents, (context) => handle(context, () => receivePull(settings, context)));
    probot.on([...rerunEvents], (context) => handle(context, () => receiveRerun(settings, context)));
  };

async function handle(
  { name, payload, log }: { name: string; payload: unknown; log: Logger },
  work: () => Promise<void>,
) {
  if (!isRelevant(name, payload)) return;
  try {
    await work();
  } catch (error) {
    // Probot would log every field of the error, and send its message to whoever made the delivery.
    logFailure(log, 'Could not answer on GitHub', error);
    throw new Error('unstick could not answer on GitHub');
  }
}

type PullContext = Context<(typeof pullEvents)[number]>;
type RerunContext = Context<(typeof rerunEvents)[number]>;

function pullEvent(
  settings: Settings,
  { payload, octokit, log }: PullContext | RerunContext,
  number: number,
): PullEvent {
  const repository = repositoryOf(octokit, payload.repository);
  const { id = 0, login = '' } = payload.sender ?? {};
  const child = log.child({ repository: repository.fullName, thread: number, person: login });
  return { settings, log: child, repository, number, sender: { id, login } };
}

function receivePull(settings: Settings, context: PullContext) {
  const { action, number, pull_request } = context.payload;
  const event = pullEvent(settings, context, number);
  return action === 'closed' ? cleanUpAfter(event) : checkPull({ ...event, head: pull_request.head.sha });
}

/** GitHub lists no pull request that comes from a fork, so a check run names its own. */
async function receiveRerun(settings: Settings, context: RerunContext) {
  const { payload, octokit } = context;
  const runs: { external_id: string | null; head_sha: string }[] =
    'check_run' in payload
      ? [payload.check_run]
      : (await octokit.rest.checks.listForSuite(context.repo({ check_suite_id: payload.check_suite.id }))).data
          .check_runs;
  for (const { external_id, head_sha: head } of uniqueBy(runs, (run) => run.external_id)) {
    const number = pullOf(external_id ?? '');
    if (number) await checkPull({ ...pullEvent(settings, context, number), head, isRerun: true });
  }
}

async function receive(settings: Settings, { payload, octokit, log }: Context<(typeof events)[number]>) {
  const { issue, sender } = payload;
  const repository = repositoryOf(octokit, payload.repository);
  if (payload.action === 'edited')
    return afterEdit({ settings, log, repository, issue, sender }, payload.changes.body?.from ?? '');
  const comment = payload.action === 'created' ? payload.comment : undefined;
  if (comment && comment.user?.id !== sender.id) return;
  await answer({
    settings,
    log: log.child({ repository: repository.fullName, thread: issue.number, person: sender.login }),
    repository,
    issue,
    thread: openThread(repository, issue.number, settings.signingKey, comment?.id),
    person: { id: sender.id, login: sender.login },
    // Putting on a label has no id of its own.
    key: comment ? `comment-${comment.id}` : `label-${digest(sender.id, issue.updated_at, issue.body)}`,
    at: comment?.created_at ?? issue.updated_at,
    comment,
  });
}

async function answer(trigger: Trigger): Promise<void> {
  const { repository, settings, comment, thread, log } = trigger;
  const [allowed, policies] = await Promise.all([
    hasWriteAccess(trigger),
    loadPolicies(repository, settings.config).catch((error: unknown) => ({ error })),
  ]);
  if (!allowed) return log.info('Ignored someone without write access');
  let request: Request | undefined;
  try {
    if ('error' in policies) throw policies.error;
    request = admit(trigger, policies);
    const command = (comment && parseComment(comment.body)) ?? { kind: 'infer' };
    await carryOut(request, command);
    log.info({ command: command.kind }, 'Answered');
  } catch (error) {
    const problem = asProblem(error, log);
    log.info({ reason: flatten(problem.text) }, 'Refused');
    await thread.post(markdown(problemView(problem)), { kind: 'reply', key: problemKey(trigger) });
  } finally {
    await request?.repeated;
  }
}

function carryOut(request: Request, command: CommentCommand): Promise<void> {
  switch (command.kind) {
    case 'plan':
      return planNamed(request, command);
    case 'infer':
      return planInferred(request, command);
    case 'approve':
      return approve(request, command);
    case 'accept':
      return accept(request, command);
    case 'cancel':
      return cancel(request, command);
    case 'status':
      return status(request);
    case 'scan':
      return scanClusters(request, command);
    case 'history':
      return history(request, command);
    case 'leftovers':
      return leftovers(request, command);
    case 'help':
      return help(request);
  }
}
