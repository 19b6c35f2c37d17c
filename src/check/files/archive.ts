import { hash } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { Parser, type ReadEntry } from 'tar';
import { LARGEST_FILE } from '../../environment.ts';
import { byteSize, Problem, t } from '../../text/text.ts';
import { fileOf, leadsOut, MOST_FILES, pathOf, type Tree, unusable } from './tree.ts';

/** Lambda has 512 MB of disk, and the sides of a change share most of their files. */
const MOST_BYTES = 256 * 2 ** 20;
const DEEPEST = 50;

/**
 * Reads a `.tar.gz` that holds one directory, as GitHub's and Helm's do. Each content is kept in `directory` under its hash,
 * so no name or link from the archive reaches the disk.
 */
export async function readArchive(chunks: AsyncIterable<Uint8Array>, directory: string): Promise<Tree> {
  const tree: Tree = new Map();
  const store = join(directory, 'content');
  mkdirSync(store, { recursive: true });
  const stop = new AbortController();
  const tooLarge = new Problem(t`the archive holds more than ${byteSize(MOST_BYTES)} or ${MOST_FILES} files`);
  let [bytes, entries] = [0, 0];

  function keep(path: string, content: Buffer): void {
    const id = hash('sha256', content);
    if (content.length > LARGEST_FILE) {
      tree.set(path, unusable(id, t`${path} has more than ${byteSize(LARGEST_FILE)}`));
    } else {
      writeFileSync(join(store, id), content);
      tree.set(path, { id, read: () => readFileSync(join(store, id)) });
    }
  }
  const reading: Promise<void>[] = [];
  function onReadEntry(entry: ReadEntry): void {
    const names = entry.path.split('/').slice(1);
    const path = pathOf(...names);
    bytes += entry.size;
    if (bytes > MOST_BYTES || ++entries > MOST_FILES) stop.abort(tooLarge);
    const isWanted = !stop.signal.aborted && path !== '.' && !leadsOut(path) && names.length <= DEEPEST;
    if (isWanted && entry.type === 'SymbolicLink') tree.set(path, { ...fileOf(entry.linkpath ?? ''), isLink: true });
    if (!isWanted || entry.type !== 'File') return void entry.resume();
    const kept = entry.concat().then((content) => keep(path, content));
    reading.push(kept.catch((error: unknown) => stop.abort(error)));
  }
  const parser = new Parser({ strict: true, onReadEntry });
  try {
    // The parser is not quite a stream. Piped from anything but a Readable, it is never seen to finish.
    await pipeline(Readable.from(chunks), parser as unknown as NodeJS.WritableStream, { signal: stop.signal });
    await Promise.all(reading);
    stop.signal.throwIfAborted();
  } catch {
    throw stop.signal.reason === tooLarge ? tooLarge : new Problem(t`the archive could not be read to its end`);
  }
  return tree;
}
