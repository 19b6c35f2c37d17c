import { dryRun } from '../../cluster/dry-run.ts';
import type { ApiError } from '../../cluster/errors.ts';
import { getObject } from '../../cluster/objects.ts';
import { groupBy, unique } from '../../data/collections.ts';
import { dig, digList, digText } from '../../data/dig.ts';
import type { Item } from '../../kubernetes/objects.ts';
import type { Write } from '../../model/scope.ts';
import type { Reader } from '../reads/reader.ts';

const MOST_TRIALS = 16;

/**
 * Searches, by dry runs, for field values with which the schema accepts the finalizer's removal. It is tried only for
 * an object's last finalizer: then the repaired object is never stored, and no controller can act on a made-up value.
 */
export async function findRepair(reader: Reader, write: Write, crd: Item, error: ApiError) {
  const { kube } = reader.cluster;
  const versions = digList(await getObject(kube, crd), 'spec', 'versions');
  const schema = dig(
    versions.find((version) => digText(version, 'name') === write.ref.type.version),
    'schema',
    'openAPIV3Schema',
  );
  const fields = faultyFields(schema, error);
  if (write.member?.item.finalizers.length !== 1) return { fields };

  let trials = 0;
  async function search(chosen: [string, unknown][], remaining: string[]): Promise<[string, unknown][] | undefined> {
    for (const field of remaining.filter((name) => !chosen.some(([done]) => done === name))) {
      for (const value of candidates(schemaAt(schema, field))) {
        if (trials++ >= MOST_TRIALS) return undefined;
        const next: [string, unknown][] = [...chosen, [field, value]];
        const trial = await dryRun(kube, write, { also: nest(next) });
        if (!trial.error) return next;
        const faulty = faultyFields(schema, trial.error);
        const deeper = !faulty.includes(field) && (await search(next, faulty));
        if (deeper) return deeper;
      }
    }
    return undefined;
  }
  const repair = await search([], fields);
  return repair ? { fields: repair.map(([field]) => field), repair: nest(repair) } : { fields };
}

const schemaAt = (schema: unknown, field: string) =>
  dig(
    schema,
    ...field
      .split('.')
      .filter(Boolean)
      .flatMap((key) => ['properties', key]),
  );

/** The fields that an error names, or, where it names an object, those that the object's rules read. */
function faultyFields(schema: unknown, error: ApiError): string[] {
  const named = (error.raw.details?.causes ?? []).map(({ field = '' }) => field.replace(/<nil>|\[.*/, ''));
  const fields = named.flatMap((field) => {
    const rules = digList(schemaAt(schema, field), 'x-kubernetes-validations').map((entry) => digText(entry, 'rule'));
    const read = [...rules.join(' ').matchAll(/self((?:\.\w+)+)(?![\w(])/g)].map(([, path]) =>
      `${field}${path}`.replace(/^\./, ''),
    );
    return read.length ? read : [field];
  });
  return unique(fields).filter((field) => field && !/^(metadata|apiVersion|kind)\b/.test(field));
}

/** Leaving the field out comes last, since a rule that reads it then fails too. */
function candidates(schema: unknown): unknown[] {
  const byType: Record<string, unknown[]> = {
    integer: [1, 0],
    number: [1, 0],
    boolean: [false, true],
    string: ['unstick'],
  };
  const offered = [dig(schema, 'default'), digList(schema, 'enum')[0], dig(schema, 'minimum')];
  return unique([
    ...offered.filter((value) => value !== undefined),
    ...(byType[digText(schema, 'type') ?? ''] ?? []),
    null,
  ]);
}

function nest(entries: [string, unknown][]): object {
  const children = groupBy(entries, ([field]) => field.split('.')[0] ?? '');
  return Object.fromEntries(
    [...children].map(([key, group]) => {
      const leaf = group.find(([field]) => field === key);
      return [key, leaf ? leaf[1] : nest(group.map(([field, value]) => [field.slice(key.length + 1), value]))];
    }),
  );
}
