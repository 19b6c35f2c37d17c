import { APPLICATIONS, pruningOf } from '../../catalogue/gitops.ts';
import { unique, uniqueBy } from '../../data/collections.ts';
import { digText } from '../../data/dig.ts';
import { Namespaces, namespaceOf } from '../../kubernetes/builtins.ts';
import { type Item, is, type Ref, refKey, typeName } from '../../kubernetes/objects.ts';
import { storageKinds } from '../../kubernetes/storage.ts';
import type { Reach } from '../../model/plan.ts';
import { t } from '../../text/text.ts';
import type { Facts } from '../finding.ts';
import type { Operation } from '../operation.ts';
import { distinct, fullName } from '../phrases.ts';
import type { Effects } from './effects.ts';

/** Where some operations and their effects land. */
export function reachOf(facts: Facts, operations: Pick<Operation, 'action'>[], effects: Effects[]): Reach {
  const actions = operations.map(({ action }) => action);
  const touched = [
    ...actions.flatMap(({ subject, updates, deletes }) => [subject, ...updates, ...deletes]),
    ...effects.flatMap(({ objects }) => objects.map(({ item }) => item)),
    ...effects.flatMap(({ service }) => service.callers.map(({ item }) => item)),
  ];
  const homeless = touched.filter((ref) => !homeOf(facts, ref));
  // What a Helm hook does once it exists is unknown.
  const created = actions.filter(({ verb, subject }) => verb === 'CREATE' && !is(subject, Namespaces));
  const hooked = effects.flatMap(({ objects }) => objects.map(({ item }) => item)).filter(hasDeleteHooks);
  const destinations = hooked.map((item) => ({ item, ...destinationOf(item, facts) }));
  const remote = [
    ...effects.flatMap(({ elsewhere }) => elsewhere).filter(({ kind }) => kind === 'prunes'),
    ...destinations.filter(({ isHere }) => !isHere),
  ];
  return {
    namespaces: unique([
      ...touched.flatMap((ref) => homeOf(facts, ref) ?? []),
      ...destinations.flatMap(({ isHere, namespace }) => (isHere && namespace) || []),
    ]),
    outside: [
      ...uniqueBy(homeless, refKey).map((ref) => fullName(ref)),
      ...created.map(({ subject }) => t`whatever a new ${fullName(subject)} does`),
      ...uniqueBy(remote, ({ item }) => item.uid).map(({ item }) => t`another cluster, through ${fullName(item)}`),
      ...distinct(effects.flatMap(({ breaks }) => breaks.map(({ from }) => from))).map(
        (item) => t`${fullName(item)}, which stays`,
      ),
      ...(effects.some(({ incomplete }) => incomplete) ? [t`what could not be read`] : []),
    ],
  };
}

/** Argo CD runs an Application's delete hooks in its destination, even if it prunes nothing. */
const hasDeleteHooks = ({ type, finalizers }: Item) =>
  typeName(type) === APPLICATIONS && finalizers.some((name) => /^(pre|post)-delete-finalizer\.argocd\./.test(name));

/** A destination that was not read is not known to be here. */
function destinationOf(application: Item, { bodies }: Facts) {
  const body = bodies.get(application.uid);
  const pruning = body && pruningOf(application, body);
  return { isHere: !!pruning && !pruning.remote, namespace: digText(body, 'spec', 'destination', 'namespace') };
}

/** A volume or snapshot content belongs to the namespace of its claim. */
function homeOf({ bodies }: Facts, ref: Ref | Item): string | undefined {
  const storage = storageKinds.find(({ data }) => is(ref, data));
  if (storage && 'uid' in ref) return digText(bodies.get(ref.uid), 'spec', storage.reference, 'namespace');
  return namespaceOf(ref);
}
