import { hash } from 'node:crypto';
import { stringifyExact } from './exact-json.ts';

/** 96 bits that stand for the values: short enough that 10,000 fit in a few comments. */
export const digest = (...values: unknown[]): string =>
  hash('sha256', stringifyExact(values), 'base64url').slice(0, 16);
