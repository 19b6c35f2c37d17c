import type { Context, Probot } from 'probot';
import { type CommentCommand, parseComment } from '../commands/parse.ts';
import { digest } from '../data/digest.ts';
import { paragraph } from '../render/document.ts';
import { commentHelp } from '../render/help.ts';
import { markdown } from '../render/markdown.ts';
import { problemView } from '../render/problem.ts';
import { flatten, list, t } from '../text/text.ts';
import { admit, hasWriteAccess } from './admit.ts';
import { approve } from './commands/approve.ts';
import { cancel } from './commands/cancel.ts';
import { history } from './commands/history.ts';
import { planInferred, planNamed } from './commands/plan.ts';
import { scanCluster } from './commands/scan.ts';
import { status } from './commands/status.ts';
import { asProblem, logFailure } from './failure.ts';
import { closeIfTicked } from './incident/store.ts';
import { isRelevant } from './relevant.ts';
import { repositoryOf } from './repository.ts';
import { type Delivery, problemKey, type Request, reply } from './request.ts';
import type { Settings } from './settings.ts';
import { loadTerms } from './terms.ts';
import { openThread } from './thread.ts';

const events = ['issue_comment.created', 'issues.labeled', 'issues.edited'] as const;

/** The Probot app. A handler resolves when its work is done, and rejects only if it could not even say what failed. */
export const unstickApp =
  (settings: Settings) =>
  (probot: Probot): void =>
    probot.on([...events], async (context) => {
      if (!isRelevant(context.name, context.payload)) return;
      try {
        await receive(settings, context);
      } catch (error) {
        // Probot would log every field of the error, and send its message to whoever made the delivery.
        logFailure(context.log, 'Could not answer on GitHub', error);
        throw new Error('unstick could not answer on GitHub');
      }
    });

async function receive(settings: Settings, { payload, octokit, log }: Context<(typeof events)[number]>) {
  const { issue, sender } = payload;
  const repository = repositoryOf(octokit, payload.repository);
  if (payload.action === 'edited') return closeIfTicked(repository, issue, payload.changes.body?.from ?? '');
  const comment = payload.action === 'created' ? payload.comment : undefined;
  if (comment && comment.user?.id !== sender.id) return;
  await answer({
    settings,
    log: log.child({ repository: repository.fullName, thread: issue.number, person: sender.login }),
    repository,
    issue,
    thread: openThread(repository, issue.number, settings.signingKey),
    person: { id: sender.id, login: sender.login },
    // Putting on a label has no id of its own.
    key: comment ? `comment-${comment.id}` : `label-${digest(sender.id, issue.updated_at, issue.body)}`,
    at: comment?.created_at ?? issue.updated_at,
    comment,
  });
}

async function answer(delivery: Delivery): Promise<void> {
  const { repository, settings, comment, thread, log } = delivery;
  const [allowed, terms] = await Promise.all([
    hasWriteAccess(delivery),
    loadTerms(repository, settings.config).catch((error: unknown) => ({ error })),
  ]);
  if (!allowed) return log.info('Ignored someone without write access');
  let request: Request | undefined;
  try {
    if ('error' in terms) throw terms.error;
    request = admit(delivery, terms);
    const command = (comment && parseComment(comment.body)) ?? { kind: 'infer' };
    await carryOut(request, command);
    log.info({ command: command.kind }, 'Answered');
  } catch (error) {
    const problem = asProblem(error, log);
    log.info({ reason: flatten(problem.text) }, 'Refused');
    await thread.post(markdown(problemView(problem)), { kind: 'reply', key: problemKey(delivery) });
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
    case 'cancel':
      return cancel(request, command);
    case 'status':
      return status(request);
    case 'scan':
      return scanCluster(request, command);
    case 'history':
      return history(request, command);
    case 'help': {
      const clusters = request.terms.map(({ cluster }) => cluster);
      return reply(request, [...commentHelp(), ...paragraph(t`This repository can use ${list(clusters, 20)}.`)]);
    }
  }
}
