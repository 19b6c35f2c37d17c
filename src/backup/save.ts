import { once } from 'node:events';
import { createGzip } from 'node:zlib';
import { groupBy, unique, uniqueBy } from '../collections.ts';
import { withoutExemptions } from '../engine/actions/exemptions.ts';
import type { Node } from '../engine/plan/order/graph.ts';
import type { Planned } from '../engine/plan/plan.ts';
import type { RunContext } from '../engine/run/context.ts';
import type { Results } from '../engine/run/results.ts';
import { firstInLineage } from '../engine/scope.ts';
import type { Kube } from '../kube/api/client.ts';
import { usableEtcd } from '../kube/api/cluster.ts';
import { ApiError, asApiError } from '../kube/api/errors.ts';
import { eachManifest } from '../kube/api/list.ts';
import { deleteObject, getObject, METADATA } from '../kube/api/requests.ts';
import { Events, isAdmission, Secrets } from '../kube/builtins.ts';
import { type Item, is, type Manifest, toItem } from '../kube/objects.ts';
import { stringifyExact } from '../text/json.ts';
import { byteSize, Problem, type Text, t } from '../text/text.ts';
import { type BackupPlace, type BatchName, CHECKSUM, intoParts, partRef, readBackup, writeBatch } from './secrets.ts';
import { lackOfRoom, overLimit, USE_A_FILE } from './size.ts';
import { listParts } from './stored.ts';
import { inFile } from './to-file.ts';
import { contentOf, type Entry, GZIP, identityOf, noteSaved, type Saved, type Why } from './types.ts';

/** `hasNews`: there is something to say of the object, even if it is unchanged. */
type Unsaved = Pick<ToSave, 'keys'> & { objects: (WantedCopy & { outlived?: string[]; hasNews?: boolean })[] };

/** A plan's backup. It only grows: an object that has changed gets another copy, and the earlier ones stay. */
export async function openBackup(context: RunContext, resumed: boolean) {
  const { cluster, kube, backupFile } = context;
  const { saved, addBatch } = backupFile ? inFile(context, backupFile) : await inCluster(context, resumed);
  /** For each UID that this attempt has read, or looked for in vain, the version that it had been inspected at. */
  const lookedAt = new Map<string, string>();
  let swept: Promise<unknown> | undefined;

  /** The saved objects that have gone before the Namespace, CRD or owner that was to take them, by the UID of that. */
  function goneEarly({ objects, isComplete }: ToSave) {
    const present = new Set(objects.map(({ item }) => item.uid));
    const gone = isComplete ? [...saved].filter(([uid, { goesWith }]) => goesWith && !present.has(uid)) : [];
    return groupBy(gone, ([, { goesWith }]) => goesWith);
  }

  function unsaved(wanted: ToSave): Unsaved {
    const early = goneEarly(wanted);
    const live = new Set(wanted.objects.flatMap(({ item }) => (item.deletedAt === undefined ? item.uid : [])));
    const objects = wanted.objects.flatMap((one) => {
      const { uid, resourceVersion } = one.item;
      if (!one.mustBeCurrent) return saved.has(uid) || lookedAt.has(uid) ? [] : one;
      const outlived = live.has(uid) ? early.get(uid)?.map(([gone]) => gone) : undefined;
      const leader = saved.get(uid)?.goesWith ?? '';
      const goesAheadNow = live.has(uid) && live.has(leader) && leader !== one.goesWith;
      const hasNews = !!outlived || goesAheadNow;
      return hasNews || lookedAt.get(uid) !== resourceVersion ? { ...one, outlived, hasNews } : [];
    });
    return { objects, keys: wanted.keys.filter((key) => !saved.has(identityOf(key))) };
  }

  async function read({ objects, keys }: Unsaved, add: (entry: Entry, content?: string) => Promise<void>) {
    const byUid = new Map(objects.map((one) => [one.item.uid, one]));
    async function offer(item: Item, manifest: Manifest): Promise<void> {
      const { why, goesWith, outlived, hasNews } = byUid.get(item.uid) ?? {};
      const object = isAdmission(item) ? withoutExemptions(manifest) : manifest;
      const content = contentOf(object);
      const earlier = saved.get(item.uid);
      if (earlier?.content === content && !hasNews) return;
      await add({ object, why, goesWith, again: earlier && true, outlived }, content);
    }
    for (const { item, stored } of objects) if (stored) await offer(item, stored);
    const live = objects.filter(({ stored }) => !stored).map(({ item }) => item);
    await eachManifest(kube, live, offer);
    for (const { key } of keys) {
      const stored = await (await usableEtcd(cluster))?.get(key);
      if (stored) await add({ key, revision: stored.revision, value: stored.value.toString('base64') });
    }
  }

  /** For the lock's holder only. Says whether there was anything to read or write, which takes time. */
  async function save(wanted: ToSave): Promise<boolean> {
    const { objects, keys } = unsaved(wanted);
    if (!objects.length && !keys.length) return false;
    const added: Saved = new Map();
    await addBatch(async (write) => {
      let lines = '';
      async function add(entry: Entry, content?: string) {
        noteSaved(added, entry, content);
        lines += `${stringifyExact(entry)}\n`;
        if (lines.length < 2 ** 18) return;
        const written = write(lines);
        lines = '';
        await written;
      }
      // The sweep has to end before this run writes parts of its own.
      swept ??= removeAbandonedParts(kube);
      await Promise.all([read({ objects, keys }, add), swept]);
      await write(lines);
      return added.size;
    });
    for (const [identity, known] of added) saved.set(identity, known);
    for (const { item, outlived = [] } of objects) {
      lookedAt.set(item.uid, item.resourceVersion);
      for (const uid of outlived) saved.set(uid, {});
    }
    return true;
  }

  return { save, lacks: (wanted: ToSave) => unsaved(wanted).objects.length > 0, count: () => saved.size };
}

