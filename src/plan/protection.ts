import { matchesGlob } from '../catalogue/glob.ts';
import { isTiller } from '../helm/record.ts';
import { changedBy, subjectOf } from '../model/action.ts';
import { marks, Namespaces } from '../model/builtins.ts';
import { memoize, unique, uniqueBy } from '../model/collections.ts';
import { type Item, is, type Ref } from '../model/objects.ts';
import { HOME_NAMESPACE } from '../model/rules.ts';
import type { Member } from '../model/snapshot.ts';
import { type Text, t } from '../model/text.ts';
import { effectsOf } from './effects.ts';
import type { Case, Finding, Operation } from './finding.ts';
import { fullName } from './phrases.ts';
import { isFinished } from './status.ts';

const systemNamespaces = ['default', 'kube-system', 'kube-public', 'kube-node-lease', HOME_NAMESPACE];

const isAnnotated = (item?: Ref | Item) =>
  !!item && 'annotations' in item && item.annotations[marks.protected]?.trim().toLowerCase() === 'true';

/** Makes the test for why an object may not be changed or destroyed, whatever the flags. */
function protection({ rules, namespaces }: Case) {
  const ruleFor = memoize((name: string) =>
    rules.protected.find((pattern) => matchesGlob(pattern.toLowerCase(), name)),
  );

  return (ref: Ref | Item, member?: Member): Text | undefined => {
    const annotation = `${marks.protected}: "true"`;
    if (isAnnotated(ref)) return t`it is annotated ${annotation}`;
    const itself = is(ref, Namespaces);
    if (itself && systemNamespaces.includes(ref.name)) return t`it is a system namespace`;
    const name = itself ? ref.name : ref.namespace;
    if (!name) return undefined;
    if (isAnnotated(namespaces.get(name))) return t`its namespace is annotated ${annotation}`;
    const rule = ruleFor(name);
    if (rule) return t`the configuration protects ${rule}`;
    const ownTillerRecord = member?.role === 'record' && isTiller(member.item);
    const lifted =
      name === 'kube-system' &&
      (rules.allowKubeSystem || ownTillerRecord || !!member?.scope.ownInKubeSystem.includes(member.item.uid));
    return (name === 'kube-system' || name === HOME_NAMESPACE) && !lifted ? t`it is in ${name}` : undefined;
  };
}

/** Any step can let Kubernetes go on to destroy the rest, so one protected object stops its whole target. */
export function protectedThings(facts: Case, operations: Operation[]): Finding[] {
  const why = protection(facts);
  const unfinished = facts.scopes.filter((scope) => !isFinished(scope)).map(({ index }) => index);
  const doomed = unique([{ targets: unfinished }, ...operations].flatMap((operation) => effectsOf(facts, operation)));
  const touched = [
    ...doomed.flatMap(({ objects }) =>
      objects.map((member) => ({ ref: member.item, member, targets: [member.scope.index] })),
    ),
    ...operations.flatMap(({ action, member, targets }) => {
      // A hook's record is a member, and has been judged as one.
      const refs =
        action.kind === 'run-hook'
          ? [action.ref, ...changedBy(action).slice(1)]
          : [subjectOf(action), ...changedBy(action)];
      return refs.map((ref) => ({ ref, member, targets }));
    }),
  ];
  const hits = touched.flatMap(({ ref, member, targets }) => {
    const reason = why(ref, member);
    return reason
      ? targets.map((target) => ({
          target,
          refusal: t`${fullName(ref)} is protected: ${reason}. No flag overrides that.`,
        }))
      : [];
  });
  return uniqueBy(hits, ({ target }) => target).map(({ target, refusal }) => ({ targets: [target], refusal }));
}
