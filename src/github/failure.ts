import type { Logger } from 'probot';
import { alert, type Document, paragraph } from '../render/document.ts';
import { excerpt } from '../text/redact.ts';
import { Problem, type Text, t } from '../text/text.ts';
import { rateLimitWait, statusOf } from './client.ts';

/** An error's own fields can hold a request with its credentials, so only a redacted message and the frames are kept. */
export function logFailure(log: Logger, what: string, error: unknown): void {
  const { message = String(error), stack = '' } = error instanceof Error ? error : {};
  const frames = stack
    .replace(message, '')
    .match(/^ +at .*/gm)
    ?.map((frame) => frame.trim());
  log.error({ reason: excerpt(message), frames }, what);
}

/** What to tell people about an answer from GitHub. Undefined for any other error. */
export function gitHubProblem(error: unknown): Problem | undefined {
  const status = statusOf(error);
  if (status === undefined) return undefined;
  const { message, request } = error as Error & { request: { method: string; url: string } };
  const call = `${request.method} ${new URL(request.url).pathname}`;
  if (rateLimitWait(error) !== undefined) return new Problem(t`GitHub's rate limit stopped ${call}. Try again later.`);
  const remedy = remedyFor(status);
  return new Problem(t`GitHub did not carry out ${call}: ${excerpt(message.replace(/ - https:.*/, ''))}. ${remedy}`);
}

function remedyFor(status: number): Text {
  if (status >= 500) return t`Try again.`;
  if (status === 401) return t`Check the token, or the App's ID and private key.`;
  return t`Check that unstick may read contents and write issues and pull requests there.`;
}

/** A bug's message could hold anything, so it goes to the log alone. */
export function asProblem(error: unknown, log: Logger): Problem {
  if (error instanceof Problem) return error;
  logFailure(log, 'A command failed', error);
  const { text } = gitHubProblem(error) ?? { text: t`unstick met an error of its own, which is in its log.` };
  return new Problem(t`${text} ${'/unstick status'} says what has happened so far.`);
}

/** The reply to a comment that could not be carried out. */
export const problemView = ({ text, kind }: Problem): Document =>
  kind === 'usage'
    ? [...paragraph(text), ...paragraph(t`Nothing was changed. ${'/unstick help'} lists the commands.`)]
    : alert('warning', [text]);
