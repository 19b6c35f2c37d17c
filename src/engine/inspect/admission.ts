import { groupBy, groups, memoize, unique, uniqueBy } from '../../collections.ts';
import { type ApiError, isOutsideLimit, lacksPermission } from '../../kube/api/errors.ts';
import { getObject } from '../../kube/api/requests.ts';
import { bindingsOf, Crds, crdOf, isCustom } from '../../kube/builtins.ts';
import { type Item, typeName } from '../../kube/objects.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { take } from '../../kube/reading.ts';
import { dig, digList, digText } from '../../text/json.ts';
import { canTry, dryRun, type Trial } from '../actions/dry-run.ts';
import { type ConfiguredInterceptor, exemptionWrites, intercepts, readInterceptors } from '../interceptors.ts';
import { type Scope, type Write, writeKey } from '../scope.ts';
import type { Admission, Block } from '../snapshot.ts';
import { readNamespaceLimit } from './namespace-limit.ts';

/** Like writes are judged by a sample. Only when that shows a difference is each one tried. */
const SAMPLE = 10;

/** Finds what would stop each write, from the configuration and by dry runs. */
export async function inspectAdmission(
  reader: Reader,
  writes: Write[],
  namespaces: Map<string, Item>,
  scopes: Scope[],
): Promise<Admission> {
  const [{ interceptors, unread }, limit] = await Promise.all([
    reader.once(readInterceptors),
    reader.once(readNamespaceLimit),
  ]);
  const onLoan = uniqueBy(
    interceptors.filter((interceptor) => interceptor.onLoan).map(({ item }) => item),
    ({ uid }) => uid,
  );
  const admission: Admission = { blocks: [], invalid: [], unconverted: [], unread, onLoan };
  if (limit) Object.assign(admission, { limit, denied: new Map() });
  const found: (Omit<Block, 'writes'> & { write: Write })[] = [];
  const findCrd = async ({ type }: Item) => take(await reader.get(crdOf(type)), () => unread.push(typeName(Crds)))[0];

  /** What has to be edited to get past a policy that lacks its parameters. */
  const unconfigured = memoize(
    async (policy: ConfiguredInterceptor, binding?: string): Promise<ConfiguredInterceptor> => {
      const type = bindingsOf(policy.item.type);
      const [item] = binding
        ? take(await reader.get({ type, name: binding }), () => unread.push(typeName(type)))
        : [policy.item];
      return item ? { ...policy, item, unconfigured: true } : policy;
    },
    (policy, binding) => `${policy.item.uid} ${binding}`,
  );

  /** The webhook or policy that stopped a write's dry run, or else a write like it in the run before. */
  function refusalOf({ verb, ref, target }: Write, error?: ApiError) {
    if (error?.interceptor) return { by: error.interceptor, message: error.summary };
    return scopes[target ?? -1]?.memory.refused?.find((one) => one.verb === verb && one.type === typeName(ref.type));
  }

  async function judge(write: Write, matching: ConfiguredInterceptor[], trial?: Trial): Promise<void> {
    const { error } = trial ?? {};
    const { member } = write;
    const block = (interceptor: ConfiguredInterceptor, failure: Block['failure'], message?: string) =>
      found.push({ interceptor, failure: interceptor.dead ? 'dead' : failure, message, write });
    // An error gives only a name, and a mutating and a validating webhook often share theirs.
    const refusal = refusalOf(write, error);
    const byName = (among: ConfiguredInterceptor[]) => among.filter(({ name }) => name === refusal?.by.name);
    const named = byName(matching).length || !error?.interceptor ? byName(matching) : byName(interceptors);
    if (refusal) {
      const { failure, binding } = refusal.by;
      for (const one of named)
        block(failure === 'unconfigured' ? await unconfigured(one, binding) : one, failure, refusal.message);
    }

    // A dry run reports one failure. A webhook that is dead, or shares an unreachable backend, would be the next.
    const sameBackend = (interceptor: ConfiguredInterceptor) =>
      error?.interceptor?.failure === 'unreachable' && named.some(({ backend }) => backend === interceptor.backend);
    for (const interceptor of matching.filter((other) => !named.includes(other) && other.kind === 'webhook')) {
      const passed = trial && !error && !interceptor.onLoan;
      if (interceptor.failsClosed && !passed && (interceptor.dead || sameBackend(interceptor)))
        block(interceptor, 'unreachable');
      if (!interceptor.failsClosed && !interceptor.dead && (trial?.milliseconds ?? 0) >= interceptor.timeout)
        block(interceptor, 'slow');
    }

    const mutators = matching.filter((interceptor) => interceptor.mutating && !interceptor.dead);
    if (trial?.readded) for (const interceptor of mutators) block(interceptor, 're-adds');
    if (error && lacksPermission(error)) {
      admission.notProbed ??= error.summary;
      admission.denied?.set(writeKey(write), error.summary);
    }
    if (!member) return;

    const unconverted = error?.stored === 'conversion';
    if (unconverted || (write.verb !== 'CREATE' && isReadThroughOtherVersion(reader, member.item))) {
      admission.unconverted.push({ member, writable: !unconverted, crd: await findCrd(member.item) });
    }
    if (
      error?.status !== 422 ||
      error.interceptor ||
      !write.finalizer ||
      /metadata\.(uid|finalizers)/.test(error.summary)
    )
      return;
    const custom = isCustom(member.item.type);
    const crd = custom ? await findCrd(member.item) : undefined;
    const mended = crd && (await findRepair(reader, write, crd, error));
    if (!mended?.repair && mutators.length)
      for (const interceptor of mutators) block(interceptor, 'spoils', error.summary);
    else if (mended) admission.invalid.push({ member, crd, ...mended });
  }

  async function judgeAll(all: Write[]): Promise<void> {
    const matched = all.map((write) => ({
      write,
      matching: interceptors.filter((interceptor) => intercepts(interceptor, write, namespaces)),
    }));
    const alike = groups(matched, ({ write, matching }) =>
      [
        write.verb,
        typeName(write.ref.type),
        write.subresource,
        write.finalizer,
        canTry(write),
        ...matching.map((interceptor) => interceptors.indexOf(interceptor)),
      ].join(),
    );
    await Promise.all(
      alike.map(async (group) => {
        const { write: first, matching } = group[0];
        const writes = group.map(({ write }) => write);
        const trials = await tryOut(reader, writes, matching.length > 0 || unread.length > 0, first);
        await Promise.all(writes.map((write, index) => judge(write, matching, trials[index] ?? trials[0])));
      }),
    );
  }
  await judgeAll(writes);
  // Exempting from a webhook is a write too, and a policy can guard against it.
  await judgeAll(exemptionWrites(found, scopes));

  admission.blocks = groups(found, ({ interceptor }) => interceptor).map((same) => ({
    ...(same.find(({ message }) => message) ?? same[0]),
    writes: unique(same.map(({ write }) => write)),
  }));
  return admission;
}

