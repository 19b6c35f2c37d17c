import { groups } from '../../collections.ts';
import { HOME_NAMESPACE } from '../../config/rules.ts';
import { ConfigMaps, Crds, foreignFinalizers, Leases, Namespaces, Pods, Secrets } from '../../kube/builtins.ts';
import { type Item, is, type Ref } from '../../kube/objects.ts';
import { containerType, holdsNamespace, type Member, mustGo, type Scope, type Write } from '../scope.ts';
import type { Interceptor, Snapshot } from '../snapshot.ts';

/** Every change that the targets' deletion needs, by unstick or by a controller. */
export function neededWrites({
  scopes,
  apiServices,
  namespaces,
}: Pick<Snapshot, 'scopes' | 'apiServices' | 'namespaces'>): Write[] {
  const writes = scopes.flatMap((scope) => {
    const apis = holdsNamespace(scope) ? apiServices : [];
    return [
      ...scope.members.filter(mustGo).flatMap(memberWrites),
      ...scope.writes,
      ...otherWrites(scope),
      ...apis.map(({ item }): Write => ({ verb: 'DELETE', ref: item })),
      ...apis.filter(({ dead }) => !dead).map(({ item }): Write => ({ verb: 'CREATE', ref: bare(item) })),
    ].map((write) => ({ ...write, target: scope.index }));
  });
  if (!writes.length && scopes.every(({ corrupt }) => !corrupt.length)) return [];
  const home: Write[] = namespaces.has(HOME_NAMESPACE)
    ? []
    : [{ verb: 'CREATE', ref: { type: Namespaces, name: HOME_NAMESPACE } }];
  for (const type of [ConfigMaps, Leases, Secrets]) {
    const ref = { type, namespace: HOME_NAMESPACE, name: 'unstick-probe' };
    home.push({ verb: 'CREATE', ref }, { verb: 'UPDATE', ref });
  }
  return [...writes, ...home];
}

/** The edits of webhook configurations that let these writes through. unstick's own writes serve every target. */
export function exemptionWrites(blocked: { interceptor: Interceptor; write: Write }[], scopes: Scope[]): Write[] {
  const webhooks = blocked.filter(({ interceptor }) => interceptor.kind === 'webhook');
  return groups(webhooks, ({ interceptor }) => interceptor.item).flatMap((same) => {
    const targets = new Set(same.map(({ write }) => write.target));
    return scopes
      .filter(({ index, members }) => targets.has(index) || (targets.has(undefined) && members.length))
      .map(({ index }): Write => ({ verb: 'UPDATE', ref: same[0].interceptor.item, target: index }));
  });
}

const bare = ({ type, name, namespace }: Ref): Ref => ({ type, name, namespace });

function memberWrites(member: Member): Write[] {
  const { item: ref, role } = member;
  const writes: Write[] = [];
  // A pod is deleted a second time, by its kubelet.
  if (ref.deletedAt === undefined || is(ref, Pods)) writes.push({ verb: 'DELETE', ref, member });
  if (ref.finalizers.length || role === 'record' || is(ref, Namespaces)) {
    writes.push({ verb: 'UPDATE', ref, member, finalizer: foreignFinalizers(ref)[0] ?? ref.finalizers[0] });
  }
  for (const subresource of subresourcesOf(ref)) writes.push({ verb: 'UPDATE', ref, member, subresource });
  return writes;
}

/** Those that Kubernetes writes while it deletes the object. */
function subresourcesOf(item: Item): string[] {
  if (is(item, Namespaces)) return ['status', 'finalize'];
  return is(item, Crds) ? ['status'] : [];
}

function otherWrites({ target, root, members, unreadable }: Scope): Write[] {
  const writes = unreadable.flatMap(({ crd, affects }): Write[] =>
    crd && affects === 'content' ? [{ verb: 'UPDATE', ref: crd }] : [],
  );
  const type = containerType(target);
  if (type && !root && members.some(({ role }) => role === 'content')) {
    const ref = { type, name: target.name };
    writes.push({ verb: 'CREATE', ref }, { verb: 'DELETE', ref }, { verb: 'UPDATE', ref, subresource: 'status' });
  }
  return writes;
}
