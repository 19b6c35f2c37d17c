import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { byteSize, Problem, type Text, t, words } from './text/text.ts';

export type Environment = Record<string, string | undefined>;

/** A variable that has to be set. `meaning` reads on from "Set it to". */
export function required(env: Environment, name: string, meaning: string): string {
  const value = env[name]?.trim();
  if (!value) throw new Problem(t`${name} is not set. Set it to ${words(meaning)}.`);
  return value;
}

export const httpsProxyIn = (env: Environment): string | undefined => env.HTTPS_PROXY || env.https_proxy;

/** A kubeconfig for a thousand clusters is well under this. */
export const LARGEST_FILE = 16 * 2 ** 20;

const reasons: Record<string, string> = {
  EACCES: 'this user may not use it',
  EISDIR: 'it is a directory',
  ENOENT: 'there is no such file or directory',
  ENOSPC: 'the disk is full',
  EROFS: 'the disk is read-only',
};

export function fileFailure(error: unknown): Text {
  const { code = 'unknown error' } = error as NodeJS.ErrnoException;
  return words(reasons[code] ?? code);
}

/** Reads a file that a setting names. `what` says which setting that is. */
export async function readNamedFile(path: string, what: Text): Promise<string> {
  let bytes: Buffer;
  try {
    bytes = await buffer(createReadStream(path, { end: LARGEST_FILE }));
  } catch (error) {
    // A key or a whole file pasted where its path belongs must not be echoed.
    if (/\n|-----|[\w+=]{60}/.test(path) || path.length > 250) {
      throw new Problem(t`Cannot read ${what}: it should be a path, and looks like a file's content.`);
    }
    throw new Problem(t`Cannot read ${what} at ${path}: ${fileFailure(error)}.`);
  }
  if (bytes.length <= LARGEST_FILE) return new TextDecoder().decode(bytes);
  throw new Problem(t`Cannot read ${what} at ${path}: it has more than ${byteSize(LARGEST_FILE)}. Check the path.`);
}
