import type { Environment } from '../config/environment.ts';
import type { OperatorConfig } from '../config/operator.ts';
import type { TerminalCommand } from '../model/command.ts';
import type { Text } from '../model/text.ts';

type Command<Kind> = Extract<TerminalCommand, { kind: Kind }>;

/** `history --repo` and `scan --open-issues`. The caller prints `json` under `-o json`, and otherwise `document`. */
export async function repositoryCommand(
  _command: Command<'history' | 'scan'>,
  _env: Environment,
): Promise<{ document: never; json: unknown }> {
  throw new Error('Not implemented yet');
}

/** For `doctor`: the App's key, permissions and events, and its installation on each configured repository. */
export async function checkApp(
  _app: { appId: string | number; privateKey: string; baseUrl?: string },
  _config: OperatorConfig,
): Promise<{ ok: boolean; text: Text }[]> {
  throw new Error('Not implemented yet');
}
