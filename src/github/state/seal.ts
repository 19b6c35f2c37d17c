import { createHmac, timingSafeEqual } from 'node:crypto';
import { Note } from './note.ts';
import { pack, unpack } from './pack.ts';

/** Where a comment belongs. Its signature holds nowhere else. */
export interface SigningScope {
  signingKey: string;
  repository: number;
  thread: number;
}

/** The purpose and place come first as one line of JSON, so no two different inputs read the same. */
export const sign = ({ signingKey, repository, thread }: SigningScope, purpose: string, content: string): Buffer =>
  createHmac('sha256', signingKey)
    .update(`${JSON.stringify(['unstick', purpose, repository, thread])}\n${content}`)
    .digest();

const signature = (place: SigningScope, text: string, note: string, data: string) =>
  sign(place, 'comment v1', `${note}.${data}\n${text}`).toString('base64url');

/** GitHub may change line ends and trim a body. Leading spaces can turn text into code, so those count. */
const canonical = (text: string) => text.replace(/\r\n?/g, '\n').trimEnd();

/** The text, and a hidden last line with the state and a signature over both. `data` is a piece of something larger. */
export function seal(place: SigningScope, visible: string, note: Note, data = ''): string {
  const [text, packed] = [canonical(visible).trimStart(), pack(note)];
  return `${text}\n\n<!-- unstick v1 ${packed}.${data}.${signature(place, text, packed, data)} -->`;
}

/** Undefined unless the body is exactly what `seal` wrote for this place. Only the last line can hold state. */
export function unseal(place: SigningScope, body: string): { note: Note; data: string } | undefined {
  const whole = canonical(body);
  const end = whole.lastIndexOf('\n\n');
  const match = /^\n\n<!-- unstick v1 ([\w-]+)\.([\w-]*)\.([\w-]{43}) -->$/.exec(whole.slice(end));
  if (!match) return undefined;
  const [, packed = '', data = '', given = ''] = match;
  const expected = signature(place, whole.slice(0, end), packed, data);
  const note = timingSafeEqual(Buffer.from(given), Buffer.from(expected)) ? unpack(packed, Note) : undefined;
  return note && { note, data };
}
