import { Problem, t } from '../text/text.ts';
import { Crds, Namespaces } from './builtins.ts';
import { type Item, is, type Ref } from './objects.ts';

/**
 * What a read found. Only one that succeeded has `items`, so no caller can take an empty list for absence without
 * saying what a failure means to it.
 */
export type Reading<T = Item> = { complete: true; items: T[] } | ({ complete: false; seen: T[] } & Gaps);

export interface Gaps {
  unreadable: Unreadable[];
  corrupt: CorruptValue[];
}

export const unreadReasons = [
  'forbidden',
  'unavailable',
  'unserved',
  'conversion',
  'storage',
  'too-large',
  'error',
] as const;

export interface Unreadable {
  /** `plural.group`, or a whole `group/version`. */
  type: string;
  /** `unavailable`: its APIService is down. `unserved`: its CRD serves no version. `storage`: a value is undecodable. */
  reason: (typeof unreadReasons)[number];
  message: string;
  /** The CRD of a type that serves no version. */
  crd?: Item;
}

export const isServedToNobody = (reason: Unreadable['reason']): boolean =>
  ['unavailable', 'conversion', 'unserved'].includes(reason);

/** A value in etcd that the API server cannot decode. */
export interface CorruptValue {
  ref: Ref;
  key: string;
  /** Known only with etcd access. */
  revision?: string;
  /** The API server would delete it on request. */
  deletable?: boolean;
  message: string;
}

/** Whether a step can be offered for it. A Namespace or CRD that went through the API would strand its content. */
export const isRemovable = ({ ref, revision, deletable }: CorruptValue): boolean =>
  !!revision || (!!deletable && !is(ref, Namespaces) && !is(ref, Crds));

export const readingOf = <T>(items: T[], unreadable: Unreadable[] = [], corrupt: CorruptValue[] = []): Reading<T> =>
  unreadable.length || corrupt.length
    ? { complete: false, seen: items, unreadable, corrupt }
    : { complete: true, items };

/** What was seen. `onGaps` is told if that may not be all. */
export function take<T>(reading: Reading<T>, onGaps: (gaps: Gaps) => void): T[] {
  if (reading.complete) return reading.items;
  onGaps(reading);
  return reading.seen;
}

/** What was seen, for a caller that passes the gaps on in another way, or concludes nothing from absence. */
export const seenIn = <T>(reading: Reading<T>): T[] => (reading.complete ? reading.items : reading.seen);

/** For a read without which the request cannot even be understood. */
export const itemsOrThrow = <T>(reading: Reading<T>): T[] =>
  take(reading, ({ unreadable: [gap], corrupt: [value] }) => {
    const [what = '', why = ''] = gap ? [gap.type, gap.message] : [value?.key, value?.message];
    const next =
      gap?.reason === 'forbidden' ? t`Run ${'unstick doctor'} to check the permissions.` : t`Ask again once it can.`;
    throw new Problem(t`${what} cannot be read: ${why}. ${next}`, 'unreadable');
  });

/** Works on what was seen, and keeps the gaps. */
export const refine = <T, U>(reading: Reading<T>, change: (items: T[]) => U[]): Reading<U> =>
  reading.complete ? readingOf(change(reading.items)) : { ...reading, seen: change(reading.seen) };

export const narrow = <T>(reading: Reading<T>, test: (item: T, index: number) => unknown): Reading<T> =>
  refine(reading, (items) => items.filter(test));

export function merge<T>(readings: Reading<T>[]): Reading<T> {
  const gaps: Gaps[] = [];
  return readingOf(
    readings.flatMap((reading) => take(reading, (some) => gaps.push(some))),
    gaps.flatMap(({ unreadable }) => unreadable),
    gaps.flatMap(({ corrupt }) => corrupt),
  );
}

export const isAbsent = (reading: Reading<unknown>): boolean => reading.complete && !reading.items.length;

/** For a search of what else would be deleted. Nothing can delete an undecodable value, so it is no gap there. */
export const decodable = <T>(reading: Reading<T>): Reading<T> =>
  reading.complete ? reading : readingOf(reading.seen, reading.unreadable);

/** For a caller that reports in another way what the credentials may not read. */
export const permitted = <T>(reading: Reading<T>): Reading<T> =>
  reading.complete
    ? reading
    : readingOf(
        reading.seen,
        reading.unreadable.filter(({ reason }) => reason !== 'forbidden'),
        reading.corrupt,
      );

export const servesNoVersion = (crd: Item): Unreadable => ({
  type: crd.name,
  reason: 'unserved',
  message: 'its CRD serves no version',
  crd,
});
