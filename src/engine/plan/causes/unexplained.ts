import { digList, digText } from '../../../text/json.ts';
import { excerpt } from '../../../text/redact.ts';
import { count, list, type Text, t } from '../../../text/text.ts';
import { named } from '../../phrases.ts';
import { isFinished, type Scope } from '../../scope.ts';
import type { Facts, Finding } from '../finding.ts';

/** Says so when no cause accounts for a target, with what was checked and the raw evidence. */
export function unexplained(facts: Facts, findings: Finding[]): Finding[] {
  // A built-in finalizer is only a symptom of what it waits for.
  const telling = findings.filter(({ cause }) => cause && cause.kind !== 'built-in' && cause.kind !== 'comes-back');
  const explained = new Set(telling.flatMap(({ targets }) => targets));
  const open = facts.scopes.filter(
    (scope) => !isFinished(scope) && scope.state !== 'missing' && !explained.has(scope.index),
  );
  if (facts.provisional) return open.length ? [outOfSight(open)] : [];
  return [true, false].flatMap((overdue): Finding[] => {
    const scopes = open.filter((scope) => facts.isStuck(scope) === overdue);
    if (!scopes.length) return [];
    const targets = scopes.map(({ index }) => index);
    const names = list(scopes.map(({ target }) => target.name));
    if (!overdue)
      return [
        {
          targets,
          cause: {
            kind: 'in-progress',
            key: 'in-progress',
            summary: t`Nothing is in the way of ${names}, and its deletion is recent.`,
          },
        },
      ];
    const items = scopes.flatMap(({ members }) => members.map(({ item }) => item));
    const raw = scopes
      .slice(0, 5)
      .flatMap(({ root }): Text[] =>
        root
          ? digList(facts.bodies.get(root.uid), 'status', 'conditions').map(
              (condition) =>
                t`${named([root])}: ${excerpt(['type', 'status', 'message'].map((key) => digText(condition, key)).join(' '))}`,
            )
          : [],
      );
    const checked = t`Checked ${count(items.length, 'object')}: finalizers and their controllers, owners, pods and nodes, volumes, APIServices, conversion, and admission${facts.admission.notProbed ? t` (not probed)` : []}.`;
    const summary = t`No cause is recognised for ${names}. Kubernetes' own controllers may be asleep, behind, or down.`;
    return [
      {
        targets,
        cause: {
          kind: 'unknown',
          key: 'unknown',
          summary,
          evidence: [checked, t`What remains: ${named(items)}.`, ...raw],
        },
      },
    ];
  });
}

function outOfSight(scopes: Scope[]): Finding {
  const names = list(scopes.map(({ target }) => target.name));
  const summary = t`No cause was found for ${names} in what these credentials may read. There may be one in what they may not.`;
  return { targets: scopes.map(({ index }) => index), cause: { kind: 'unreadable', key: 'unreadable', summary } };
}
