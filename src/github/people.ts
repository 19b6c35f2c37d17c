import type { People } from '../config/policy.ts';
import { type ApprovalRules, type Membership, teamExclusion } from '../engine/approval/quorum.ts';
import type { Person } from '../engine/approval/types.ts';
import { sameName } from '../syntax/names.ts';
import { Problem, type Text, t } from '../text/text.ts';
import { unlessMissing } from './client.ts';
import { editorsIn, editsOf, mayLackEdits } from './plans/tampering.ts';
import type { IssueJson, Repository } from './repository.ts';

/** Undefined when a bot opened the issue. */
export const authorOf = ({ user }: IssueJson): Person | undefined =>
  user && user.type !== 'Bot' ? { id: user.id, login: user.login } : undefined;

/** The people who wrote an issue's body: its author, and whoever has edited it. */
export async function writersOf(repository: Repository, issue: IssueJson): Promise<Person[]> {
  const [edits] = await editsOf(repository, [issue.node_id]);
  if (mayLackEdits(edits)) {
    throw new Problem(t`This issue has been edited too often to tell by whom. Name the target: ${'/unstick TARGET'}.`);
  }
  const editors = editorsIn(edits).flatMap((editor) =>
    editor?.__typename === 'User' && editor.databaseId ? [{ id: editor.databaseId, login: editor.login }] : [],
  );
  return [authorOf(issue) ?? [], editors].flat();
}

/** What GitHub says now. Nothing in a payload, such as `author_association`, is a permission. */
export async function accessOf(
  { github, where }: Repository,
  person: Person,
): Promise<{ write: boolean; role: string }> {
  const reply = await github.rest.repos
    .getCollaboratorPermissionLevel({ ...where, username: person.login })
    .catch(unlessMissing);
  if (reply?.data.user?.id !== person.id) return { write: false, role: 'none' };
  return { write: ['admin', 'write'].includes(reply.data.permission), role: reply.data.role_name };
}

/** Why a rule of the policy leaves this person out. Undefined when it does not, or there is no rule. */
export async function exclusion(repository: Repository, person: Person, rule?: People): Promise<Text | undefined> {
  if (!rule || rule.users.some((user) => sameName(user, person.login))) return undefined;
  return teamExclusion(rule, await Promise.all(rule.teams.map((team) => membership(repository, team, person))));
}

const deeds = { requesters: t`ask about`, approvers: t`approve plans for` };
type Role = keyof typeof deeds;

/** Refuses a person who has none of the given roles on this cluster. */
export async function requireRole(
  { repository, person }: { repository: Repository; person: Person },
  rules: ApprovalRules,
  ...roles: [Role, ...Role[]]
) {
  let reason: Text | undefined;
  for (const role of roles.toReversed()) {
    reason = await exclusion(repository, person, rules[role]);
    if (!reason) return;
  }
  throw new Problem(t`${person.login} may not ${deeds[roles[0]]} ${rules.cluster}: ${reason ?? []}.`);
}

async function membership({ github, where }: Repository, name: string, person: Person): Promise<Membership> {
  const [team_slug = '', org = where.owner] = name.toLowerCase().split('/').reverse();
  const team = { org, team_slug };
  const member = await github.rest.teams
    .getMembershipForUserInOrg({ ...team, username: person.login })
    .catch(unlessMissing);
  if (member) return member.data.state;
  // A missing team and a missing permission answer 404 as well.
  return (await github.rest.teams.getByName(team).catch(unlessMissing)) ? 'outside' : 'hidden';
}
