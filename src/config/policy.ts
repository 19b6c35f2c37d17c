import { z } from 'zod';
import { Duration, NamespacePattern } from './values.ts';

const withoutAt = (name: string) => name.replace(/^@/, '');

const User = z
  .string()
  .trim()
  .regex(/^@?\w[\w-]*$/, 'expected one GitHub login; a team goes under teams')
  .transform(withoutAt);

const Team = z
  .string()
  .trim()
  .regex(/^@?([\w-]+\/)?\w[\w.-]*$/, "expected a team's slug, as in its URL, such as sre or acme/sre")
  .transform(withoutAt);

const People = z
  .strictObject({
    users: z.array(User).default([]).describe('GitHub logins.'),
    teams: z.array(Team).default([]).describe('Team slugs. Members of child teams count, and invited people do not.'),
  })
  .refine(({ users, teams }) => users.length + teams.length > 0, 'list at least one user or team');
export type People = z.infer<typeof People>;

const Bot = z
  .string()
  .trim()
  .regex(/^@?\w[\w-]*\[bot\]$/i, 'expected the login of a bot, such as "renovate[bot]"')
  .transform(withoutAt);

const Check = z.strictObject({
  block: z.boolean().optional().describe('The check fails, and does not just stay neutral, until /unstick accept.'),
  bots: z.array(Bot).optional().describe('Bots whose pull requests are checked. Their checks show the cluster.'),
});

const DAY = 86_400_000;

const settings = {
  requesters: People.optional().describe('Who may ask for a plan or a scan. They need write access too.'),
  approvers: People.optional().describe('Who may approve a plan. They need write access too.'),
  approvals: z
    .int()
    .min(0, 'expected 0 or more')
    .optional()
    .describe("People besides the requester who must approve. The configuration's number holds if it is higher."),
  protected: z.array(NamespacePattern).default([]).describe('Namespaces that no step may touch. * is a wildcard.'),
  autoApprove: z
    .literal(false, "expected false, since only unstick's own configuration can switch it on")
    .optional()
    .describe('false makes every plan wait for a person, whatever the configuration says.'),
  check: Check.optional().describe('The check on pull requests.'),
  dashboard: z
    .boolean()
    .optional()
    .describe(
      'Whether the dashboard issue shows a cluster. The default is true in a private repository without requesters.',
    ),
  planLifetime: Duration.refine((ms) => ms > 0 && ms <= DAY, 'expected more than 0 and at most 24h')
    .optional()
    .describe('How long a plan can be approved, up to 24h. The default is 1h.'),
};

const PathPattern = z
  .string()
  .trim()
  .min(1, 'expected a path, such as clusters/production')
  .max(300)
  .regex(/^[^!?[\]{}\\]*$/, 'expected a path with / between its names, in which only * and ** are wildcards');

const paths = z
  .array(PathPattern)
  .min(1, 'list at least one path')
  .max(100)
  .optional()
  .describe("The cluster's files and directories. With these, every pull request gets a check.");

/** A repository's `.github/unstick.yml`. It can only tighten the operator's configuration. */
export const Policy = z.strictObject({
  ...settings,
  clusters: z
    .record(z.string(), z.strictObject({ ...settings, paths }))
    .default({})
    .describe('Settings for one cluster. They replace those above, except that protected names add up.'),
});
export type Policy = z.infer<typeof Policy>;

export const POLICY_FILE = '.github/unstick.yml';
