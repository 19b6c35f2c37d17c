import { Client } from 'undici';
import type { EtcdAccess } from '../../model/access.ts';
import { gauge } from '../metrics.ts';

/** A member's size and quota in bytes. Before 3.6, etcd tells its quota only on the metrics page of its client port. */
export async function memberUsage(endpoint: string, { ca, cert, key }: EtcdAccess) {
  const client = new Client(new URL(endpoint).origin, { connect: { ca, cert, key }, maxResponseSize: 2 ** 24 });
  try {
    const { body } = await client.request({ method: 'GET', path: '/metrics', signal: AbortSignal.timeout(3000) });
    const page = await body.text();
    const size = gauge(page, 'etcd_mvcc_db_total_size_in_bytes');
    const quota = gauge(page, 'etcd_server_quota_backend_bytes');
    return size && quota ? [{ size, quota }] : [];
  } finally {
    await client.destroy();
  }
}
