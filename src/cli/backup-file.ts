import type { Connection } from '../commands/terminal.ts';
import { usage } from '../commands/usage.ts';
import type { Environment } from '../config/environment.ts';
import { fileFailure } from '../config/files.ts';
import { readBackupFile } from '../store/backup-file.ts';
import { expected } from '../text/problem.ts';
import { count, t } from '../text/text.ts';
import { fileYaml } from '../workflow/backup.ts';
import { connect } from './connect.ts';
import { warn } from './output.ts';

/** `unstick backup FILE`. It works without the cluster, which may be the very thing that was lost. */
export async function printBackupFile(path: string, connection: Connection, env: Environment): Promise<void> {
  const { batches, unfinished } = await readBackupFile(path).catch((error: unknown) => {
    if (!(error instanceof Error && 'syscall' in error)) throw error;
    throw usage(t`${path} is neither a plan id of eight hex digits nor a file to read: ${fileFailure(error)}.`);
  });
  const cause = t`Either a run died before it changed those objects, or ${path} was cut short.`;
  if (unfinished) warn(t`Left out: ${count(unfinished, 'unfinished batch', 'unfinished batches')}. ${cause}`);
  const open = () =>
    connect(connection, env).catch((error: unknown) => {
      warn(
        t`References to owners are left out, since the cluster cannot tell which are alive. ${expected(error).text}`,
      );
      return undefined;
    });
  for (const piece of await fileYaml(batches, open)) process.stdout.write(piece);
}
