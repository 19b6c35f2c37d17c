import { groupBy, memoize } from '../../collections.ts';
import type { Rules } from '../../config/rules.ts';
import { Namespaces } from '../../kube/builtins.ts';
import { is } from '../../kube/objects.ts';
import { placing } from '../phrases.ts';
import { isFinished, mustGo, type Scope } from '../scope.ts';
import type { Snapshot } from '../snapshot.ts';
import type { Facts } from './finding.ts';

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
