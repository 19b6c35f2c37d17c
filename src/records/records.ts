import { HOME_NAMESPACE } from '../config/rules.ts';
import type { Kube } from '../kube/api/client.ts';
import type { Cluster } from '../kube/api/cluster.ts';
import { tolerate } from '../kube/api/errors.ts';
import { listObjects } from '../kube/api/list.ts';
import { getObject, replaceObject } from '../kube/api/requests.ts';
import { ConfigMaps } from '../kube/builtins.ts';
import type { Manifest } from '../kube/objects.ts';
import type { Leftover } from '../leftovers/types.ts';
import { digText, tryParse } from '../text/json.ts';
import { count, Problem, t } from '../text/text.ts';
import { atHome, createAtHome, homeMetadata, LIFETIME, ofKind } from './home.ts';
import { type Attempt, isWhollyGone, RunRecord, type UnreadableRecord } from './types.ts';

const ALIVE = 'unstick/alive';
const FILE = 'record.json';

/** A record as the cluster holds it. */
export interface Stored {
  record: RunRecord;
  resourceVersion?: string;
  /** The last sign of life of its last attempt. */
  aliveAt: number;
}

export const recordName = (id: string): string => `run-${id}`;
const refOf = (id: string) => atHome(ConfigMaps, recordName(id));

export const recordIn = (manifest: Manifest): RunRecord | undefined =>
  RunRecord.safeParse(tryParse(digText(manifest, 'data', FILE) ?? '')).data;

function parse(manifest: Manifest): Stored | UnreadableRecord {
  const { name, resourceVersion, annotations, creationTimestamp } = manifest.metadata;
  const record = recordIn(manifest);
  if (record) return { record, resourceVersion, aliveAt: Date.parse(annotations?.[ALIVE] ?? '') };
  const reason = t`The run record ${name} in ${HOME_NAMESPACE} was edited, or written by a newer unstick. Upgrade unstick, or delete that ConfigMap.`;
  return { name, createdAt: Date.parse(creationTimestamp ?? ''), reason };
}

export async function getStored(kube: Kube, id: string): Promise<Stored | undefined> {
  const manifest = await getObject(kube, refOf(id));
  const stored = manifest && parse(manifest);
  if (stored && 'reason' in stored) throw new Problem(stored.reason);
  return stored;
}

export async function readRecord({ kube }: Cluster, id: string): Promise<RunRecord | undefined> {
  const stored = await getStored(kube, id);
  return stored && settled(kube, stored);
}

/** Newest first. What is not among the `records` is absent only if none is `unreadable`. */
export async function listRecords({
  kube,
}: Cluster): Promise<{ records: RunRecord[]; unreadable: UnreadableRecord[] }> {
  const all = await listObjects(kube, ConfigMaps, { ...ofKind('record'), whole: true }, parse);
  const records = all.filter((one) => 'record' in one).map((stored) => settled(kube, stored));
  return {
    records: records.sort((a, b) => b.createdAt.localeCompare(a.createdAt)),
    unreadable: all.filter((one) => 'reason' in one),
  };
}

/** Writes a record if the cluster's is still `before`, and returns undefined if it is not. */
export async function putStored(kube: Kube, before: Stored | undefined, record: RunRecord, aliveAt = kube.now()) {
  const ref = refOf(record.id);
  const annotations = { [ALIVE]: new Date(aliveAt || 0).toISOString() };
  const manifest = {
    metadata: homeMetadata(ref, 'record', { resourceVersion: before?.resourceVersion, annotations }),
    data: { [FILE]: JSON.stringify(abridged(record)) },
  };
  const written = await (before
    ? replaceObject(kube, ref, manifest).catch(tolerate(404, 409))
    : createAtHome(kube, ref, manifest).catch(tolerate(409)));
  return written && { record, resourceVersion: written.metadata.resourceVersion, aliveAt };
}

/** Changes a record beside its run, which may be writing it too. */
export async function amendRecord(kube: Kube, id: string, change: (record: RunRecord) => Partial<RunRecord>) {
  for (;;) {
    const stored = await getStored(kube, id);
    if (!stored || (await putStored(kube, stored, { ...stored.record, ...change(stored.record) }, stored.aliveAt)))
      return;
  }
}

export const runningAttempt = ({ record }: Stored): Attempt | undefined =>
  record.attempts.slice(-1).find(({ outcome }) => outcome === 'running');

export const isSilent = (kube: Kube, { aliveAt }: Stored): boolean => !(kube.now() - aliveAt < LIFETIME);

/** The record, with an attempt that has fallen silent shown as what it is. */
export function settled(kube: Kube, stored: Stored): RunRecord {
  const dead = isSilent(kube, stored) && runningAttempt(stored);
  if (!dead) return stored.record;
  const error = t`The run died before it could finish.`;
  const ended = { ...dead, outcome: 'interrupted' as const, error };
  return { ...stored.record, attempts: [...stored.record.attempts.slice(0, -1), ended] };
}

/** Of the megabyte that a ConfigMap holds. It takes about 1,400 volumes. */
const LEFTOVER_BYTES = 600_000;

export const MOST_TARGETS = 2000;
const UNRECORDED = 'unrecorded';

const bytesOf = (value: unknown) => Buffer.byteLength(JSON.stringify(value));

/** A record that fits a ConfigMap. The backup names every object, however many there are. */
export function abridged(record: RunRecord): RunRecord {
  const last = record.attempts.length - 1;
  const attempts = record.attempts.map((attempt, index) => ({
    ...attempt,
    targets: attempt.targets
      .toSorted((a, b) => +isWhollyGone(a) - +isWhollyGone(b))
      .slice(0, index === last ? 500 : 20),
    // Each attempt takes over the leftovers of the one before.
    leftovers: index === last ? fitted(attempt.leftovers) : [],
  }));
  return { ...record, targets: record.targets.slice(0, MOST_TARGETS), attempts };
}

/** The sentences that group leftovers go first, and then information. To-dos that find no room become one to-do. */
function fitted(leftovers: Leftover[]): Leftover[] {
  if (leftovers.length <= 100 && bytesOf(leftovers) <= LEFTOVER_BYTES) return leftovers;
  const ordered = leftovers.map(({ alike: _, ...rest }) => rest).sort((a, b) => +b.followUp - +a.followUp);
  let room = LEFTOVER_BYTES;
  const kept = ordered.filter((leftover) => {
    // A record is written again for each tick, and must not shrink each time.
    if (!leftover.key.startsWith(UNRECORDED)) room -= bytesOf(leftover);
    return room >= 0;
  });
  const lost = ordered.slice(kept.length).filter(({ followUp }) => followUp).length;
  const text = t`The run left ${count(lost, 'more to-do')} than its record can hold. Its report names them, and ${'kubectl get pv'} shows released volumes.`;
  return lost ? [{ key: `${UNRECORDED} ${lost}`, text, commands: [], followUp: true }, ...kept] : kept;
}
