import { unique, uniqueBy } from '../../../collections.ts';
import { APPLICATIONS, pruningOf } from '../../../controllers/gitops/deployers.ts';
import { Events, Namespaces, namespaceOf } from '../../../kube/builtins.ts';
import { type Item, is, type Manifest, type Ref, refKey, typeName } from '../../../kube/objects.ts';
import { holdingOf, standsForData } from '../../../kube/storage.ts';
import { digText } from '../../../text/json.ts';
import { excerpt } from '../../../text/redact.ts';
import { t } from '../../../text/text.ts';
import { distinct, fullName } from '../../phrases.ts';
import { mayBeSpared, type Snapshot } from '../../snapshot.ts';
import type { Facts, Kept, Operation } from '../finding.ts';
import { type DataName, type Impact, objectName, type Reach } from '../types.ts';
import { whatIsLost } from './breaks.ts';
import type { Effects, Elsewhere } from './effects.ts';

/** The effects of several targets or operations together, with each thing once. */
export function sum(several: Effects[]) {
  const all = <T>(pick: (effects: Effects) => T[], keyOf: (value: T) => string) =>
    uniqueBy(several.flatMap(pick), keyOf);
  const uid = (item: Item) => item.uid;
  return {
    objects: all(
      ({ objects }) => objects.filter(({ item }) => !is(item, Events)),
      ({ item }) => item.uid,
    ),
    data: all(({ data }) => data, uid),
    abandoned: all(({ abandoned }) => abandoned, uid),
    pods: all(({ service }) => service.pods, uid),
    loadBalancers: all(({ service }) => service.loadBalancers, uid),
    callers: all(
      ({ service }) => service.callers,
      ({ item }) => item.uid,
    ),
    elsewhere: all(
      ({ elsewhere }) => elsewhere,
      ({ item, finalizer }) => item.uid + finalizer,
    ),
    breaks: unique(several.flatMap(({ breaks }) => breaks)),
    released: all(({ released }) => released, uid),
    unasked: all(({ unasked }) => unasked, uid),
    incomplete: several.some(({ incomplete }) => incomplete),
  };
}

export type Sum = ReturnType<typeof sum>;

/** Names what the cautions say in sentences. `coversAll`: no target is left out of these effects. */
export function impactOf(snapshot: Snapshot, effects: Effects[], kept: Kept[], coversAll: boolean): Impact {
  const { incomplete, objects, data, abandoned, pods, loadBalancers, callers, elsewhere, breaks } = sum(effects);
  const unsure = new Set([...abandoned, ...objects.flatMap(({ item, isPossible }) => (isPossible ? item : []))]);
  return {
    complete: coversAll && !incomplete,
    objects: objects.map(({ item }) => objectName(item)),
    data: data.map((item) => ({
      ...withClaim(item, snapshot.bodies.get(item.uid)),
      ...((unsure.has(item) || mayBeSpared(snapshot, item)) && { isPossible: true }),
    })),
    kept: uniqueBy(kept, ({ item }) => item.uid).map(({ item, body, until }) => ({ ...withClaim(item, body), until })),
    pods: pods.map(objectName),
    loadBalancers: loadBalancers.map(objectName),
    callers: callers.map(({ item }) => objectName(item)),
    breaks: uniqueBy(breaks, (one) => one.from.uid + whatIsLost(one)).map((one) => ({
      object: objectName(one.from),
      loses: whatIsLost(one),
      sure: !one.isPossible,
    })),
    elsewhere: elsewhere.map((effect) => ({
      kind: effect.kind,
      object: objectName(effect.item),
      finalizer: effect.finalizer,
      ...particulars(effect),
    })),
  };
}

function withClaim(item: Item, body: Manifest | undefined): DataName {
  const { claim, size } = holdingOf(item, body);
  return { ...objectName(item), claim: claim && objectName(claim), size };
}

function particulars(effect: Elsewhere) {
  switch (effect.kind) {
    case 'unknown':
      return {};
    case 'deletes':
      return { what: effect.what, identifiers: effect.identifiers.length ? effect.identifiers : undefined };
    case 'prunes': {
      const { remote, release, objects } = effect.pruning;
      return { cluster: excerpt(remote?.cluster ?? ''), release: release?.name, objects };
    }
  }
}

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
      ...uniqueBy(created, ({ subject }) => subject.type.kind).map(
        ({ subject }) => t`whatever a new ${fullName(subject)} does`,
      ),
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

/** A volume or snapshot content belongs to the namespace of its claim, and so does what serves one namespace alone. */
function homeOf({ bodies, graph, scopes }: Facts, ref: Ref | Item): string | undefined {
  if (!('uid' in ref)) return namespaceOf(ref);
  if (!standsForData(ref))
    return namespaceOf(ref) ?? scopes.find(({ exclusive }) => exclusive?.includes(ref.uid))?.target.namespace;
  return holdingOf(ref, bodies.get(ref.uid) ?? graph.to(ref, 'keeps')[0]?.body).claim?.namespace;
}
