import type { ServedType } from '../kube/discovery.ts';
import { listObjects } from '../kube/objects.ts';
import { Crds, Namespaces } from '../model/builtins.ts';
import { flatMapAsync, uniqueBy } from '../model/collections.ts';
import { nearest } from '../model/nearest.ts';
import { type Item, is, type Ref, toItem, typeName } from '../model/objects.ts';
import { Problem } from '../model/problem.ts';

import { decodable, insistOn, isAbsent, merge } from '../model/reading.ts';
import { type ObjectTarget, requestWords, type Target, type TargetRequest, targetWords } from '../model/target.ts';
import { request, type Text, t } from '../model/text.ts';
import { namespaceContent } from './contents.ts';
import { helmReleasesOf, releaseOf } from './flux.ts';
import { hiddenInstances, unservedCrds } from './hidden.ts';
import { checkSize } from './limits.ts';
import { meantNames } from './meant-names.ts';
import { pointersInto } from './pointers.ts';
import type { Reader } from './reader.ts';
import { findType, namesOf } from './type-names.ts';

export interface ResolveOptions {
  defaultNamespace?: string;
  /** What to do with a name or type that the cluster does not have. */
  missing?: 'refuse' | 'skip';
}

export const targetOf = (ref: Ref | Item): ObjectTarget => ({
  kind: 'object',
  type: typeName(ref.type),
  name: ref.name,
  namespace: ref.namespace,
  uid: 'uid' in ref ? ref.uid : undefined,
});

/** Turns what was typed into targets pinned by UID. */
export async function resolve(reader: Reader, requests: TargetRequest[], options: ResolveOptions): Promise<Target[]> {
  const missing = (text: Text): [] => {
    if (options.missing === 'skip') return [];
    throw new Problem(text);
  };
  const targets = await flatMapAsync(requests, async (asked): Promise<Target[]> => {
    // A deleted Flux HelmRelease and its release are one deletion, whichever is named.
    if (asked.kind === 'release') {
      const managers = asked.unlock || asked.keepHistory ? [] : insistOn(await helmReleasesOf(reader, asked));
      return [asked, ...managers.filter(({ deletedAt }) => deletedAt !== undefined).map(targetOf)];
    }
    const type = findType(reader.discovery, asked.type);
    if (!type) return missing(await unknownType(reader, asked.type));
    const namespace = type.namespaced ? (asked.namespace ?? options.defaultNamespace) : undefined;
    if (type.namespaced && !namespace) {
      throw new Problem(t`${type.kind} objects live in namespaces. Add ${'-n NAMESPACE'}.`, 'usage');
    }
    const refs =
      asked.kind === 'selected'
        ? await selected(reader, type, namespace, asked.selector)
        : await named(reader, type, namespace, await meantNames(reader, type, asked.names), missing);
    if (!refs.length && asked.kind === 'selected') {
      return missing(
        t`No ${type.kind}${namespace ? t` in ${namespace}` : []}${asked.selector ? t` with ${asked.selector}` : []} is being deleted. ${'--all'} and ${'-l'} select only what is; name an object to begin its deletion.`,
      );
    }
    checkSize(reader.cluster.rules, refs.length);
    const releases = await flatMapAsync(refs, (ref) => releaseOf(reader, ref));
    return [...refs.map(targetOf), ...releases];
  });
  return uniqueBy(targets, targetWords);
}

async function selected(reader: Reader, type: ServedType, namespace?: string, labelSelector?: string) {
  const items = await listObjects(reader.cluster.kube, type, { namespace, labelSelector }, (m) => toItem(type, m));
  return items.filter((item) => item.deletedAt !== undefined);
}

async function named(
  reader: Reader,
  type: ServedType,
  namespace: string | undefined,
  names: string[],
  missing: (text: Text) => [],
): Promise<Ref[]> {
  const refs = names.map((name) => ({ type, name, namespace }));
  reader.expect(refs);
  return flatMapAsync(refs, async (ref): Promise<Ref[]> => {
    const found = await reader.get(ref);
    const items = insistOn(decodable(found));
    if (items.length) return items;
    if (!found.complete || (await mayHaveLeftovers(reader, ref))) return [ref];
    const neighbours = await reader.list(type, namespace);
    const others = neighbours.complete ? neighbours.items : [];
    const near = nearest(
      ref.name,
      others.map(({ name }) => name),
    );
    const hint = near
      ? t`Did you mean ${request(requestWords(targetOf({ ...ref, name: near })))}?`
      : t`Check the name, the namespace and the cluster.`;
    const nothingLeft = is(ref, Namespaces) ? t`, and nothing is stranded under that name` : [];
    return missing(
      t`There is no ${type.kind} ${ref.name}${namespace ? t` in ${namespace}` : []}${nothingLeft}. ${hint}`,
    );
  });
}

/** A namespace or a CRD can be gone while its content, or what points into it, is not. */
async function mayHaveLeftovers(reader: Reader, ref: Ref): Promise<boolean> {
  if (is(ref, Crds)) return (await hiddenInstances(reader)).some(({ type }) => type === ref.name);
  if (!is(ref, Namespaces)) return false;
  const left = merge(await Promise.all([namespaceContent(reader, ref.name), pointersInto(reader, ref.name)]));
  const hidden = await hiddenInstances(reader, ref.name);
  // An APIService that is down would make every mistyped name a target.
  const isOnlyApiDown =
    !left.complete &&
    !left.seen.length &&
    !left.corrupt.length &&
    left.unreadable.every(({ reason }) => reason === 'unavailable');
  return hidden.length > 0 || !(isAbsent(left) || isOnlyApiDown);
}

async function unknownType(reader: Reader, spelled: string): Promise<Text> {
  const crds = await unservedCrds(reader);
  const unserved = crds.complete && crds.items.find(({ item }) => item.name.startsWith(spelled));
  if (unserved) {
    return t`${unserved.item.name} serves no version, so its objects cannot be addressed. Ask for their namespace, or ${request(['crd', unserved.item.name])}.`;
  }
  const near = nearest(spelled, reader.discovery.types.flatMap(namesOf));
  const failed = reader.discovery.failed[0];
  return t`The cluster serves no type ${spelled}${failed ? t` (though ${failed} is not answering)` : []}. ${near ? t`Did you mean ${near}?` : t`${'kubectl api-resources'} lists those it does.`}`;
}
