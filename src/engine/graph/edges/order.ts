import { groupBy, unique } from '../../../collections.ts';
import { isDeployedBy, isGitOps } from '../../../controllers/gitops/deployers.ts';
import { isContainer, isCustom, isSupport } from '../../../kube/builtins.ts';
import { is, refKey } from '../../../kube/objects.ts';
import { claimsOf } from '../../../kube/storage.ts';
import { isPending, mustGo } from '../../scope.ts';
import type { Snapshot } from '../../snapshot.ts';
import type { Edge } from '../graph.ts';
import { waitsFor } from '../graph.ts';
import type { FindWithEvidence } from '../search.ts';

/** The edges among the members themselves, which give a teardown its order. They take no further read. */
export function edgesAmong({ scopes, bodies }: Pick<Snapshot, 'scopes' | 'bodies'>): Edge[] {
  const members = scopes.flatMap((scope) => scope.members);
  // Where Kubernetes has begun every deletion, there is no order left to choose.
  if (!members.some(isPending)) return [];
  const doomed = unique(members.filter(mustGo).map(({ item }) => item));
  const byUid = new Map(doomed.map((item) => [item.uid, item]));
  const byName = groupBy(doomed, ({ name }) => name);
  const deployers = doomed.filter(isGitOps);

  return members.flatMap(({ item }): Edge[] => {
    const body = bodies.get(item.uid);
    // An Argo CD or Flux object stands to what it deployed as an owner does: it prunes it, or makes it again.
    const owners = [
      ...item.owners.flatMap(({ uid }) => byUid.get(uid) ?? []),
      ...deployers.filter((deployer) => isDeployedBy(item, deployer)),
    ].filter((owner) => owner.uid !== item.uid && !isContainer(owner));
    const claims = claimsOf(item, body).flatMap(
      (ref) => byName.get(ref.name)?.filter((one) => refKey(one) === refKey(ref)) ?? [],
    );
    const referenced = unique(referencedNames(body?.spec))
      .flatMap((name) => byName.get(name) ?? [])
      .filter((other) => !is(other, item.type) && (isSupport(other) || isCustom(other.type)))
      .filter(({ namespace }) => !item.namespace || !namespace || namespace === item.namespace);
    return [
      ...owners.map((from): Edge => ({ relation: 'makes again', from, to: item, by: 'owner', goesToo: true })),
      ...claims.flatMap((claim) => waitsFor(claim, [item], { as: 'mount' })),
      ...referenced.map((to): Edge => ({ relation: 'refers to', from: item, to, goesToo: true })),
    ];
  });
}

export const order: FindWithEvidence = async (_, examined) => edgesAmong(await examined);

const REFERENCE = /(refs?|secret|secretname|configmap|configmapname|classname)$/i;

/** The names in a spec's fields such as `providerConfigRef.name` or `secretName`. */
function referencedNames(value: unknown, isReference = false): string[] {
  if (typeof value === 'string') return isReference ? [value] : [];
  if (Array.isArray(value)) return value.flatMap((one) => referencedNames(one, isReference));
  if (!value || typeof value !== 'object') return [];
  return Object.entries(value).flatMap(([key, field]) =>
    referencedNames(field, REFERENCE.test(key) || (isReference && key === 'name')),
  );
}
