import { groups, uniqueBy } from '../collections.ts';
import { type Manifest, type Ref, type ResourceType, refKey, typeName } from '../kube/objects.ts';
import { holdingOf } from '../kube/storage.ts';
import { requestWords } from '../syntax/words.ts';
import { list, listOf, quote, request, type Text, t, words } from '../text/text.ts';

/** A Kind in the plural, with its capitals. */
export function plural({ kind, resource }: ResourceType): string {
  const shared = [...kind.toLowerCase()].findIndex((letter, index) => letter !== resource[index]);
  const stem = shared < 0 ? kind.length : shared;
  return kind.slice(0, stem) + resource.slice(stem);
}

export const distinct = <T extends Ref>(refs: T[]): T[] => uniqueBy(refs, refKey);

/** "2 Kettles, 1 Secret". */
export function tally(refs: Ref[]): Text {
  const kinds = groups(distinct(refs), ({ type }) => typeName(type));
  const shown = kinds.length > 5 ? kinds.slice(0, 4) : kinds;
  const told = listOf(
    shown,
    (same) => t`${same.length} ${same.length === 1 ? same[0].type.kind : plural(same[0].type)}`,
    5,
  );
  const rest = kinds.slice(shown.length).flat();
  return rest.length ? t`${told} and ${rest.length} other objects` : told;
}

/** Where a plan spans several namespaces, says which one some objects share. */
export function placing(all: Ref[]): (refs: Ref[]) => Text {
  const spans = new Set(all.flatMap(({ namespace }) => namespace ?? [])).size > 1;
  return ([first, ...rest]) =>
    spans && first?.namespace && rest.every(({ namespace }) => namespace === first.namespace)
      ? t` (in ${first.namespace})`
      : [];
}

export const qualified = ({ name, namespace }: Omit<Ref, 'type'>): string =>
  namespace ? `${namespace}/${name}` : name;

/** "Kettle one, two" while there are few of one kind, and a tally otherwise. */
export function named(refs: Ref[]): Text {
  const all = distinct(refs);
  const [first] = all;
  if (!first || all.length > 3 || all.some(({ type }) => type.kind !== first.type.kind)) return tally(all);
  const together = all.every(({ namespace }) => namespace === first.namespace);
  return t`${first.type.kind} ${list(all.map((ref) => (together ? ref.name : qualified(ref))))}`;
}

/** One object with its namespace, for something outside the target. */
export const fullName = (ref: Ref): Text => t`${ref.type.kind} ${qualified(ref)}`;

/** "shop/data (50Gi)". A volume or snapshot content is known by its claim. Its own name is added unless it is generated. */
export function dataName(ref: Ref, body: Manifest | undefined): Text {
  const { claim, size } = holdingOf(ref, body);
  const isChosen = claim && !/[0-9a-f]{8}-[0-9a-f]{4}-/.test(ref.name);
  const details = list([...(size ? [size] : []), ...(isChosen ? [ref.name] : [])]);
  return t`${qualified(claim ?? ref)}${details.length ? t` (${details})` : []}`;
}

/** Makes the function that names some of these in that way. */
export function dataNames(all: { item: Ref; body: Manifest }[]): (refs: Ref[]) => Text {
  const bodies = new Map(all.map(({ item, body }) => [refKey(item), body]));
  return (refs) => listOf(distinct(refs), (ref) => dataName(ref, bodies.get(refKey(ref))));
}

/** Picks the form that agrees with the number of objects. */
export const agree = (refs: Ref[], one: string, many: string): Text => words(distinct(refs).length === 1 ? one : many);

/** The command that makes this object a target. */
export const askFor = ({ type, name, namespace }: Ref): Text =>
  request(requestWords({ kind: 'object', type: typeName(type), name, namespace }));

/** An object as kubectl's arguments. */
export const forKubectl = ({ type, name, namespace }: Ref): string =>
  `${quote(`${typeName(type)}/${name}`)}${namespace ? ` -n ${quote(namespace)}` : ''}`;

export const timeOfDay = (at: number): Text =>
  words(`${new Date(at).toISOString().slice(0, 19).replace('T', ' ')} UTC`);
