import { POLICY_FILE } from '../config/policy.ts';
import { markdown } from '../render/markdown.ts';
import { Problem, t } from '../text/text.ts';
import { logFailure, problemView } from './failure.ts';
import { accessOf } from './people.ts';
import type { ClusterPolicy } from './policy.ts';
import type { Request, Trigger } from './request.ts';
import { notesOf } from './thread.ts';

const MOST_DENIALS = 5;

/** Whether the person has write access. One who has not learns only that, and cannot make unstick say it often. */
export async function hasWriteAccess({ repository, thread, person, comment }: Trigger): Promise<boolean> {
  const { write, role } = await accessOf(repository, person);
  if (write) return true;
  // Everybody can read a public repository, so there that role is a stranger's.
  if (!repository.isPrivate && /^(none|read)$/.test(role)) return false;
  if (notesOf(await thread.comments(), 'denial').length >= MOST_DENIALS) return false;
  const next = comment ? [] : t` Someone who has it can comment ${'/unstick'} here.`;
  const reason = t`unstick needs write access to this repository, and the role of ${person.login} is ${role}.${next}`;
  await thread.post(markdown(problemView(new Problem(reason))), { kind: 'denial', key: `denial:${person.id}` });
  return false;
}

export function admit(trigger: Trigger, policies: ClusterPolicy[]): Request {
  const [team] = policies.flatMap(({ requesters, approvers }) =>
    [requesters, approvers].flatMap((rule) => rule?.teams ?? []),
  );
  if (team && trigger.settings.host === 'action') {
    throw new Problem(
      t`${POLICY_FILE} names the team ${team}, and an Action's ${'GITHUB_TOKEN'} cannot read teams. List its people under ${'users'}, or run unstick as an App.`,
    );
  }
  return { ...trigger, policies, repeated: acknowledge(trigger) };
}

/** Puts the eyes on what was asked. False when they were there already, which GitHub answers with 200. */
export async function react({ repository, issue, comment }: Trigger): Promise<boolean> {
  const { reactions } = repository.github.rest;
  const reaction = { ...repository.where, content: 'eyes' as const };
  const { status } = await (comment
    ? reactions.createForIssueComment({ ...reaction, comment_id: comment.id })
    : reactions.createForIssue({ ...reaction, issue_number: issue.number }));
  return status !== 200;
}

/** Resolves to whether an earlier delivery had done so. */
async function acknowledge(trigger: Trigger): Promise<boolean> {
  try {
    return !(await react(trigger));
  } catch (error) {
    logFailure(trigger.log, 'Could not add a reaction', error);
    return false;
  }
}
