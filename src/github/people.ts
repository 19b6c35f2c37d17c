import { z } from 'zod';
import type { People } from '../config/policy.ts';
import { Problem } from '../text/problem.ts';
import { list, type Text, t } from '../text/text.ts';
import { sameName } from './names.ts';
import type { IssueJson, Repository } from './repository.ts';
import { unlessMissing } from './retry.ts';
import { POLICY_FILE, type Terms } from './terms.ts';

/** People are told apart by id, since a login can be changed and then taken by someone else. */
export const Person = z.object({ id: z.number(), login: z.string() });
export type Person = z.infer<typeof Person>;

/** Undefined when a bot opened the issue. */
export const authorOf = ({ user }: IssueJson): Person | undefined =>
  user && user.type !== 'Bot' ? { id: user.id, login: user.login } : undefined;

export const logins = (people: Person[]): string[] => people.map(({ login }) => login);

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
  const states = await Promise.all(rule.teams.map((team) => membership(repository, team, person)));
  if (states.includes('active')) return undefined;
  const [invited, hidden] = ['pending', 'hidden'].map((state) => rule.teams.find((_, at) => states[at] === state));
  if (invited) return t`their invitation to the team ${invited} is still pending`;
  if (hidden) {
    throw new Problem(
      t`${POLICY_FILE} names the team ${hidden}, which unstick cannot see. Check its slug, and that the App may read the organisation's members.`,
    );
  }
  return t`${POLICY_FILE} allows only ${namesIn(rule)}`;
}

const deeds = { requesters: t`ask about`, approvers: t`approve plans for` };

/** Refuses a person who has none of the given parts on this cluster. */
export async function requirePart(
  { repository, person }: { repository: Repository; person: Person },
  terms: Terms,
  ...parts: [keyof typeof deeds, ...(keyof typeof deeds)[]]
): Promise<void> {
  let reason: Text | undefined;
  for (const part of parts.toReversed()) {
    reason = await exclusion(repository, person, terms[part]);
    if (!reason) return;
  }
  throw new Problem(t`${person.login} may not ${deeds[parts[0]]} ${terms.cluster}: ${reason ?? []}.`);
}

export const namesIn = ({ users, teams }: People): Text => list([...users, ...teams.map((team) => t`team ${team}`)], 8);

async function membership({ github, where }: Repository, name: string, person: Person) {
  const [team_slug = '', org = where.owner] = name.toLowerCase().split('/').reverse();
  const team = { org, team_slug };
  const member = await github.rest.teams
    .getMembershipForUserInOrg({ ...team, username: person.login })
    .catch(unlessMissing);
  if (member) return member.data.state;
  // A missing team and a missing permission answer 404 as well.
  return (await github.rest.teams.getByName(team).catch(unlessMissing)) ? 'outside' : 'hidden';
}
