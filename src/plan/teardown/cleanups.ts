import { memoize } from '../../data/collections.ts';
import { ConfigMaps, foreignFinalizers, RBAC, Secrets, ServiceAccounts } from '../../kubernetes/builtins.ts';
import { is, type Ref } from '../../kubernetes/objects.ts';
import type { Member } from '../../model/scope.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { distinct } from '../phrases.ts';
import type { Judgement } from '../verdict/judge.ts';
import { judgementFor } from '../verdict/look-up.ts';

/** An object that a third party has still to clean up after. */
export interface DueCleanup {
  member: Member;
  /** Those of its finalizers whose controller is not gone. Nothing is gained by waiting for the others. */
  finalizers: string[];
  /** The workloads, accounts and roles that are or may be those controllers'. */
  controller: Ref[];
  /** The storage drivers that go too, and have to delete a claim's data first. */
  drivers: Ref[];
  /** Its CRD, if that goes ahead in its place. */
  crd?: Member;
}

export function cleanupsIn(snapshot: Snapshot, members: Member[]): DueCleanup[] {
  const partsOf = memoize(controllerParts);
  return members.flatMap((member) => {
    const { item } = member;
    const alive = foreignFinalizers(item, snapshot.bodies.get(item.uid)).flatMap((finalizer) => {
      const judgement = judgementFor(snapshot, item, finalizer);
      return judgement && judgement.verdict !== 'gone' ? { finalizer, parts: partsOf(judgement) } : [];
    });
    const driven = snapshot.graph
      .from(item, 'takes')
      .flatMap(({ to, role }) => (role === 'reclaimed' ? snapshot.graph.from(to, 'needs') : []));
    if (!alive.length && !driven.length) return [];
    return {
      member,
      finalizers: alive.map(({ finalizer }) => finalizer),
      controller: [...alive.flatMap(({ parts }) => parts), ...driven.map(({ to }) => to)],
      drivers: distinct(driven.flatMap(({ workload }) => workload ?? [])),
    };
  });
}

function controllerParts({ workloads, doubts }: Judgement): Ref[] {
  const possible = doubts.flatMap((doubt) => (doubt.kind === 'workloads' ? doubt.candidates : []));
  return [...workloads, ...possible].flatMap(({ workload, account, role }) => [
    workload,
    account,
    ...(role ? [role] : []),
  ]);
}

/** Rights, credentials and configuration. A cleanup can need these without anything saying so. */
export const isSupport = (ref: Ref): boolean =>
  ref.type.group === RBAC || [Secrets, ConfigMaps, ServiceAccounts].some((type) => is(ref, type));

/** A controller stops when a type that it watches goes, and it may watch any of its object's API group. */
export const sharesGroup = (crd: Ref, { type }: Ref): boolean => crd.name.endsWith(`.${type.group}`);

const REFERENCE = /(refs?|secret|secretname|configmap|configmapname|classname)$/i;

/** The names in a spec's fields such as `providerConfigRef.name` or `secretName`. */
export function referencedNames(value: unknown, isReference = false): string[] {
  if (typeof value === 'string') return isReference ? [value] : [];
  if (Array.isArray(value)) return value.flatMap((one) => referencedNames(one, isReference));
  if (!value || typeof value !== 'object') return [];
  return Object.entries(value).flatMap(([key, field]) =>
    referencedNames(field, REFERENCE.test(key) || (isReference && key === 'name')),
  );
}
