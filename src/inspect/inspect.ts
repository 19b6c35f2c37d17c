import { isNamespaceTarget, Namespaces } from '../model/builtins.ts';
import { flatMapAsync, unique } from '../model/collections.ts';
import { is } from '../model/objects.ts';
import { Problem } from '../model/problem.ts';
import type { Scope, Snapshot } from '../model/snapshot.ts';
import type { Target } from '../model/target.ts';
import { t } from '../model/text.ts';
import { inspectAdmission } from './admission.ts';
import { unavailableApis } from './apis.ts';
import { readCatalogue } from './catalogue.ts';
import { settleSharedDependents } from './dependents.ts';
import { gatherEvidence, readBodies } from './evidence.ts';
import { readGates } from './gates.ts';
import { checkSize } from './limits.ts';
import { objectScope } from './object-scope.ts';
import type { Reader } from './reader.ts';
import { releaseScope } from './release-scope.ts';
import { neededWrites } from './writes.ts';

/** From this many namespaces on, one cluster-wide list of each type costs less than one for each namespace. */
const MANY_NAMESPACES = 6;

/** Reads everything that bears on the targets. `previous` is the same run's last snapshot of them. */
export async function inspect(reader: Reader, targets: Target[], previous?: Snapshot): Promise<Snapshot> {
  const { cluster } = reader;
  const involved = unique(
    targets.flatMap((target) => (isNamespaceTarget(target) ? target.name : (target.namespace ?? []))),
  );
  for (const target of targets.filter(isNamespaceTarget)) reader.bound(target.name);
  if (involved.length >= MANY_NAMESPACES) reader.widen();
  reader.expect(
    targets.flatMap((target) => {
      const type = target.kind === 'object' && reader.served(target.type);
      return type ? [{ ...target, type }] : [];
    }),
  );

  const [scopes, apis, etcd, catalogue] = await Promise.all([
    Promise.all(
      targets.map((target, index) =>
        target.kind === 'object'
          ? objectScope(reader, index, target, previous?.scopes[index])
          : releaseScope(reader, index, target, previous?.scopes[index]),
      ),
    ),
    unavailableApis(reader),
    cluster.etcd(),
    reader.once(readCatalogue),
    // Not needed until the members are known, and read meanwhile.
    reader.once(readGates),
  ]);
  await settleSharedDependents(reader);
  checkSize(
    cluster.rules,
    scopes.reduce((sum, { members }) => sum + members.length, 0),
  );
  const namespaces = await readNamespaces(reader, scopes);
  const holdsNamespace = scopes.some(
    ({ target, members }) => isNamespaceTarget(target) || members.some(({ item }) => is(item, Namespaces)),
  );
  const apiServices = holdsNamespace ? apis : [];

  const [evidence, admission] = await Promise.all([
    gatherEvidence(reader, scopes),
    inspectAdmission(reader, neededWrites({ scopes, apiServices, namespaces }), namespaces),
  ]);
  const crds = [...admission.invalid, ...admission.unconverted, ...scopes.flatMap(({ unreadable }) => unreadable)];
  await readBodies(reader, unique(crds.flatMap(({ crd }) => crd ?? [])), evidence.bodies);
  return {
    cluster: { name: cluster.name, uid: cluster.uid, version: cluster.version },
    now: cluster.kube.now(),
    scopes,
    namespaces,
    catalogue,
    admission,
    apiServices,
    etcd: etcd instanceof Error ? { state: 'failed', reason: etcd.message } : { state: etcd ? 'verified' : 'absent' },
    etcdPrefix: cluster.etcdPrefix,
    ...evidence,
  };
}

/** A namespace's annotation protects what is in it, so a namespace that matters and cannot be read stops the plan. */
async function readNamespaces(reader: Reader, scopes: Scope[]): Promise<Snapshot['namespaces']> {
  const { items, unreadable } = await reader.list(Namespaces);
  const needed = scopes.flatMap(({ members, release }) => [
    ...members.map(({ item }) => item.namespace),
    ...(release?.hooks.map(({ object }) => object?.ref.namespace) ?? []),
  ]);
  const singly = await flatMapAsync(unreadable.length ? unique(needed) : [], async (name) => {
    const found = name ? await reader.get({ type: Namespaces, name }) : undefined;
    if (name && found?.unreadable[0]) {
      throw new Problem(t`Namespace ${name} cannot be read, so it may be protected: ${found.unreadable[0].message}`);
    }
    return found?.items ?? [];
  });
  return new Map([...items, ...singly].map((item) => [item.name, item]));
}
