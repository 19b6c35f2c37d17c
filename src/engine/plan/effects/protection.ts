import { memoize, unique, uniqueBy } from '../../../collections.ts';
import { HOME_NAMESPACE } from '../../../config/rules.ts';
import {
  isMarkedProtected,
  marks,
  Namespaces,
  Nodes,
  namespaceOf,
  Pods,
  systemNamespaces,
} from '../../../kube/builtins.ts';
import { type Item, is, type Ref, refKey } from '../../../kube/objects.ts';
import { matchesGlob } from '../../../text/glob.ts';
import { type Text, t } from '../../../text/text.ts';
import { fullName } from '../../phrases.ts';
import type { Member } from '../../scope.ts';
import { isFinished } from '../../scope.ts';
import type { Facts, Finding, Operation } from '../finding.ts';
import { sharing } from './breaks.ts';
import { effectsOf } from './effects.ts';

const final = (reason: Text) => t`${reason}. No flag overrides that.`;

/** Makes the test for why an object may not be changed or destroyed, whatever is approved. */
export function protection({ rules, namespaces, scopes }: Pick<Facts, 'rules' | 'namespaces' | 'scopes'>) {
  // Every node has pods of the system, and their controllers make them again.
  const isOnNode = ({ item, parent }: Member) =>
    parent && is(parent.item, Nodes) && is(item, Pods) && item.owners.length;
  const exempted = new Set(
    scopes.flatMap(({ ownInKubeSystem, members }) => [
      ...ownInKubeSystem,
      ...members.filter(isOnNode).map(({ item }) => item.uid),
    ]),
  );
  const ruleFor = memoize((name: string) =>
    rules.protected.find((pattern) => matchesGlob(pattern.toLowerCase(), name)),
  );

  return (ref: Ref | Item): Text | undefined => {
    const annotation = `${marks.protected}: "true"`;
    if (isMarkedProtected(ref)) return final(t`it is annotated ${annotation}`);
    if (is(ref, Namespaces) && systemNamespaces.includes(ref.name)) return final(t`it is a system namespace`);
    const name = namespaceOf(ref);
    if (!name) return undefined;
    if (isMarkedProtected(namespaces.get(name))) return final(t`its namespace is annotated ${annotation}`);
    const rule = ruleFor(name);
    if (rule) return final(t`the configuration protects ${rule}`);
    if (name === HOME_NAMESPACE) return final(t`it is in ${name}`);
    if (name !== 'kube-system' || rules.allowKubeSystem || exempted.has('uid' in ref ? ref.uid : refKey(ref)))
      return undefined;
    return t`it is in ${name}. Only ${'--allow-kube-system'} in a terminal, or ${'allowKubeSystem'} in unstick's configuration, lifts that.`;
  };
}

/** What a target names as its own in `kube-system` is not protected for being there, but takes `--force` to change. */
export function withForceInKubeSystem({ rules }: Facts, operation: Operation): Operation {
  const { member, needs } = operation;
  const isReleased = member?.scope.isBundle && member.role !== 'record';
  const overrides = member?.item.namespace === 'kube-system' && (member.role === 'target' || isReleased);
  return overrides && !rules.allowKubeSystem ? { ...operation, needs: [...needs, 'force'] } : operation;
}

/** Any step can let Kubernetes go on to destroy the rest, so one protected object stops its whole target. */
export function protectedThings(facts: Facts, operations: Operation[]): Finding[] {
  const unfinished = facts.scopes.filter((scope) => !isFinished(scope)).map(({ index }) => index);
  return refusalsFor(facts, operations, unfinished);
}

/** For each target, the first protected object that these operations or these targets' deletion would change or destroy. */
export function refusalsFor(facts: Facts, operations: Operation[], targets: number[]): (Finding & { refusal: Text })[] {
  const why = protection(facts);
  const doomed = unique([{ targets }, ...operations].flatMap((operation) => effectsOf(facts, operation)));
  const touched = [
    ...doomed.flatMap(({ objects }) => objects.map((member) => ({ ref: member.item, targets: [member.scope.index] }))),
    // Finishing a deletion that was waiting for this one destroys its object just the same.
    ...doomed.flatMap(({ objects, released }) =>
      released.map((ref) => ({ ref, targets: unique(objects.map(({ scope }) => scope.index)) })),
    ),
    ...operations.flatMap(({ action: { subject, updates, deletes, onlyWaits, isOwnObject }, targets }) =>
      onlyWaits || isOwnObject ? [] : [subject, ...updates, ...deletes].map((ref) => ({ ref, targets })),
    ),
  ];
  const hits = touched.flatMap(({ ref, targets }) => {
    const reason = why(ref);
    return reason
      ? targets.map((target) => ({
          target,
          refusal: t`${fullName(ref)} is protected: ${reason}`,
        }))
      : [];
  });
  const shared = doomed.flatMap(({ objects, breaks }) =>
    breaks.flatMap((one) => {
      if (one.relation !== 'same as') return [];
      const reason = why(one.from) ?? (one.claim && why(one.claim));
      const refusal = reason && t`${sharing(one)}, and that is protected: ${reason}`;
      return refusal ? unique(objects.map(({ scope }) => scope.index)).map((target) => ({ target, refusal })) : [];
    }),
  );
  return uniqueBy([...hits, ...shared], ({ target }) => target).map(({ target, refusal }) => ({
    targets: [target],
    refusal,
  }));
}
