import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import type { Environment } from '../environment.ts';
import { grantCommand } from '../syntax/rights.ts';
import { usage } from '../syntax/table.ts';
import type { TerminalCommand } from '../syntax/terminal.ts';
import { Problem, t } from '../text/text.ts';
import { groupsToName, namesGroups } from './api-groups.ts';
import { actionToUse } from './init-action.ts';
import { certainBinding, oidcSetUp } from './init-oidc.ts';
import { outputOf } from './origin.ts';
import { describeRights, rbacManifests } from './rbac.ts';

/** Each shipped file, and its place in a repository. */
const templates = {
  'workflow.yml': '.github/workflows/unstick.yml',
  'issue-form.yml': '.github/ISSUE_TEMPLATE/unstick.yml',
  'unstick.yml': '.github/unstick.yml',
};

/** The path holds for the bundle too, whose chunks are as deep as this file. */
const shipped = (name: string) => readFile(new URL(`../../deploy/${name}`, import.meta.url), 'utf8');

/** Writes a repository's files, overwriting nothing, and returns the rest of the set-up as text to print. */
export async function init(command: Extract<TerminalCommand, { kind: 'init' }>, env: Environment): Promise<string> {
  const { readOnly, rbac, githubOidc } = command;
  if (rbac) {
    const manifests = rbacManifests(command, { groups: await groupsToName(command, env) });
    return githubOidc ? `${manifests}---\n${certainBinding(command.repo)}` : manifests;
  }

  if (command.kubeconfig || command.context) {
    throw usage(t`These steps are for your current context. To choose another cluster, add ${'--rbac'}.`);
  }

  const root = outputOf('git', 'rev-parse', '--show-toplevel') || process.cwd();
  const oidc = githubOidc ? await oidcSetUp(command.repo, env) : undefined;
  const action = await actionToUse();
  const written: string[] = [];
  for (const [name, place] of Object.entries(templates)) {
    const content = (await shipped(`repository/${name}`))
      .replace('YOUR_ORG/unstick@COMMIT', action.uses)
      .replace('readOnly: false', `readOnly: ${readOnly}`);
    written.push(await writeNew(join(root, place), oidc?.edit(content) ?? content));
  }
  const manifests = namesGroups(command)
    ? "   They name the cluster's API groups, so this reads those first. Run it again when a group is added:"
    : `${rbacManifests(command)}\n   To apply them:`;
  return `${written.join('\n')}

1. Give unstick an identity in the cluster. ${describeRights(command)}.

${manifests}

${grantCommand(command)}

2. ${oidc?.step ?? `Make its kubeconfig from your current context, in a file that is named after the cluster:\n\n${await shipped('kubeconfig.sh')}`}
3. Use a private repository, since plans show what a cluster holds.
   In its settings, create the environment "unstick" and limit it to the default branch.
   Then, in the same shell:

${oidc ? '' : 'gh secret set STAGING_KUBECONFIG --env unstick < "$stored"\n'}openssl rand -hex 32 | gh secret set UNSTICK_SIGNING_KEY --env unstick
gh label create unstick

4. ${action.advice}

5. Commit the files to the default branch, and comment "/unstick scan" on any issue.

To run unstick as a GitHub App instead, delete the workflow, and in place of these steps follow
docs/install-server.md or docs/install-lambda.md.
`;
}

async function writeNew(path: string, content: string): Promise<string> {
  const shown = relative('.', path);
  try {
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, content, { flag: 'wx' });
    return `Wrote ${shown}`;
  } catch (error) {
    const { code = 'unknown error', syscall } = error as NodeJS.ErrnoException;
    if (code === 'EEXIST' && syscall === 'open') return `Kept  ${shown}, which already exists`;
    throw new Problem(t`Cannot write ${shown}: ${code}. Run ${'unstick init'} in a repository that you can write to.`);
  }
}
