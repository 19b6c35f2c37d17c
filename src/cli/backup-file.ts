import type { Connection } from '../commands/terminal.ts';
import type { Environment } from '../config/environment.ts';
import { readBackupFile, unfinishedBatches } from '../store/backup-file.ts';
import { expected } from '../text/problem.ts';
import { t } from '../text/text.ts';
import { fileYaml } from '../workflow/backup.ts';
import { connect } from './connect.ts';
import { warn } from './output.ts';

/** `unstick backup FILE`. It works without the cluster, which may be the very thing that was lost. */
export async function printBackupFile(path: string, connection: Connection, env: Environment): Promise<void> {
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
