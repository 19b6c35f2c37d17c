import { deflateRawSync, inflateRawSync } from 'node:zlib';
import type { z } from 'zod';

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
