import { Namespaces } from '../model/builtins.ts';
import { unique } from '../model/collections.ts';
import { type Item, is } from '../model/objects.ts';
import type { TargetStatus } from '../model/plan.ts';
import { leavesUnknown, mustGo, type Scope } from '../model/snapshot.ts';
import { t } from '../model/text.ts';

/** Whether nothing that can be seen of the target is left to do. */
export function isFinished({ target, release, members, corrupt, hidden }: Scope): boolean {
  const status = release?.latest?.status;
  if (target.kind === 'release' && target.unlock) return !status?.startsWith('pending');
  const keepsRecords = target.kind === 'release' && target.keepHistory && status === 'uninstalled';
  return (
    !members.some((member) => mustGo(member) && !(keepsRecords && member.role === 'record')) &&
    !corrupt.length &&
    !hidden.length
  );
}

function stateOf(scope: Scope): TargetStatus['state'] {
  const { target, root, release, successor, since, corrupt } = scope;
  if (isFinished(scope))
    return successor ? 'replaced' : target.kind === 'release' && target.unlock ? 'unlocked' : 'gone';
  const present = root ?? release?.latest ?? corrupt.find(({ ref }) => ref.name === target.name && since === undefined);
  if (!present || since === 0) return 'stranded';
  return since === undefined ? 'live' : 'deleting';
}

export function statusOf(scope: Scope): TargetStatus {
  const { target, since, unreadable } = scope;
  const kind =
    target.kind === 'release'
      ? t`release`
      : target.type === Namespaces.resource
        ? t`namespace`
        : t`${scope.kind ?? target.type}`;
  return {
    target,
    title: t`${kind} ${target.name}${target.namespace ? t` in ${target.namespace}` : []}`,
    state: stateOf(scope),
    since: since ? new Date(since).toISOString() : undefined,
    unverified: unique(unreadable.filter(leavesUnknown).map(({ type }) => type)),
  };
}

/** The objects whose going would end the wait. A namespace stands for its content. */
export function awaited(scope: Scope): Item[] {
  const members = isFinished(scope) ? [] : scope.members.filter((member) => mustGo(member) && member.role !== 'record');
  return members.filter(({ parent }) => !parent || !is(parent.item, Namespaces)).map(({ item }) => item);
}
