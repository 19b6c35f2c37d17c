import { createAppAuth } from '@octokit/auth-app';
import { uniqueBy } from '../collections.ts';
import type { AppCredentials } from '../config/app.ts';
import type { OperatorConfig } from '../config/operator.ts';
import type { Environment } from '../environment.ts';
import { type Text, t } from '../text/text.ts';
import type { GitHub } from './client.ts';
import { terminalClient } from './client.ts';

/** A client for the App itself or, given an `installationId`, for one of its installations. */
export const appClient = (
  { baseUrl, ...auth }: AppCredentials,
  env: Environment,
  installation?: { installationId: number },
): GitHub => terminalClient(env, { authStrategy: createAppAuth, auth: { ...auth, ...installation }, baseUrl });

/** The repositories that the App has to be installed on, each once. */
export function configuredRepositories({ clusters }: OperatorConfig): string[] {
  const listed = Object.values(clusters).flatMap(({ repositories }) => repositories);
  return uniqueBy(listed, (name) => name.toLowerCase());
}

export const notInstalled = (fullName: string): Text =>
  t`The App is not installed on ${fullName}. Install it from the App's settings page.`;