interface WantedCopy {
  item: Item;
  why: Why;
  goesWith?: string;
  /** The manifest, where the API cannot give it. */
  stored?: Manifest;
  /** If it has changed since it was saved, it is saved again. */
  mustBeCurrent: boolean;
}

interface ToSave {
  objects: WantedCopy[];
  keys: { key: string; revision: string }[];
  /** Everything that goes could be seen, so what is not among the `objects` has gone. */
  isComplete: boolean;
}

/** What some operations change or set off, and whatever has appeared under the targets that were set going before. */
export function toBackUp(planned: Planned, nodes: Node[], { touched, edited }: Results): ToSave {
  const effects = unique([...planned.effectsOn([...touched]), ...nodes.flatMap(({ effects }) => effects)]);
  const members = effects.flatMap(({ objects }) => objects);
  const obstacleAbove = firstInLineage(({ role }) => role === 'displaced' || role === 'holder');
  const besides = (why: Why, pick: (node: Node) => Item[]) => nodes.flatMap(pick).map((item) => ({ item, why }));
  // An object can be here for several reasons, and the first counts.
  const all: Omit<WantedCopy, 'mustBeCurrent'>[] = [
    ...members
      .filter((member) => !obstacleAbove(member))
      .map((member) => {
        const { item, stored } = member;
        return { item, stored, why: 'deleted' as const, goesWith: planned.goesWith(member)?.uid };
      }),
    ...members.filter(obstacleAbove).map(({ item, stored }) => ({ item, stored, why: 'in-the-way' as const })),
    ...besides('in-the-way', ({ action }) => action.deletes),
    ...besides('changed', ({ action }) => action.updates),
  ];

  const released = new Set(nodes.flatMap(({ action }) => (action.removes ? action.updates.map(({ uid }) => uid) : [])));
  function mustBeCurrent({ item: { uid, deletedAt }, goesWith }: (typeof all)[number]): boolean {
    if (edited.has(uid)) return false;
    // Controllers write to what is on its way out all the time, and so does a namespace that stays in use meanwhile.
    return deletedAt === undefined ? nodes.length > 0 || !goesWith : released.has(uid);
  }
  return {
    objects: uniqueBy(all, ({ item }) => item.uid)
      .filter(({ item }) => !is(item, Events))
      .map((one) => ({ ...one, mustBeCurrent: mustBeCurrent(one) })),
    keys: nodes.flatMap(({ action }) => action.key ?? []),
    isComplete: !effects.some(({ incomplete }) => incomplete),
  };
}

