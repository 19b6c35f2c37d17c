import type { TerminalCommand } from '../commands/terminal.ts';
import { githubApiUrl } from '../config/app.ts';
import { type Environment, required } from '../config/environment.ts';
import { loadOperatorConfig } from '../config/operator.ts';
import { type Document, paragraph } from '../render/document.ts';
import { scanView } from '../render/scan.ts';
import { Problem } from '../text/problem.ts';
import { count, t } from '../text/text.ts';
import { withCluster } from './cluster.ts';
import { gitHubProblem } from './failure.ts';
import { openForFindings, scanAndResolve } from './incident/from-scan.ts';
import { incidentHistory, incidentTable } from './incident/history.ts';
import { incidentList } from './incident/views.ts';
import { ownerAndRepo } from './names.ts';
import { chooseCluster, loadPolicies } from './policy.ts';
import { type Repository, repositoryOf } from './repository.ts';
import { terminalClient, unlessMissing } from './retry.ts';

type Command = Extract<TerminalCommand, { kind: 'history' | 'scan' }>;
type Result = { document: Document; json: unknown };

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
  const policy = chooseCluster(await loadPolicies(repository, config), name);
  return withCluster({ repository, settings: { config, env } }, policy, async (open) => {
    const { found, resolved } = await scanAndResolve(open);
    const { opened, known, deferred } = await openForFindings(open, found);
    return {
      json: { ...found, incidents: { opened, known, resolved, deferred } },
      document: [
        ...scanView(found),
        ...incidentList('Opened', opened),
        ...incidentList('Open already', known),
        ...incidentList('Resolved, since the target has gone', resolved),
        ...paragraph(deferred ? t`The next scan opens ${count(deferred, 'more incident')}.` : []),
      ],
    };
  });
}
