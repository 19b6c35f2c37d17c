import { subjectOf } from '../model/action.ts';
import type { Write } from '../model/admission.ts';
import { type Item, refKey } from '../model/objects.ts';
import { lineage } from '../model/snapshot.ts';
import type { Operation } from './finding.ts';

/** Tokens let causes depend on each other without knowing each other. */
export const token = {
  /** This write gets through admission. */
  write: ({ verb, ref, subresource }: Pick<Write, 'verb' | 'ref' | 'subresource'>) =>
    `${verb} ${refKey(ref)} ${subresource ?? ''}`,
  /** unstick can write its lock, backup and record. */
  home: 'home',
  /** No API that this target waits for is down, so what its deletion destroys is known. */
  readable: (target: number) => `readable ${target}`,
  /** This target's deletion is under way. */
  begun: (target: number) => `begun ${target}`,
  /** This object's deletion is under way. */
  deleted: (item: Item) => `deleted ${item.uid}`,
  /** This release's pre-delete hooks have passed, and it is marked. */
  prepared: (target: number) => `prepared ${target}`,
  /** This release's objects are deleted. */
  emptied: (target: number) => `emptied ${target}`,
  /** This release's records are purged. */
  purged: (target: number) => `purged ${target}`,
  /** This release's hook at this place in its event's order has passed. */
  hook: (target: number, event: string, position: number) => `${event} ${target} ${position}`,
  /** This release's objects and hooks are seen to. */
  uninstalled: (target: number) => `uninstalled ${target}`,
};

/** What an operation needs without saying so. */
export function impliedTokens({ action, member, targets }: Operation): string[] {
  const ref = subjectOf(action);
  const creates = action.kind === 'recreate' || action.kind === 'run-hook';
  const deletes = action.kind === 'delete' || action.kind === 'borrow-api' || action.kind === 'clean-hook';
  const verb = creates ? 'CREATE' : deletes ? 'DELETE' : 'UPDATE';
  const subresource = action.kind === 'finalize' ? 'finalize' : undefined;
  return [
    token.home,
    ...targets.map(token.begun),
    // Removing an APIService can itself need an exemption.
    ...(action.kind === 'exempt' ? [] : targets.map(token.readable)),
    ...(action.kind === 'delete-key' ? [] : [token.write({ verb, ref, subresource })]),
    ...(member ? lineage(member).map(({ item }) => token.deleted(item)) : []),
  ];
}

/** Drops the operations that require a lost token, and in turn those that require what these provide. */
export function withoutDependants<T extends Pick<Operation, 'provides' | 'requires'>>(
  operations: T[],
  lost: string[],
): T[] {
  const missing = new Set(lost);
  const dropped = new Set(operations.filter(({ requires = [] }) => requires.some((name) => missing.has(name))));
  if (!dropped.size) return operations;
  const rest = operations.filter((operation) => !dropped.has(operation));
  return withoutDependants(
    rest,
    [...dropped].flatMap(({ provides = [] }) => provides),
  );
}
