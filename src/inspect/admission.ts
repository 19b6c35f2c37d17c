import { canTry, dryRun, type Trial } from '../kube/dry-run.ts';
import { lacksPermission } from '../kube/errors.ts';
import type { Admission, Block, Write } from '../model/admission.ts';
import { Crds, isCustom } from '../model/builtins.ts';
import { groups, unique, uniqueBy } from '../model/collections.ts';
import { crdOf } from '../model/crd.ts';
import { type Item, typeName } from '../model/objects.ts';
import { take } from '../model/reading.ts';
import { type ConfiguredGate, intercepts, readGates } from './gates.ts';
import type { Reader } from './reader.ts';
import { findRepair } from './repair.ts';

/** Like writes are judged by a sample. Only when that shows a difference is each one tried. */
const SAMPLE = 10;

/** Finds what would stop each write, from the configuration and by dry runs. */
export async function inspectAdmission(
  reader: Reader,
  writes: Write[],
  namespaces: Map<string, Item>,
): Promise<Admission> {
  const { gates, unread } = await reader.once(readGates);
  const onLoan = uniqueBy(
    gates.filter((gate) => gate.onLoan).map(({ item }) => item),
    ({ uid }) => uid,
  );
  const admission: Admission = { blocks: [], invalid: [], unconverted: [], unread, onLoan };
  const found: (Omit<Block, 'writes'> & { write: Write })[] = [];
  const findCrd = async ({ type }: Item) => take(await reader.get(crdOf(type)), () => unread.push(typeName(Crds)))[0];

  async function judge(write: Write, matching: ConfiguredGate[], trial?: Trial): Promise<void> {
    const { error } = trial ?? {};
    const { member } = write;
    const block = (gate: ConfiguredGate, failure: Block['failure'], message?: string) =>
      found.push({ gate, failure: gate.dead ? 'dead' : failure, message, write });
    // An error gives only a name, and a mutating and a validating webhook often share theirs.
    const byName = (among: ConfiguredGate[]) => among.filter(({ name }) => name === error?.gate?.name);
    const named = byName(matching).length ? byName(matching) : byName(gates);
    if (error?.gate) for (const gate of named) block(gate, error.gate.failure, error.summary);

    // A dry run reports one failure. A webhook that is dead, or shares an unreachable backend, would be the next.
    const sameBackend = (gate: ConfiguredGate) =>
      error?.gate?.failure === 'unreachable' && named.some(({ backend }) => backend === gate.backend);
    for (const gate of matching.filter((other) => !named.includes(other) && other.kind === 'webhook')) {
      const passed = trial && !error && !gate.onLoan;
      if (gate.failsClosed && !passed && (gate.dead || sameBackend(gate))) block(gate, 'unreachable');
      if (!gate.failsClosed && !gate.dead && (trial?.milliseconds ?? 0) >= gate.timeout) block(gate, 'slow');
    }

    const mutators = matching.filter((gate) => gate.mutating && !gate.dead);
    if (trial?.readded) for (const gate of mutators) block(gate, 're-adds');
    if (error && lacksPermission(error)) admission.notProbed ??= error.summary;
    if (!member) return;

    const unconverted = error?.stored === 'conversion';
    if (unconverted || (write.verb !== 'CREATE' && isReadThroughOtherVersion(reader, member.item))) {
      admission.unconverted.push({ member, writable: !unconverted, crd: await findCrd(member.item) });
    }
    if (error?.status !== 422 || error.gate || !write.finalizer || /metadata\.(uid|finalizers)/.test(error.summary))
      return;
    const custom = isCustom(member.item.type);
    const crd = custom ? await findCrd(member.item) : undefined;
    const mended = crd && (await findRepair(reader, write, crd, error));
    if (!mended?.repair && mutators.length) for (const gate of mutators) block(gate, 'spoils', error.summary);
    else if (mended) admission.invalid.push({ member, crd, ...mended });
  }

  const matched = writes.map((write) => ({
    write,
    matching: gates.filter((gate) => intercepts(gate, write, namespaces)),
  }));
  const alike = groups(matched, ({ write, matching }) =>
    [
      write.verb,
      typeName(write.ref.type),
      write.subresource,
      write.finalizer,
      canTry(write),
      ...matching.map((gate) => gates.indexOf(gate)),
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

  admission.blocks = groups(found, ({ gate }) => gate).map((same) => ({
    ...(same.find(({ message }) => message) ?? same[0]),
    writes: unique(same.map(({ write }) => write)),
  }));
  return admission;
}

const isReadThroughOtherVersion = (reader: Reader, { type }: Item) =>
  type.version !== (reader.served(typeName(type))?.version ?? type.version);

async function tryOut(reader: Reader, writes: Write[], gated: boolean, first: Write): Promise<Trial[]> {
  const custom = isCustom(first.ref.type);
  if (!canTry(first) || !(gated || first.finalizer || (custom && isReadThroughOtherVersion(reader, first.ref as Item))))
    return [];
  const attempt = (some: Write[]) => Promise.all(some.map((write) => dryRun(reader.cluster.kube, write)));
  const sample = await attempt(writes.slice(0, gated || custom ? SAMPLE : 1));
  // A webhook that hangs does so for every object, and must not be waited for once for each.
  const particular = ({ error, readded }: Trial) =>
    readded || error?.status === 422 || error?.gate?.failure === 'denies';
  return sample.some(particular) ? [...sample, ...(await attempt(writes.slice(sample.length)))] : sample;
}
