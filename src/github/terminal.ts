import { pino } from 'pino';
import type { TerminalCommand } from '../commands/terminal.ts';
import { githubApiUrl, signingKey } from '../config/app.ts';
import { type Environment, required } from '../config/environment.ts';
import { loadOperatorConfig } from '../config/operator.ts';
import { bullets, type Document, paragraph, section } from '../render/document.ts';
import { scanView } from '../render/scan.ts';
import { Problem } from '../text/problem.ts';
import type { Text } from '../text/text.ts';
import { count, t } from '../text/text.ts';
import { withCluster } from './cluster.ts';
import { gitHubProblem } from './failure.ts';
import { openForFindings, scanAndResolve } from './incident/from-scan.ts';
import { incidentHistory, incidentTable } from './incident/history.ts';
import { incidentList } from './incident/views.ts';
import { ownerAndRepo } from './names.ts';
import { chooseCluster, loadPolicies } from './policy.ts';
import type { PreviewCluster } from './previews/clean-up.ts';
import { cleanUpMissed } from './previews/missed.ts';
import { type Repository, repositoryOf } from './repository.ts';
import type { Settings } from './request.ts';
import { terminalClient, unlessMissing } from './retry.ts';
import { finishRoutine } from './unattended/routine.ts';

type Command = Extract<TerminalCommand, { kind: 'history' | 'scan' }>;
type Result = { document: Document; json: unknown };

/** For all that one scan runs unattended. The example workflow's job has 30 minutes. */
const UNATTENDED_LIMIT = 15 * 60_000;

/** `history --repo` and `scan --open-issues`. The caller prints `json` under `-o json`, and otherwise `document`. */
export async function repositoryCommand(command: Command, env: Environment): Promise<Result> {
  try {
    const repository = await openRepository(command.repo ?? '', env);
    if (command.kind === 'scan') return await scanToIssues(repository, command.cluster, env);
    const incidents = await incidentHistory(repository, command);
    return { document: incidentTable(incidents), json: incidents };
  } catch (error) {
    throw gitHubProblem(error) ?? error;
  }
}

async function openRepository(fullName: string, env: Environment): Promise<Repository> {
  const auth = required(env, 'GITHUB_TOKEN', 'a token for the repository, such as the output of: gh auth token');
  const github = terminalClient({ auth, baseUrl: githubApiUrl(env) });
  const found = await github.rest.repos.get(ownerAndRepo(fullName)).catch(unlessMissing);
  if (!found) throw new Problem(t`There is no repository ${fullName}, or ${'GITHUB_TOKEN'} may not see it.`);
  return repositoryOf(github, found.data);
}

async function scanToIssues(repository: Repository, name: string | undefined, env: Environment): Promise<Result> {
  const config = await loadOperatorConfig(env);
  const policies = await loadPolicies(repository, config);
  const policy = chooseCluster(policies, name);
  const endsAt = Date.now() + UNATTENDED_LIMIT;
  const deadline = () => endsAt;
  return withCluster({ repository, settings: { config, env } }, policy, async (open) => {
    const previews = await missedPreviews({ ...open, policies }, { config, env, deadline });
    const { found, resolved } = await scanAndResolve(open);
    const { opened, known, deferred } = await openForFindings(open, found);
    const finished = await finishRoutine(open, found, deadline);
    return {
      json: { ...found, incidents: { opened, known, resolved, deferred }, previews, finished },
      document: [
        ...scanView(found),
        ...incidentList('Opened', opened),
        ...incidentList('Open already', known),
        ...incidentList('Resolved, since the target has gone', resolved),
        ...paragraph(deferred ? t`The next scan opens ${count(deferred, 'more incident')}.` : []),
        ...section('Previews', bullets(previews)),
        ...section('Approved automatically', bullets(finished)),
      ],
    };
  });
}

/** Previews are answered with signed comments, which count only when a bot wrote them. */
async function missedPreviews(
  opened: Omit<PreviewCluster, 'settings' | 'log'>,
  given: Pick<Settings, 'config' | 'env' | 'deadline'>,
): Promise<Text[]> {
  const { env } = given;
  if (!opened.policy.previews.length) return [];
  if (!env.UNSTICK_SIGNING_KEY || /^\s*(gh[pou]|github_pat)_/.test(env.GITHUB_TOKEN ?? '')) {
    return [t`Not looked at: that needs ${'UNSTICK_SIGNING_KEY'}, and a workflow's or an App's ${'GITHUB_TOKEN'}.`];
  }
  const settings: Settings = { ...given, signingKey: signingKey(env), host: 'action' };
  return cleanUpMissed({ ...opened, settings, log: pino({ level: 'warn' }, process.stderr) });
}
