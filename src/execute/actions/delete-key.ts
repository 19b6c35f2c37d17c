import { asApiError } from '../../kube/errors.ts';
import { getObject, METADATA } from '../../kube/objects.ts';
import type { ActionOf } from '../../model/action.ts';
import { parseKey } from '../../model/etcd-keys.ts';
import { Problem } from '../../model/problem.ts';
import { list, t } from '../../model/text.ts';
import { poll } from '../poll.ts';
import type { Effect, Session } from '../session.ts';

export async function deleteKey(
  { cluster, kube, signal }: Session,
  { ref, key, revision, contains }: ActionOf<'delete-key'>,
): Promise<Effect> {
  const etcd = await cluster.etcd();
  if (!etcd || etcd instanceof Problem) throw etcd ?? new Problem(t`No access to etcd is configured.`);
  if (contains) {
    const under = (await etcd.keys(`${cluster.etcdPrefix}/`)).filter((other) => {
      const { namespace, custom } = parseKey(cluster.etcdPrefix, other);
      return (contains === 'namespace' ? namespace : custom) === ref.name;
    });
    if (under.length) throw new Problem(t`Deleting ${key} would strand ${list(under)}, so it stays.`);
  }
  const deleted = await etcd.deleteKey(key, revision);
  if (await etcd.get(key)) throw new Problem(t`${key} has changed since it was approved, so it stays.`);
  const seenGone = async () => (await getObject(kube, ref, METADATA).catch(asApiError)) === undefined;
  if (!(await poll(10_000, signal, seenGone)))
    throw new Problem(t`${key} is deleted, but the API server does not confirm it.`);
  return deleted ? 'changed' : 'unneeded';
}
