import { cachedOn, groupBy, memoize, uniqueBy } from '../../collections.ts';
import { isCustom } from '../../kube/builtins.ts';
import { type Item, type Manifest, type ResourceType, typeName } from '../../kube/objects.ts';
import { matchesGlob } from '../../text/glob.ts';
import { dig, digList } from '../../text/json.ts';
import { excerpt, redactIdentifier } from '../../text/redact.ts';
import { listOf, type Text, t, words } from '../../text/text.ts';
import type { Catalogue, Condition, Operator } from './types.ts';

/** Thousands of objects ask about the same finalizer. */
const finderIn = cachedOn(({ operators }: Catalogue) =>
  memoize(
    (finalizer: string, type: string) =>
      operators.find(
        ({ finalizers, types = ['*'] }) =>
          finalizers.some((glob) => matchesGlob(glob, finalizer)) && types.some((glob) => matchesGlob(glob, type)),
      ),
    (finalizer, type) => `${type} ${finalizer}`,
  ),
);

export const knownOperator = (
  catalogue: Catalogue,
  finalizer: string,
  type: Pick<ResourceType, 'group' | 'resource'>,
): Operator | undefined => finderIn(catalogue)(finalizer, typeName(type));

/** Helm puts a release's name in front, so `prod-cert-manager` counts as `cert-manager`. `cert-manager-webhook` does not. */
export const isWorkloadOf = ({ workloads = [] }: Operator, name: string): boolean =>
  workloads.some((glob) => matchesGlob(glob, name) || matchesGlob(`*-${glob}`, name));

/** Whether a container, command or image of this name does the operator's cleanups for it. */
export const isDelegateOf = ({ delegates = [] }: Operator, program: string): boolean =>
  delegates.some((glob) => matchesGlob(glob, program));

/** Some of a row's text, such as its name. What a user wrote is only ever shown literally. */
export const rowText = ({ custom }: Operator, text: string): Text => (custom ? t`${text}` : words(text));

/** What a field holds, as text: its value, a list's elements, or a mapping's keys. Undefined if it is not set. */
export function wordsAt(body: unknown, field: string): string[] | undefined {
  const found = valuesAt(body, segments(field));
  return found.length ? found.flatMap(partsOf).map(String) : undefined;
}

function partsOf(value: unknown): unknown[] {
  if (Array.isArray(value)) return value;
  return value && typeof value === 'object' ? Object.keys(value) : [value];
}

export function holds(condition: Condition, body: unknown): boolean {
  const { field, is, isNot, and } = condition;
  const actual = wordsAt(body, field) ?? (condition.default === undefined ? [] : [condition.default]);
  const listed = (is ?? isNot ?? []).some((value) => actual.includes(String(value)));
  return (is ? listed : !listed) && (!and || holds(and, body));
}

/** Keys of labels and annotations have dots in them, so all that follows either word is one key. */
export function segments(path: string): string[] {
  const [, head, key] = /^(metadata\.(?:annotations|labels))\.(.+)$/.exec(path) ?? [];
  return head && key ? [...head.split('.'), key] : path.split('.');
}

/** All that a path leads to. `*` stands for every element of a list. */
export function valuesAt(value: unknown, path: string[]): unknown[] {
  const star = path.indexOf('*');
  if (star < 0) return [dig(value, ...path)].filter((found) => found !== undefined && found !== null);
  return digList(value, ...path.slice(0, star)).flatMap((child) => valuesAt(child, path.slice(star + 1)));
}

/** Beyond this many objects of a kind, the identifiers are left to the backup. */
export const ITEMISED = 50;

/** Whether each of so many objects has to be read, for its identifiers or for a field that its row asks about. */
export const needsBodies = (operator: Operator | undefined, count: number): boolean =>
  count <= ITEMISED || Boolean(operator?.identifiers ?? operator?.unless ?? operator?.waitsFor ?? operator?.takes);

/** The values that name one thing outside the object, by label. */
export type Identified = Map<string, string>;

