import type { Kube } from '../cluster/client.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { tolerate } from '../cluster/errors.ts';
import { listObjects } from '../cluster/list.ts';
import { getObject, replaceObject } from '../cluster/objects.ts';
import { digText } from '../data/dig.ts';
import { tryParse } from '../data/exact-json.ts';
import { ConfigMaps } from '../kubernetes/builtins.ts';
import type { Manifest } from '../kubernetes/objects.ts';
import { type Attempt, RunRecord } from '../model/record.ts';
import { HOME_NAMESPACE } from '../model/rules.ts';
import type { UnreadableRecord } from '../model/unreadable-record.ts';
import { Problem } from '../text/problem.ts';
import { t } from '../text/text.ts';
import { abridged } from './abridged.ts';
import { atHome, createAtHome, homeMetadata, LIFETIME, ofKind } from './home.ts';

const ALIVE = 'unstick/alive';
const FILE = 'record.json';

/** A record as the cluster holds it. */
export interface Stored {
  record: RunRecord;
  resourceVersion?: string;
  /** The last sign of life of its last attempt. */
  aliveAt: number;
}

const refOf = (id: string) => atHome(ConfigMaps, `run-${id}`);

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
