import { setTimeout as sleep } from 'node:timers/promises';
import { Octokit } from '@octokit/rest';
import type { Environment } from '../environment.ts';
import { outboundFetch } from '../net/outbound.ts';

/** GitHub Enterprise Server refuses a version that is newer than itself. What unstick reads is the same in both. */
const apiVersion = (baseUrl: string) => (baseUrl.endsWith('/api/v3') ? '2022-11-28' : '2026-03-10');

/** The Octokit plugin of every client, so that each request names an API version, obeys the proxy and is retried. */
export function transport(env: Environment) {
  const fetch = outboundFetch(env);
  return (octokit: Pick<Octokit, 'hook'>): void => {
    retrySafely(octokit);
    octokit.hook.before('request', (options) => {
      options.headers['x-github-api-version'] = apiVersion(options.baseUrl);
      options.request = { ...options.request, fetch };
    });
  };
}

/** A client for a terminal, where Octokit's own log would print each 404 that is expected. */
export const terminalClient = (env: Environment, options: ConstructorParameters<typeof Octokit>[0]): GitHub =>
  new (Octokit.plugin(transport(env)))({ ...options, log: { debug() {}, info() {}, warn() {}, error() {} } });

/** What unstick needs of a client, whether Probot's or the terminal's. */
export type GitHub = Pick<Octokit, 'rest' | 'paginate' | 'graphql'>;

interface RequestError {
  status?: number;
  message?: string;
  response?: { headers: Record<string, string | number | undefined> };
}

const PAUSES = [250, 1000, 3000];
const LONGEST_WAIT = 60_000;
const REQUEST_TIMEOUT = 15_000;
const DOWNLOAD_TIMEOUT = 120_000;

export const statusOf = (error: unknown): number | undefined =>
  error instanceof Error && error.name === 'HttpError' ? (error as RequestError).status : undefined;

/** Octokit reports a timeout or a broken connection as a 500 too. The request may or may not have been carried out. */
const isUncertain = (error: unknown) => (statusOf(error) ?? 0) >= 500;

/** How long GitHub wants us to wait, if this is a rate limit. */
export function rateLimitWait(error: unknown): number | undefined {
  const { status, message = '', response } = error as RequestError;
  if (status !== 403 && status !== 429) return undefined;
  const { 'retry-after': after, 'x-ratelimit-remaining': left, 'x-ratelimit-reset': reset } = response?.headers ?? {};
  if (after) return Number(after) * 1000;
  if (left === '0') return Number(reset) * 1000 - Date.now();
  return status === 429 || /rate limit/i.test(message) ? LONGEST_WAIT : undefined;
}

/** A lack of permission. A rate limit has the same status. */
export const isForbidden = (error: unknown): boolean => statusOf(error) === 403 && rateLimitWait(error) === undefined;

/**
 * An Octokit plugin. The stock one sends a POST again whose reply was lost, which would post twice, so creations are
 * left to `createOnce`.
 */
function retrySafely(octokit: Pick<Octokit, 'hook'>): void {
  octokit.hook.wrap('request', async (request, options) => {
    const creates = options.method === 'POST' && /\/(issues|comments)$/.test(options.url);
    const timeout = options.url.includes('/tarball/') ? DOWNLOAD_TIMEOUT : REQUEST_TIMEOUT;
    for (let attempt = 0; ; attempt++) {
      try {
        options.request = { ...options.request, signal: AbortSignal.timeout(timeout) };
        return await request(options);
      } catch (error) {
        const wait = rateLimitWait(error) ?? (isUncertain(error) && !creates ? PAUSES[attempt] : undefined);
        if (wait === undefined || !(wait <= LONGEST_WAIT) || attempt === PAUSES.length) throw error;
        await sleep(wait);
      }
    }
  });
}

/** Creates something. When it is unknown whether that worked, looks for it before trying again. */
export async function createOnce<T>(create: () => Promise<T>, find: () => Promise<T | undefined>): Promise<T> {
  for (const pause of PAUSES) {
    try {
      return await create();
    } catch (error) {
      if (!isUncertain(error)) throw error;
    }
    await sleep(pause);
    const created = await find();
    if (created) return created;
  }
  return create();
}

/** For `catch`, on a comment that can be done without. A locked thread answers as if a permission were lacking. */
export function unlessLocked(error: unknown): undefined {
  if (!isForbidden(error)) throw error;
}

/** For `catch`: what is not found, or was deleted, becomes undefined. */
export function unlessMissing(error: unknown): undefined {
  if (statusOf(error) !== 404 && statusOf(error) !== 410) throw error;
}
