import { matchesGlob } from '../../catalogue/glob.ts';
import { memoize, unique, uniqueBy } from '../../data/collections.ts';
import { marks, Namespaces } from '../../kubernetes/builtins.ts';
import { type Item, is, type Ref } from '../../kubernetes/objects.ts';
import { HOME_NAMESPACE } from '../../model/rules.ts';
import { isFinished } from '../../model/scope.ts';
import { type Text, t } from '../../text/text.ts';
import type { Facts, Finding } from '../finding.ts';
import type { Operation } from '../operation.ts';
import { fullName } from '../phrases.ts';
import { effectsOf } from './effects.ts';

const systemNamespaces = ['default', 'kube-system', 'kube-public', 'kube-node-lease', HOME_NAMESPACE];

const isAnnotated = (item?: Ref | Item) =>
  !!item && 'annotations' in item && item.annotations[marks.protected]?.trim().toLowerCase() === 'true';

/** Makes the test for why an object may not be changed or destroyed, whatever the flags. */
function protection({ rules, namespaces, scopes }: Facts) {
  const exempted = new Set(scopes.flatMap(({ ownInKubeSystem }) => ownInKubeSystem));
  const ruleFor = memoize((name: string) =>
    rules.protected.find((pattern) => matchesGlob(pattern.toLowerCase(), name)),
  );

  return (ref: Ref | Item): Text | undefined => {
    const annotation = `${marks.protected}: "true"`;
    if (isAnnotated(ref)) return t`it is annotated ${annotation}`;
    const itself = is(ref, Namespaces);
    if (itself && systemNamespaces.includes(ref.name)) return t`it is a system namespace`;
    const name = itself ? ref.name : ref.namespace;
    if (!name) return undefined;
    if (isAnnotated(namespaces.get(name))) return t`its namespace is annotated ${annotation}`;
    const rule = ruleFor(name);
    if (rule) return t`the configuration protects ${rule}`;
    const lifted = name === 'kube-system' && (rules.allowKubeSystem || ('uid' in ref && exempted.has(ref.uid)));
    return (name === 'kube-system' || name === HOME_NAMESPACE) && !lifted ? t`it is in ${name}` : undefined;
  };
}

/** Any step can let Kubernetes go on to destroy the rest, so one protected object stops its whole target. */
export function protectedThings(facts: Facts, operations: Operation[]): Finding[] {
  const why = protection(facts);
  const unfinished = facts.scopes.filter((scope) => !isFinished(scope)).map(({ index }) => index);
  const doomed = unique([{ targets: unfinished }, ...operations].flatMap((operation) => effectsOf(facts, operation)));
  const touched = [
    ...doomed.flatMap(({ objects }) => objects.map((member) => ({ ref: member.item, targets: [member.scope.index] }))),
    ...operations.flatMap(({ action: { subject, updates, deletes }, targets }) =>
      [subject, ...updates, ...deletes].map((ref) => ({ ref, targets })),
    ),
  ];
  const hits = touched.flatMap(({ ref, targets }) => {
    const reason = why(ref);
    return reason
      ? targets.map((target) => ({
          target,
          refusal: t`${fullName(ref)} is protected: ${reason}. No flag overrides that.`,
        }))
      : [];
  });
  return uniqueBy(hits, ({ target }) => target).map(({ target, refusal }) => ({ targets: [target], refusal }));
}
