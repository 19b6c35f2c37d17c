import { isCustom } from '../kube/builtins.ts';
import { type Item, type Manifest, type ResourceType, toItem } from '../kube/objects.ts';
import { listAs } from '../kube/reader/listing.ts';
import { isSwept, type Reader } from '../kube/reader/reader.ts';
import { isServedToNobody, merge, type Reading, readingOf } from '../kube/reading.ts';

// A custom resource can name a claim or a class in any field, as a stopped virtual machine or a paused database does.

/** The texts at any depth of a value that pass the test, which also gets the key of each. */
export function textsIn(value: unknown, test: (text: string, key: string) => boolean, key = ''): string[] {
  if (typeof value === 'string') return test(value, key) ? [value] : [];
  return Object.entries(value ?? {}).flatMap(([inner, child]) =>
    textsIn(child, test, Array.isArray(value) ? key : inner),
  );
}

export const customTypes = ({ discovery }: Reader): ResourceType[] =>
  discovery.types.filter((type) => isCustom(type) && isSwept(type));

/** What nobody can read, its operator cannot act on. */
export const unlessUnserved = <T>(reading: Reading<T>): Reading<T> =>
  reading.complete
    ? reading
    : readingOf(
        reading.seen,
        reading.unreadable.filter(({ reason }) => !isServedToNobody(reason)),
      );

/** Goes through whole objects, and keeps only what `find` gives for each. */
export async function mentionsIn<T>(
  { cluster }: Reader,
  types: ResourceType[],
  find: (body: Manifest, item: Item) => T | undefined,
  namespace?: string,
): Promise<Reading<T>> {
  const lists = types.map((type) =>
    listAs(cluster, type, { namespace, whole: true }, (body) => find(body, toItem(type, body))),
  );
  return unlessUnserved(merge(await Promise.all(lists)));
}
