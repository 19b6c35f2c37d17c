import { groupBy, groups, memoize, unique } from '../../data/collections.ts';
import { Crds, FLUX_RELEASES } from '../../kubernetes/builtins.ts';
import { is, refKey, typeName } from '../../kubernetes/objects.ts';
import type { Member, Scope } from '../../model/scope.ts';
import type { Facts } from '../finding.ts';
import { type DueCleanup, isSupport, sharesGroup } from './cleanups.ts';
import { isPending, type Teardown } from './teardown.ts';

/** For each target, the cleanups that the rest of it has to outlast: its own, and those of others that need it. */
export function outlastedBy(
  { doomed }: Facts,
  { cleanups, containers, relations }: Teardown,
): Map<Scope, DueCleanup[]> {
  const { partsOf, referencedBy, containersOf } = relations;
  const pending = doomed.filter(isPending);
  const support = groupBy(
    pending.filter(({ item }) => isSupport(item)),
    ({ item }) => item.namespace,
  );
  const crds = pending.filter(({ item }) => is(item, Crds));

  /** The same for all objects of one type and namespace, which share their controller. */
  const neededByKind = memoize(
    ({ member: { item }, controller }: DueCleanup): Member[] => [
      ...partsOf(controller),
      ...unique(controller.flatMap(({ namespace }) => namespace ?? [])).flatMap((home) => support.get(home) ?? []),
      // Nothing says what these are for, but they were named together with the object.
      ...[item.namespace, undefined].flatMap((where) => support.get(where) ?? []).filter(isNamed),
      ...crds.filter((crd) => sharesGroup(crd.item, item)),
    ],
    ({ member: { item }, finalizers, drivers }) =>
      [typeName(item.type), item.namespace, finalizers, drivers.map(refKey)].join(' '),
  );
  const scopesOf = memoize((members: Member[]) => unique(members.map(({ scope }) => scope)));

  const entries = cleanups.flatMap((cleanup) => {
    const { member } = cleanup;
    const others = [neededByKind(cleanup), referencedBy(member), containersOf(member)].flatMap(scopesOf);
    // The cleanup of a HelmRelease is the uninstall of its release, which therefore cannot wait for it.
    const waiting = others.filter(({ isBundle }) => !isBundle || typeName(member.item.type) !== FLUX_RELEASES);
    return unique([member.scope, ...waiting]).map((scope) => ({ scope, cleanup }));
  });
  for (const cleanup of containers) {
    const others = scopesOf(partsOf(cleanup.controller)).filter((scope) => scope !== cleanup.member.scope);
    entries.push(...others.map((scope) => ({ scope, cleanup })));
  }
  return new Map(
    groups(entries, ({ scope }) => scope).map((same) => [same[0].scope, same.map(({ cleanup }) => cleanup)]),
  );
}

const isNamed = ({ item, scope }: Member) => item === scope.root;
