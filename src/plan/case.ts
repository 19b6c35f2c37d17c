import { Namespaces } from '../model/builtins.ts';
import { groupBy, memoize } from '../model/collections.ts';
import { is } from '../model/objects.ts';
import type { Rules } from '../model/rules.ts';
import { mustGo, type Scope, type Snapshot } from '../model/snapshot.ts';
import type { Case } from './finding.ts';
import { placing } from './phrases.ts';
import { isFinished } from './status.ts';

/** A snapshot with the look-ups that several causes need. */
export function toCase(snapshot: Snapshot, rules: Rules): Case {
  const members = snapshot.scopes.flatMap((scope) => scope.members);
  const byNamespace = memoize((scope: Scope) => groupBy(scope.members.filter(mustGo), ({ item }) => item.namespace));
  return {
    ...snapshot,
    where: placing(members.map(({ item }) => item)),
    inside: ({ item, scope }) => (is(item, Namespaces) && byNamespace(scope).get(item.name)) || [],
    rules,
    gated: new Set(snapshot.admission.blocks.flatMap(({ writes }) => writes.flatMap(({ member }) => member ?? []))),
    doomed: snapshot.scopes.flatMap((scope) => (isFinished(scope) ? [] : scope.members.filter(mustGo))),
    isOverdue: (since) => since !== undefined && Math.max(0, snapshot.now - since) >= rules.stuckAfter,
  };
}
