import { readBackupFile, unfinishedBatches } from '../backup/file.ts';
import { backupYaml, fileYaml } from '../backup/print.ts';
import type { Environment } from '../environment.ts';
import type { Cluster } from '../kube/api/cluster.ts';
import type { Connection, TerminalCommand } from '../syntax/terminal.ts';
import { expected, t } from '../text/text.ts';
import { connect } from './connect.ts';
import { leftoversCommand } from './leftovers.ts';
import { exitCode, report, warn } from './output.ts';
import { historyCommand, scanCommand } from './overview.ts';
import { suggestions } from './suggestions.ts';

type ClusterCommand = Extract<TerminalCommand, { kind: 'scan' | 'history' | 'leftovers' | 'backup' | 'backup-file' }>;

/** Carries out a command on the caller's own cluster, and gives the exit code. */
export async function main(command: ClusterCommand, env: Environment): Promise<number> {
  let cluster: Cluster | undefined;
  try {
    if (command.kind === 'backup-file') {
      await printBackupFile(command.path, command, env);
      return exitCode.ok;
    }
    if (command.kind === 'scan') return await scanCommand(command, env);
    if (command.kind === 'history') return await historyCommand(command, env);
    if (command.kind === 'leftovers') return await leftoversCommand(command, env);
    cluster = await connect(command, env);
    process.stdout.write(await backupYaml(cluster, command.id));
    return exitCode.ok;
  } catch (error) {
    return report(error, suggestions(command));
  } finally {
    await cluster?.close();
  }
}

/** `unstick backup FILE`. It works without the cluster, which may be the very thing that was lost. */
async function printBackupFile(path: string, connection: Connection, env: Environment): Promise<void> {
  const file = await readBackupFile(path);
  for (const text of unfinishedBatches(file, path)) warn(text);
  const open = () =>
    connect(connection, env).catch((error: unknown) => {
      warn(
        t`References to owners are left out, since the cluster cannot tell which are alive. ${expected(error).text}`,
      );
      return undefined;
    });
  for (const piece of await fileYaml(file.batches, open)) process.stdout.write(piece);
}
