import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import type { EtcdAccess } from '../../config/rules.ts';

/** The largest sample that any of these gauges has in a page of Prometheus metrics. */
export function gauge(page: string, ...names: string[]): number | undefined {
  const samples = page.matchAll(new RegExp(`^(?:${names.join('|')})(?:\\{[^}\\n]*\\})? (\\S+)`, 'gm'));
  const largest = [...samples].reduce((most, [, value]) => Math.max(most, Number(value) || 0), 0);
  return largest > 0 ? largest : undefined;
}

/** A member's size and quota in bytes. Before 3.6, etcd tells its quota only on the metrics page of its client port. */
export async function memberUsage(endpoint: string, { ca, cert, key }: EtcdAccess) {
  const url = new URL('/metrics', endpoint);
  // Not undici, whose parser takes tens of megabytes to compile at the moment that a large backup is in memory.
  const { get } = url.protocol === 'https:' ? https : http;
  const options = { ca, cert, key, agent: false, signal: AbortSignal.timeout(3000) };
  const page = await text(
    await new Promise<IncomingMessage>((resolve, reject) => get(url, options, resolve).on('error', reject)),
  );
  const size = gauge(page, 'etcd_mvcc_db_total_size_in_bytes');
  const quota = gauge(page, 'etcd_server_quota_backend_bytes');
  return size && quota ? [{ size, quota }] : [];
}
