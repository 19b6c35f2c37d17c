import { groupBy, memoize } from '../data/collections.ts';
import { Namespaces } from '../kubernetes/builtins.ts';
import { is } from '../kubernetes/objects.ts';
import type { Rules } from '../model/rules.ts';
import { isFinished, mustGo, type Scope } from '../model/scope.ts';
import type { Snapshot } from '../model/snapshot.ts';
import type { Facts } from './finding.ts';
import { placing } from './phrases.ts';

/** A snapshot with the look-ups that several causes need. */
export function toFacts(snapshot: Snapshot, rules: Rules): Facts {
  const members = snapshot.scopes.flatMap((scope) => scope.members);
  const byNamespace = memoize((scope: Scope) => groupBy(scope.members.filter(mustGo), ({ item }) => item.namespace));
  const isOverdue = (since?: number) => since !== undefined && Math.max(0, snapshot.now - since) >= rules.stuckAfter;
  return {
    ...snapshot,
    where: placing(members.map(({ item }) => item)),
    inside: ({ item, scope }) => (is(item, Namespaces) && byNamespace(scope).get(item.name)) || [],
    rules,
    intercepted: new Set(
      snapshot.admission.blocks.flatMap(({ writes }) => writes.flatMap(({ member }) => member ?? [])),
    ),
    doomed: snapshot.scopes.flatMap((scope) => (isFinished(scope) ? [] : scope.members.filter(mustGo))),
    isOverdue,
    isStuck: ({ deletion }) => (deletion.state === 'asked' ? isOverdue(deletion.at) : deletion.state === 'forced'),
  };
}
