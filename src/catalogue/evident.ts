import { uniqueBy } from '../data/collections.ts';
import { isCustom } from '../kubernetes/builtins.ts';
import type { Item, Manifest } from '../kubernetes/objects.ts';
import { excerpt } from '../text/redact.ts';
import { listOf, type Text, t } from '../text/text.ts';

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
