import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { outboundFetch } from '../../src/net/outbound.ts';
import { environmentProxy } from '../../src/net/proxy.ts';
import { startProxy } from '../support/proxy.ts';

let server, url, proxy;
beforeAll(async () => {
  server = createServer(({ url: path, headers }, response) => {
    if (path === '/moved') response.writeHead(302, { location: url });
    response.end(headers.host);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  url = `http://127.0.0.1:${server.address().port}`;
  proxy = await startProxy({ 'api.invalid': url });
});
afterAll(() => {
  proxy.stop();
  server.close();
});

const get = async (address, env) => (await outboundFetch(env, proxy.ca)(address)).text();

test.each(['HTTPS_PROXY', 'https_proxy'])('%s carries a request', async (name) => {
  expect(await get('https://api.invalid', { [name]: ` ${proxy.env.HTTPS_PROXY}\r\n` })).toBe('api.invalid');
});

test('a redirect to a host that is reached directly leaves the proxy', async () => {
  expect(await get('https://api.invalid/moved', proxy.env)).toBe(new URL(url).host);
  expect(new Set(proxy.seen)).toEqual(new Set(['api.invalid:443']));
});

test.each(['NO_PROXY', 'no_proxy'])('a host in %s has no proxy', (name) => {
  const env = { ...proxy.env, [name]: 'api.invalid' };
  expect(environmentProxy(new URL('https://api.invalid'), env)).toBeUndefined();
  expect(environmentProxy(new URL('https://other.invalid'), env)).toBe(env.HTTPS_PROXY);
});

test('a proxy that is no URL is named, and not quoted', async () => {
  const failure = get('https://api.invalid', { HTTPS_PROXY: 'ftp://a:hunter2@127.0.0.1' });
  await expect(failure).rejects.toThrow(/^`?HTTPS_PROXY`? should be an http, https or socks5 URL.$/);
});
