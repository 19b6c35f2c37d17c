import { createHmac, timingSafeEqual } from 'node:crypto';
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { z } from 'zod';
import { Vote } from '../engine/approval/types.ts';

/** A thread gets one comment for each key, however often a delivery is repeated. */
const keyed = z.object({ key: z.string() });
const aboutPlan = keyed.extend({ id: z.string() });

/** The machine state in one of unstick's comments. */
export const Note = z.discriminatedUnion('kind', [
  keyed.extend({ kind: z.literal('reply') }),
  /** A reply to someone without write access. */
  keyed.extend({ kind: z.literal('denial') }),
  /** One part of a plan. `posting` ties together the parts that were written together. */
  aboutPlan.extend({ kind: z.literal('plan'), posting: z.string(), part: z.number(), parts: z.number() }),
  /** A receipt, because anyone with write access can edit the approver's own comment. */
  keyed.extend({ kind: z.literal('approval'), ...Vote.shape }),
  /** A run's progress, and then its report. It is `unsettled` until the incident and any follow-up plan are written. */
  aboutPlan.extend({
    kind: z.literal('run'),
    stage: z.enum(['unsettled', 'done', 'not-done']),
    /** When unstick wrote this version, which tells its own edits from other people's. */
    at: z.string().optional(),
  }),
  aboutPlan.extend({ kind: z.literal('withdrawal'), by: z.string(), supersededBy: z.string().optional() }),
]);
export type Note = z.infer<typeof Note>;
export type RunNote = Extract<Note, { kind: 'run' }>;

/** The longest body that unstick writes. GitHub's limit is 65,536 characters. */
export const BODY_LIMIT = 60_000;

/** Leaves room in a comment for a part's heading and the signed note. */
export const TEXT_LIMIT = BODY_LIMIT - 1000;

/** A value as text that cannot end the HTML comment around it. */
export const pack = (value: unknown): string => deflateRawSync(JSON.stringify(value)).toString('base64url');

/** Undefined when the text is damaged or holds something else. */
export function unpack<T>(text: string, schema: z.ZodType<T>, maxOutputLength = 2 ** 20): T | undefined {
  try {
    return schema.parse(JSON.parse(inflateRawSync(Buffer.from(text, 'base64url'), { maxOutputLength }).toString()));
  } catch {
    return undefined;
  }
}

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
