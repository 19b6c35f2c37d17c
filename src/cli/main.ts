import type { Cluster } from '../cluster/cluster.ts';
import type { TerminalCommand } from '../commands/terminal.ts';
import type { Environment } from '../config/environment.ts';
import { backupYaml } from '../workflow/backup.ts';
import { printBackupFile } from './backup-file.ts';
import { connect } from './connect.ts';
import { leftovers } from './leftovers.ts';
import { exitCode, report } from './output.ts';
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
    cluster = await connect(command, env);
    if (command.kind === 'leftovers') return await leftovers(cluster, command);
    process.stdout.write(await backupYaml(cluster, command.id));
    return exitCode.ok;
  } catch (error) {
    return report(error, suggestions(command));
  } finally {
    await cluster?.close();
  }
}
