import { targetOf } from '../commands/target.ts';
import { unique, uniqueBy } from '../data/collections.ts';
import { Namespaces } from '../kubernetes/builtins.ts';
import { type Item, is } from '../kubernetes/objects.ts';
import { forbiddenIn } from '../kubernetes/refusals.ts';
import type { Plan, TargetStatus } from '../model/plan.ts';
import { isFinished, leavesUnknown, mustGo, type Scope, withMemory } from '../model/scope.ts';
import { describeSurvivors } from './causes/survivors.ts';

/** As many as fit in a command. */
const MOST_ORPHANS = 20;

export function statusOf(scope: Scope): TargetStatus {
  const { title, state, deletion, unreadable, members } = scope;
  const left = members.filter((member) => mustGo(member) && !member.parent);
  const isOrphaned = state === 'stranded' && left.length > 0 && left.every(({ role }) => role === 'dependent');
  return {
    target: withMemory(scope),
    title,
    state,
    since: deletion.state === 'asked' ? new Date(deletion.at).toISOString() : undefined,
    unverified: unique(unreadable.filter(leavesUnknown).map(({ type }) => type)),
    orphans: isOrphaned ? left.slice(0, MOST_ORPHANS).map(({ item }) => targetOf(item)) : undefined,
    survivors: describeSurvivors(scope),
  };
}

/** A namespace stands for its content. */
export function awaited(scope: Scope): Item[] {
  const members = isFinished(scope) ? [] : scope.members.filter((member) => mustGo(member) && member.role !== 'record');
  return members.filter(({ parent }) => !parent || !is(parent.item, Namespaces)).map(({ item }) => item);
}

export function unreadBy(scopes: Scope[]): Plan['unread'] {
  const gaps = scopes.flatMap(({ unreadable }) => unreadable);
  const reads = gaps.map(({ type, reason, message }) => ({ type, reason, namespace: forbiddenIn(message) }));
  return uniqueBy(reads, ({ type, namespace }) => `${type} ${namespace}`);
}
