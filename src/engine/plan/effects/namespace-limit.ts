import { uniqueBy } from '../../../collections.ts';
import { Namespaces, namespaceOf } from '../../../kube/builtins.ts';
import { type Item, is, type Ref } from '../../../kube/objects.ts';
import { matchesGlob } from '../../../text/glob.ts';
import { list, type Text, t } from '../../../text/text.ts';
import { fullName } from '../../phrases.ts';
import { writeKey } from '../../scope.ts';
import type { NamespaceLimit } from '../../snapshot.ts';
import type { Facts, Finding, Operation } from '../finding.ts';

/** The actions that deploy/chart/rules/namespaces-policy.yaml lets through. A new one counts as denied until it is here. */
const ALLOWED = new Set([
  'delete',
  'remove-finalizer',
  'finalize',
  'unblock-owner',
  'nudge',
  'keep-data',
  'release-data',
  'restart-controller',
  'set-status',
  'clean-hook',
]);

const FULL = t`Someone with full rights can run this in a terminal.`;

export function isWithinLimit({ patterns, claimedIn }: NamespaceLimit, ref: Ref | Item): boolean {
  const place = namespaceOf(ref) ?? ('uid' in ref ? claimedIn.get(ref.uid) : undefined);
  return !!place && patterns.some((pattern) => matchesGlob(pattern, place));
}

/** Why the cluster would refuse an operation, under rights that are limited to some namespaces. */
export function beyondLimit({ admission: { limit, denied } }: Facts, { action, label }: Operation): Text | undefined {
  if (!limit || action.onlyWaits || action.isOwnObject) return undefined;
  const { kind, subject, verb, subresource } = action;
  const refuse = (why: Text) =>
    t`The step to ${label.say([subject])} needs more rights than unstick has here, which are limited to ${list(limit.patterns, 10)}. ${why}`;
  if (!isWithinLimit(limit, subject)) return refuse(t`${fullName(subject)} is outside that. ${FULL}`);
  if (kind === 'run-hook') return refuse(t`They create nothing. Ask again with ${'--no-hooks'}, or use full rights.`);
  if (!ALLOWED.has(kind) && !(kind === 'recreate' && is(subject, Namespaces)))
    return refuse(t`They only delete, and clear what holds that up. ${FULL}`);
  if (subject.type.aggregated) return refuse(t`They leave out what an extension API server holds. ${FULL}`);
  const message = verb && denied?.get(writeKey({ verb, ref: subject, subresource }));
  return message
    ? refuse(t`${'unstick doctor'} says whether an API group is missing from them. The cluster says: ${message}`)
    : undefined;
}

/** Leaves out what the cluster would refuse. A target that cannot do without such a step gets none. */
export function withinLimit(facts: Facts, offered: Operation[]): { operations: Operation[]; findings: Finding[] } {
  const beyond = offered.flatMap((operation) => {
    const why = beyondLimit(facts, operation);
    return why ? [{ operation, why }] : [];
  });
  const optional = beyond.filter(({ operation }) => operation.optional);
  const needed = beyond.flatMap(({ operation: { optional, targets }, why }) =>
    optional ? [] : targets.map((target) => ({ targets: [target], refusal: why })),
  );
  const refusals = uniqueBy(needed, ({ targets }) => targets[0]);
  const refused = new Set(refusals.flatMap(({ targets }) => targets));
  const told = optional.filter(({ operation }) => !operation.targets.every((target) => refused.has(target)));
  const leftOut = new Set(optional.map(({ operation }) => operation));
  return {
    operations: offered.filter((operation) => !leftOut.has(operation)),
    findings: [
      ...refusals,
      { targets: [], withholds: [...leftOut].flatMap(({ provides = [] }) => provides) },
      ...uniqueBy(told, ({ operation }) => operation.label.key).map(({ operation: { targets }, why }) => ({
        targets,
        notes: [why],
      })),
    ],
  };
}
