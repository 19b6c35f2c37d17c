import { createHash, type Hash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { z } from 'zod';
import { fileFailure } from '../environment.ts';
import { dig, linesOf, tryParse } from '../text/json.ts';
import { count, Problem, type Text, t } from '../text/text.ts';
import { packedEntry } from './packed.ts';
import type { Entry } from './types.ts';

// A backup file is lines of JSON, in batches that are only ever appended: a head, entries, and a seal over both.

const HEAD = '{"unstickBackup":';
const SEAL = '{"sha256":';

const Head = z.object({
  unstickBackup: z.literal(1),
  cluster: z.object({ name: z.string(), uid: z.string() }),
  plan: z.string(),
  at: z.string(),
});
export type Head = z.infer<typeof Head>;

export const sealLine = (sha256: string): string => `${JSON.stringify({ sha256 })}\n`;

/** Undefined for a line that is no whole head. */
export function readHead(line: string, path: string): Head | undefined {
  const value = line.startsWith(HEAD) ? tryParse<{ unstickBackup: unknown }>(line) : undefined;
  if (!value || value.unstickBackup === 1) return Head.safeParse(value).data;
  throw new Problem(t`${path} was written by a newer unstick. Upgrade to use it.`);
}

export interface FileBackup {
  /** Oldest first. Each has passed its checksum. */
  batches: (Head & { entries: Entry[] })[];
  /** Batches without a seal: a run died while writing one, before it changed those objects, or the file was cut short. */
  unfinished: number;
}

/** A file that begins as something else is refused without reading the rest. */
async function* chunksOf(path: string): AsyncGenerator<string> {
  let isFirst = true;
  for await (const chunk of createReadStream(path, { encoding: 'utf8', highWaterMark: 2 ** 16 })) {
    const text: string = isFirst ? chunk.replace(/^\ufeff/, '') : chunk;
    if (isFirst && !text.startsWith(HEAD)) throw notABackup(path);
    isFirst = false;
    yield text;
  }
}

const notABackup = (path: string) => new Problem(t`${path} is not a backup. Give a file that ${'--backup-to'} wrote.`);

export const readBackupFile = (path: string): Promise<FileBackup> =>
  readBatches(path).catch((error: unknown) => {
    if (!(error instanceof Error && 'syscall' in error)) throw error;
    throw new Problem(
      t`${path} is neither a plan id of eight hex digits nor a file to read: ${fileFailure(error)}.`,
      'usage',
    );
  });

/** What to say of the batches that lack a seal. */
export const unfinishedBatches = ({ unfinished }: FileBackup, path: string): Text[] =>
  unfinished
    ? [
        t`Left out: ${count(unfinished, 'unfinished batch', 'unfinished batches')}. Either a run died before it changed those objects, or ${path} was cut short.`,
      ]
    : [];

async function readBatches(path: string): Promise<FileBackup> {
  const backup: FileBackup = { batches: [], unfinished: 0 };
  let open: { head: string; hash: Hash; entries: Entry[] } | undefined;
  for await (const line of linesOf(chunksOf(path))) {
    if (!line) continue;
    const seal = line.startsWith(SEAL) ? tryParse<{ sha256: string }>(line) : undefined;
    if (seal) {
      const head = readHead(open?.head ?? '', path);
      if (!head || open?.hash.digest('hex') !== seal.sha256) {
        throw new Problem(
          t`${path} is damaged: batch ${backup.batches.length + 1} does not match its checksum. Use another copy of the file.`,
        );
      }
      backup.batches.push({ ...head, entries: open.entries });
      open = undefined;
      continue;
    }
    if (open && !line.startsWith(HEAD)) open.entries.push(...entryIn(line));
    else {
      if (open) backup.unfinished++;
      open = { head: line, hash: createHash('sha256'), entries: [] };
    }
    open.hash.update(line).update('\n');
  }
  if (open) backup.unfinished++;
  if (backup.batches.length) return backup;
  readHead(open?.head ?? '', path);
  throw backup.unfinished
    ? new Problem(
        t`${path} is damaged: it was cut short, or its run died before changing anything. Use another copy of the file.`,
      )
    : notABackup(path);
}

/** The line has not passed its checksum yet. If it is no entry, its batch will turn out damaged or unfinished. */
function entryIn(line: string): Entry[] {
  const entry = tryParse<Entry>(line, true);
  return entry && (dig(entry, 'object', 'metadata') || dig(entry, 'key')) ? [packedEntry(entry)] : [];
}
