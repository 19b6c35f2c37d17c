import { randomUUID } from 'node:crypto';
import { scanExit } from '../cli/fleet-exit.ts';
import { exitCode, print, report } from '../cli/output.ts';
import { githubApiUrl, signingKey } from '../config/app.ts';
import { loadOperatorConfig } from '../config/operator.ts';
import { type Environment, readNamedFile, required } from '../environment.ts';
import { isRelevant } from '../github/relevant.ts';
import { repositoryCommand } from '../github/terminal.ts';
import { Problem, t } from '../text/text.ts';
import { createBot, stopRequested } from './bot.ts';
import { createLog } from './log.ts';

const fromRunner = (env: Environment, name: string) => required(env, name, 'what a GitHub Actions runner provides');

/** The triggers that run the default branch's workflow, each with the name of its webhook. */
const webhookNames = new Map([
  ['issue_comment', 'issue_comment'],
  ['issues', 'issues'],
  ['pull_request_target', 'pull_request'],
]);

/** The GitHub Action's entry point. False fails the job. */
async function action(env: Environment): Promise<boolean> {
  const trigger = fromRunner(env, 'GITHUB_EVENT_NAME');
  if (trigger === 'schedule' || trigger === 'workflow_dispatch') return scanAll(env);
  const config = await loadOperatorConfig(env);
  const name = webhookNames.get(trigger);
  if (!name) {
    throw new Problem(
      t`unstick does not run on ${trigger}. Use ${'issue_comment'}, ${'issues'}, ${'pull_request_target'}, ${'schedule'} or ${'workflow_dispatch'}.`,
    );
  }
  const log = createLog(env);
  const payload = JSON.parse(await readNamedFile(fromRunner(env, 'GITHUB_EVENT_PATH'), t`the event`));
  if (!isRelevant(name, payload)) {
    log.info({ event: name }, 'Ignored');
    return true;
  }
  const stopRuns = new AbortController();
  void stopRequested().then(() => stopRuns.abort());
  const identity = { githubToken: fromRunner(env, 'GITHUB_TOKEN'), baseUrl: githubApiUrl(env) };
  const settings = { config, env, signingKey: signingKey(env), host: 'action', signal: stopRuns.signal } as const;
  const bot = await createBot(identity, settings, log);
  return bot({ id: env.GITHUB_RUN_ID ?? randomUUID(), name, payload });
}

/** A cluster that cannot be scanned fails the job, once the others have been. */
async function scanAll(env: Environment): Promise<boolean> {
  const command = {
    kind: 'scan',
    output: 'text',
    exitCode: false,
    repo: fromRunner(env, 'GITHUB_REPOSITORY'),
  } as const;
  const { document, printing, scanned } = await repositoryCommand(command, env);
  print(document, printing);
  return !!scanned && scanExit(scanned, command) === exitCode.ok;
}

// The runner obeys commands that it finds in a step's output, and a cluster's text is printed here.
const resume = randomUUID();
console.log(`::stop-commands::${resume}`);
process.exitCode = await action(process.env).then((ok) => (ok ? 0 : 1), report);
console.log(`::${resume}::`);
