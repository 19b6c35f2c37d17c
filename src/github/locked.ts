import { inline, issue, paragraph } from '../render/document.ts';
import { markdown } from '../render/markdown.ts';
import { Problem, t } from '../text/text.ts';
import { readIncident } from './incident/store.ts';
import type { PostedPlan } from './plans/store.ts';
import type { IssueJson } from './repository.ts';
import type { Request } from './request.ts';
import { openThread } from './thread.ts';

// Nothing may run where unstick cannot report.

/** A locked thread takes the comments of people with write access, and refuses an App's. */
export function requireUnlocked({ locked }: IssueJson): void {
  if (locked)
    throw new Problem(t`This conversation is locked, so unstick cannot report here. Unlock it, and comment again.`);
}

/** The approver cannot be answered in a locked thread, so the plan's incident gets the word. */
export async function requireUnlockedFor(request: Request, { id, incident, thread }: PostedPlan): Promise<void> {
  const { repository, settings, person, key } = request;
  const other = request.issue.locked && incident !== thread.number && (await readIncident(repository, incident));
  if (other) {
    const text = inline`Nothing was run: ${person.login} approved plan ${id} in ${issue(thread.number)}, which is locked, so unstick cannot report there. Unlock it, and approve again.`;
    const note = { kind: 'reply', key: `locked:${key}` } as const;
    await openThread(repository, other.number, settings.signingKey).post(markdown(paragraph(text)), note);
  }
  requireUnlocked(request.issue);
}
