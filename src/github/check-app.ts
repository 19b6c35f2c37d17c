import type { AppCredentials } from '../config/app.ts';
import type { OperatorConfig } from '../config/operator.ts';
import type { Environment } from '../environment.ts';
import type { Check } from '../scan/types.ts';
import { list, t } from '../text/text.ts';
import { unlessMissing } from './client.ts';
import { gitHubProblem } from './failure.ts';
import { appClient, configuredRepositories, notInstalled } from './installation.ts';
import { ownerAndRepo } from './repository.ts';

/** What app.yml asks for. It works without the rest, which is for team rules, checks and previews. */
export const NEEDED = {
  events: ['issue_comment', 'issues'],
  permissions: { metadata: 'read', issues: 'write', pull_requests: 'write', contents: 'read' },
};

/** For `doctor`: the App's key, and its permissions and events on each configured repository. */
export async function checkApp(app: AppCredentials, config: OperatorConfig, env: Environment): Promise<Check[]> {
  const { apps } = appClient(app, env).rest;
  async function check(fullName: string): Promise<Check> {
    const installation = await apps.getRepoInstallation(ownerAndRepo(fullName)).catch(unlessMissing);
    if (installation) return judge(fullName, installation.data);
    return { ok: false, text: notInstalled(fullName) };
  }
  try {
    await apps.getAuthenticated();
    const findings = await Promise.all(configuredRepositories(config).map(check));
    return [{ ok: true, text: t`GitHub accepts the App's ID and private key.` }, ...findings];
  } catch (error) {
    const problem = gitHubProblem(error);
    if (!problem) throw error;
    return [{ ok: false, text: problem.text }];
  }
}

function judge(fullName: string, installation: { permissions: Record<string, string | undefined>; events: string[] }) {
  const { permissions, events } = installation;
  const lacking = [
    ...Object.entries(NEEDED.permissions)
      .filter(([name, level]) => permissions[name] !== level && permissions[name] !== 'write')
      .map(([name, level]) => t`the permission ${`${name}: ${level}`}`),
    ...NEEDED.events.filter((event) => !events.includes(event)).map((event) => t`the event ${event}`),
  ];
  const remedy = t`under Permissions and events in its settings, then accept the change on the installation.`;
  if (lacking.length)
    return { ok: false, text: t`On ${fullName} the App lacks ${list(lacking, 6)}. Add that ${remedy}` };
  if (permissions.contents === 'write') {
    const risk = t`On ${fullName} the App can push code, which in a GitOps repository is a second way into the cluster.`;
    return { ok: false, text: t`${risk} Lower ${'contents'} to read ${remedy}` };
  }
  const optional = [
    ...(permissions.checks === 'write' ? [] : [t`the permission ${'checks: write'}`]),
    ...(events.includes('pull_request') ? [] : [t`the event ${'pull_request'}`]),
  ];
  const onPulls = optional.length
    ? t` To act on pull requests unasked, with a check or by cleaning up a preview, it lacks ${list(optional)}. Add that ${remedy}`
    : [];
  const teams = permissions.members ? [] : t` Team rules would also need ${'members: read'}.`;
  return { ok: true, text: t`The App is installed on ${fullName} with the permissions it needs.${teams}${onPulls}` };
}
