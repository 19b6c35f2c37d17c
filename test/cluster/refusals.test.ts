import { expect, test } from 'vitest';
import { retryWindow } from '../../src/kube/api/client.ts';
import { ApiError, lacksPermission } from '../../src/kube/api/errors.ts';
import { flatten } from '../../src/text/text.ts';

const inARun = { isRead: true, patience: 30_000, hasAnswered: true, isStarting: false };
const throttled = new ApiError(429, { message: 'Too many requests, please try again later.' });
const cacheStarting = new ApiError(429, { message: 'storage is (re)initializing' });

test('the longest pause that priority and fairness asks for is waited out, even by a plan', () => {
  expect(retryWindow(throttled, { ...inARun, patience: 1000 })).toBeGreaterThan(32_000);
});

test.each([
  ['a cache that is starting', cacheStarting, 2500],
  ['a role that is not loaded', new ApiError(403, { message: 'User "a" cannot list resource "pods"' }), 100],
  ['an unavailable server', new ApiError(503, { message: 'the server is not ready' }), 2000],
])('%s is waited for only while the server starts', (_, error, otherwise) => {
  expect([retryWindow(error, { ...inARun, isStarting: true }), retryWindow(error, inARun)]).toEqual([
    30_000,
    otherwise,
  ]);
});

test("a provider's own authorizer is not taken for a missing permission", () => {
  const refusal = 'User "a" cannot create resource "secrets" in the namespace "kube-system"';
  const byProvider = new ApiError(403, { message: `${refusal}: GKE Warden authz [denied by a-rule]` });
  expect([new ApiError(403, { message: refusal }), byProvider].map(lacksPermission)).toEqual([true, false]);
  expect(flatten(byProvider.text)).toContain('no permission changes that');
});
