import { flatMapAsync, unique } from '../../collections.ts';
import { referencesInto } from '../../engine/graph/edges/services.ts';
import type { ServedType } from '../../kube/api/discovery.ts';
import { findType, namesOf } from '../../kube/api/discovery.ts';
import { listObjects } from '../../kube/api/list.ts';
import { getObject, METADATA } from '../../kube/api/requests.ts';
import { Crds, isCustom, Namespaces } from '../../kube/builtins.ts';
import { is, type Ref, type ResourceType, toItem, typeName } from '../../kube/objects.ts';
import { hiddenInstances, namespaceContent, unservedCrds } from '../../kube/reader/contents.ts';
import { checkSize } from '../../kube/reader/listing.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { decodable, isAbsent, itemsOrThrow, merge } from '../../kube/reading.ts';
import { hasFreeNames, listedNames } from '../../syntax/names.ts';
import { nearest } from '../../syntax/table.ts';
import { type ObjectRequest, spellings, type Target, targetOf } from '../../syntax/target.ts';
import { parseDuration } from '../../syntax/values.ts';
import { requestWords } from '../../syntax/words.ts';
import { Problem, request, type Text, t } from '../../text/text.ts';
import { releaseOf } from '../helm/inspect/flux.ts';
import type { ResolveOptions } from '../kind.ts';

export async function resolveObjects(reader: Reader, asked: ObjectRequest, options: ResolveOptions): Promise<Target[]> {
  const missing = (text: Text): [] => {
    if (options.missing === 'skip') return [];
    throw new Problem(text);
  };
  const type = findType(reader.discovery, asked.type);
  if (!type) return missing(await unknownType(reader, asked.type));
  const namespace = type.namespaced ? (asked.namespace ?? options.defaultNamespace) : undefined;
  if (type.namespaced && !namespace) {
    throw new Problem(t`${type.kind} objects live in namespaces. Add ${'-n NAMESPACE'}.`, 'usage');
  }
  const refs =
    asked.kind === 'selected'
      ? await selected(reader, type, namespace, asked)
      : await named(reader, type, namespace, await meantNames(reader, type, asked.names), missing);
  if (!refs.length && asked.kind === 'selected') {
    const none = t`No ${type.kind}${namespace ? t` in ${namespace}` : []}${asked.selector ? t` with ${asked.selector}` : []}`;
    if (asked.olderThan) return missing(t`${none} is older than ${asked.olderThan} or is being deleted.`);
    return missing(
      t`${none} is being deleted. ${'--all'} and ${'-l'} select only what is; name an object to begin its deletion.`,
    );
  }
  checkSize(reader.cluster.rules, refs.length);
  const releases = await flatMapAsync(refs, (ref) => releaseOf(reader, ref));
  return [...refs.map(targetOf), ...releases];
}

async function selected(
  reader: Reader,
  type: ServedType,
  namespace: string | undefined,
  { selector, olderThan }: { selector?: string; olderThan?: string },
) {
  const { kube } = reader.cluster;
  const items = await listObjects(kube, type, { namespace, labelSelector: selector }, (m) => toItem(type, m));
  const age = parseDuration(olderThan ?? '') ?? Infinity;
  return items.filter(({ deletedAt, createdAt }) => deletedAt !== undefined || kube.now() - createdAt >= age);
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
    const items = itemsOrThrow(decodable(found));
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
  const left = merge(await Promise.all([namespaceContent(reader, ref.name), referencesInto(reader, ref.name)]));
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
  if (spelled === spellings.restore.word) {
    return t`To undo a deletion, give its plan's id of eight hex digits, as in ${request(['restore', '7f3a9c21'])}. Only ${'unstick restore'} in a terminal takes a file.`;
  }
  if (spelled === spellings.backup.word) {
    return t`To delete one of unstick's backups, add ${'--purge'}. To print one, run ${'unstick backup ID'} in a terminal.`;
  }
  const near = nearest(spelled, reader.discovery.types.flatMap(namesOf));
  const failed = reader.discovery.failed[0];
  return t`The cluster serves no type ${spelled}${failed ? t` (though ${failed} is not answering)` : []}. ${near ? t`Did you mean ${near}?` : t`${'kubectl api-resources'} lists those it does.`}`;
}

/** Reads `a,b` as two names, and drops stray spaces, only for a type in which no object can have such a name. */
async function meantNames({ cluster }: Reader, type: ResourceType, typed: string[]): Promise<string[]> {
  const listed = unique(typed.flatMap(listedNames));
  const same = listed.length === typed.length && listed.every((name, at) => name === typed[at]);
  if (same || hasFreeNames(typeName(type)) || !listed.length || listed.some((name) => !/^\w/.test(name))) return typed;
  // A custom type without a CRD is an extension server's, which has its own rules for names.
  const strict = !isCustom(type) || (await getObject(cluster.kube, { type: Crds, name: typeName(type) }, METADATA));
  return strict ? listed : typed;
}