const refusal = (size: Text, reason: Text) =>
  new Problem(t`The backup${size} does not fit in the cluster: ${reason}. No further step was run. ${USE_A_FILE}`);

/** A plan's backup in Secrets, which take their room from the cluster's own etcd. */
async function inCluster(context: RunContext, resumed: boolean): Promise<BackupPlace> {
  const { cluster, kube, unstoppable, guard } = context;
  const plan = context.approval.ticket.id;
  const saved: Saved = new Map();
  let stored = resumed ? await readBackup(kube, plan, (entry) => noteSaved(saved, entry)) : { batches: 0, bytes: 0 };

  const addBatch: BackupPlace['addBatch'] = async (produce) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    const gzip = createGzip(GZIP)
      .setMaxListeners(0)
      .on('data', (chunk: Buffer) => {
        chunks.push(chunk);
        bytes += chunk.length;
      });
    const entries = await produce(async (lines) => {
      if (stored.bytes + bytes > cluster.rules.backupLimit) throw refusal([], overLimit(cluster));
      if (!gzip.write(lines)) await once(gzip, 'drain');
    });
    await once(gzip.end(), 'end');
    if (!entries) return;
    const size = t` of ${byteSize(stored.bytes + bytes)}`;
    const lack = await lackOfRoom(cluster, bytes, stored.bytes);
    if (lack) throw refusal(size, lack);
    const name = { id: plan, batch: stored.batches };
    const parts = intoParts(chunks);
    try {
      await writeBatch(kube, name, parts, guard, cluster.rules.keepBackups);
    } catch (error) {
      const left = await removeUnfinished(unstoppable, name, parts.length);
      if (!(error instanceof ApiError)) throw error;
      const rest = left ? t`The next run removes the parts that were written.` : t`No part of it is left.`;
      const alarm = /database space exceeded/.test(error.raw.message)
        ? t` etcd is full, and refuses all writes until someone makes room (by compacting and defragmenting it, or raising its quota) and runs ${'etcdctl alarm disarm'}.`
        : [];
      throw new Problem(
        t`The backup${size} could not be stored, so no further step was run. ${rest} ${USE_A_FILE}${alarm} ${error.text}`,
      );
    }
    stored = { batches: stored.batches + 1, bytes: stored.bytes + bytes };
  };
  return { saved, addBatch };
}

/** A batch's part 0 is written last. Without it the other parts are of no use, and only fill etcd. */
async function removeStrays(kube: Kube, parts: Item[]): Promise<void> {
  const checksums = new Map(parts.map(({ name, annotations }) => [name, annotations[CHECKSUM]]));
  const strays = parts.filter(({ name }) => checksums.get(name.replace(/-\d+$/, '-0')) !== checksums.get(name));
  await Promise.all(strays.map((part) => deleteObject(kube, part)));
}

/** Takes back a batch whose writing failed. Resolves to the error that kept it from doing so, if any. */
async function removeUnfinished(kube: Kube, batch: BatchName, parts: number): Promise<ApiError | undefined> {
  const read = async (_: unknown, part: number) => {
    const manifest = await getObject(kube, partRef(batch, part), METADATA);
    return manifest ? [toItem(Secrets, manifest)] : [];
  };
  return Promise.all(Array.from({ length: parts }, read))
    .then((written) => removeStrays(kube, written.flat()))
    .then(() => undefined, asApiError);
}

/** Removes the parts that runs left when they died. Only for the lock's holder, since then nobody else is writing any. */
async function removeAbandonedParts(kube: Kube): Promise<void> {
  // What fails now is tried again by the next run, and a deletion must not wait for that.
  await listParts(kube)
    .then((parts) => removeStrays(kube, parts))
    .catch(asApiError);
}