/** One entry for each element that the identifiers run over, each with the identifiers that the whole object has. */
export function identify({ identifiers = {} }: Operator, body: unknown): Identified[] {
  const all = Object.entries(identifiers).map(([label, dotted]) => {
    const path = segments(dotted);
    const cut = path.lastIndexOf('*') + 1;
    return { label, elements: path.slice(0, cut), field: path.slice(cut) };
  });
  const read = (element: unknown, some: typeof all) =>
    some.flatMap(({ label, field }): [string, string][] => {
      const value = dig(element, ...field);
      return typeof value === 'number' || typeof value === 'bigint' || (typeof value === 'string' && value)
        ? [[label, redactIdentifier(String(value))]]
        : [];
    });
  const byElements = groupBy(all, ({ elements }) => elements.join());
  const common = read(body, byElements.get('') ?? []);
  byElements.delete('');
  const each = [...byElements.values()].flatMap((same) =>
    valuesAt(body, same[0].elements).map((one) => read(one, same)),
  );
  return (each.length ? each : [[]]).map((own) => new Map([...common, ...own])).filter(({ size }) => size);
}

export const describeIdentified = (operator: Operator, identified: Identified[]): Text =>
  listOf(
    identified,
    (values) => listOf([...values], ([label, value]) => t`${rowText(operator, label)} ${value}`, 8),
    20,
  );

export type Cleanup =
  | { kind: 'unknown' }
  | { kind: 'nothing' }
  /** `what` reads on from "its controller deletes". `identifiers` may be empty. */
  | { kind: 'deletes'; what: Text; identifiers: Text; isPossible?: boolean };

/** The object's own setting that switches its cleanup off. Without a body, none is known to. */
export const switchedOffBy = ({ unless = [] }: Operator, body: Manifest | undefined): Condition | undefined =>
  body && unless.find((condition) => holds(condition, body));

/** What a row says that its controller deletes. Undefined if it does not say. */
export function deletedBy({ guard, deletes = guard ? 'nothing' : undefined }: Operator): string | undefined {
  return deletes?.toLowerCase() === 'nothing' ? 'nothing' : deletes;
}

/** What a finalizer's controller would delete outside the object if its cleanup ran. */
export function cleanupOf(catalogue: Catalogue, finalizer: string, item: Item, body: Manifest | undefined): Cleanup {
  const operator = knownOperator(catalogue, finalizer, item.type);
  const what = operator && (switchedOffBy(operator, body) ? 'nothing' : deletedBy(operator));
  if (!operator || !what) return { kind: 'unknown' };
  // A row that could not be read may say otherwise.
  if (what === 'nothing') return { kind: catalogue.unread ? 'unknown' : 'nothing' };
  return {
    kind: 'deletes',
    what: rowText(operator, what),
    identifiers: describeIdentified(operator, identify(operator, body)),
    isPossible: operator.hasWiderSettings,
  };
}

const DEPTH = 5;
const SHOWN = 8;
const isIdentifier = (key: string) =>
  /^(id|arn|self_?link)$|[_-](id|arn)$/i.test(key) || /[a-z\d](I[dD]|Arn|ARN)s?$/.test(key);
/** Some credentials are called ids, such as Vault's secret id. An ARN only ever names something. */
const mayBeSecret = (key: string) =>
  /secret|token|passw|credential|access_?key|session/i.test(key) && !/arn$/i.test(key);

function* search(value: unknown, key: string, depth: number): Generator<[string, string]> {
  if (value && typeof value === 'object') {
    if (depth === DEPTH || key === 'conditions' || mayBeSecret(key)) return;
    for (const [inner, child] of Object.entries(value))
      yield* search(child, Array.isArray(value) ? key : inner, depth + 1);
  } else if (value && value !== true && !mayBeSecret(key) && (isIdentifier(key) || String(value).startsWith('arn:'))) {
    yield [key, String(value)];
  }
}

/** For an operator without a row: the fields of a status that evidently name something elsewhere. May be empty. */
export function evidentIdentifiers({ type }: Item, body: Manifest | undefined): Text {
  // What Kubernetes itself writes, such as a pod's container ids, is not the operator's.
  const found = isCustom(type) ? uniqueBy(search(body?.status, 'status', 0), ([, value]) => value) : [];
  return listOf(found, ([key, value]) => t`${excerpt(key, 60)} ${excerpt(value)}`, SHOWN);
}

/** The ARN or link of what an object itself stands for. A field such as `roleArn` only refers to something. */
export const ownIdentifiers = (body: Manifest): string[] =>
  [...search(body.status, 'status', 0)].flatMap(([key, value]) => (/^(arn|self_?link)$/i.test(key) ? value : []));
