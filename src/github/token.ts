import type { Environment } from '../environment.ts';
import { Problem, t } from '../text/text.ts';
import type { Settings } from './settings.ts';

export const isPersonalToken = ({ GITHUB_TOKEN = '' }: Environment): boolean =>
  /^(gh[pou]_|github_pat_|[0-9a-f]{40}$)/.test(GITHUB_TOKEN.trim());

/** Only a bot's comments count as unstick's, so a plan that was posted as a person could never be approved. */
export function requireBotToken({ host, env }: Settings): void {
  if (host !== 'action' || !isPersonalToken(env)) return;
  throw new Problem(
    t`unstick was given a personal token, and a plan that is posted in a person's name can never be approved. Remove ${'github-token'} from the workflow to use the job's own, or set it to a GitHub App's token.`,
  );
}