const isReadThroughOtherVersion = (reader: Reader, { type }: Item) =>
  type.version !== (reader.served(typeName(type))?.version ?? type.version);

async function tryOut(reader: Reader, writes: Write[], intercepted: boolean, first: Write): Promise<Trial[]> {
  const custom = isCustom(first.ref.type);
  if (
    !canTry(first) ||
    !(intercepted || first.finalizer || (custom && isReadThroughOtherVersion(reader, first.ref as Item)))
  )
    return [];
  const attempt = (some: Write[]) => Promise.all(some.map((write) => dryRun(reader.cluster.kube, write)));
  const sample = await attempt(writes.slice(0, intercepted || custom ? SAMPLE : 1));
  // A webhook that hangs does so for every object, and must not be waited for once for each.
  const particular = ({ error, readded }: Trial) =>
    readded || error?.status === 422 || error?.interceptor?.failure === 'denies' || (error && isOutsideLimit(error));
  return sample.some(particular) ? [...sample, ...(await attempt(writes.slice(sample.length)))] : sample;
}

const MOST_TRIALS = 16;

/**
 * Searches, by dry runs, for field values with which the schema accepts the finalizer's removal. It is tried only for
 * an object's last finalizer: then the repaired object is never stored, and no controller can act on a made-up value.
 */
async function findRepair(reader: Reader, write: Write, crd: Item, error: ApiError) {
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
