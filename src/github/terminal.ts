import { pino } from 'pino';
import { githubApiUrl, signingKey } from '../config/app.ts';
import { loadOperatorConfig } from '../config/operator.ts';
import { type Environment, required } from '../environment.ts';
import type { Document, Printing } from '../render/document.ts';
import type { JsonOutput } from '../render/json/common.ts';
import { inComment } from '../render/markdown.ts';
import type { Fleet } from '../scan/fleet.ts';
import type { Scan } from '../scan/types.ts';
import type { TerminalCommand } from '../syntax/terminal.ts';
import { Problem, t } from '../text/text.ts';
import { terminalClient, unlessMissing } from './client.ts';
import { updateDashboard } from './dashboard/update.ts';
import { gitHubProblem } from './failure.ts';
import { incidentHistory, incidentTable } from './incident/history.ts';
import { chooseClusters, loadPolicies } from './policy.ts';
import { ownerAndRepo, type Repository, repositoryOf } from './repository.ts';
import { SCHEDULE_LIMIT, scheduledScan } from './schedule/scan.ts';
import { scheduledJson, scheduledView } from './schedule/view.ts';
import { isPersonalToken } from './token.ts';

type Command = Extract<TerminalCommand, { kind: 'history' | 'scan' }>;
type Result = { document: Document; json: JsonOutput; printing?: Printing; scanned?: Fleet<Scan> };

/** `history --repo` and `scan --open-issues`. The caller prints `json` under `-o json`, and otherwise `document`. */
export async function repositoryCommand(command: Command, env: Environment): Promise<Result> {
  try {
    const repository = await openRepository(command.repo ?? '', env);
    if (command.kind === 'scan') return await scanToIssues(repository, command, env);
    const incidents = await incidentHistory(repository, command);
    return { document: incidentTable(incidents), json: incidents };
  } catch (error) {
    throw gitHubProblem(error) ?? error;
  }
}

async function openRepository(fullName: string, env: Environment): Promise<Repository> {
  const auth = required(env, 'GITHUB_TOKEN', 'a token for the repository, such as the output of: gh auth token');
  const github = terminalClient(env, { auth, baseUrl: githubApiUrl(env) });
  const found = await github.rest.repos.get(ownerAndRepo(fullName)).catch(unlessMissing);
  if (!found) throw new Problem(t`There is no repository ${fullName}, or ${'GITHUB_TOKEN'} may not see it.`);
  return repositoryOf(github, found.data);
}

async function scanToIssues(
  repository: Repository,
  command: Extract<Command, { kind: 'scan' }>,
  env: Environment,
): Promise<Result> {
  const endsAt = Date.now() + SCHEDULE_LIMIT;
  const config = await loadOperatorConfig(env);
  const policies = await loadPolicies(repository, config);
  const chosen = chooseClusters(policies, command.cluster);
  // Previews are answered with signed comments, which count only when a bot wrote them.
  const canSign = !!env.UNSTICK_SIGNING_KEY && !isPersonalToken(env);
  const settings = {
    config,
    env,
    host: 'action',
    deadline: () => endsAt,
    signingKey: canSign ? signingKey(env) : undefined,
  } as const;
  const log = pino({ level: 'warn' }, process.stderr);
  const schedule = { repository, policies, settings, log };
  const fleet = await scheduledScan(schedule, chosen, command.timeout);
  // The dashboard is about every cluster, and `--cluster` asks to leave the others alone.
  const dashboard =
    chosen.length === policies.length ? await updateDashboard(schedule, fleet, { limit: command.timeout }) : undefined;
  return {
    document: scheduledView(fleet, dashboard),
    json: scheduledJson(fleet),
    scanned: fleet,
    printing: { request: inComment },
  };
}
