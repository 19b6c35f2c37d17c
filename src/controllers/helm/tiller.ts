import protobuf from 'protobufjs/minimal.js';
import type { StoredHook, StoredRelease } from './stored.ts';
import { isUninstallStatus, type ReleaseStatus } from './stored.ts';

/** Indexed by Tiller's status code. */
const statuses: [ReleaseStatus, string][] = [
  ['unknown', 'UNKNOWN'],
  ['deployed', 'DEPLOYED'],
  ['uninstalled', 'DELETED'],
  ['superseded', 'SUPERSEDED'],
  ['failed', 'FAILED'],
  ['uninstalling', 'DELETING'],
  ['pending-install', 'PENDING_INSTALL'],
  ['pending-upgrade', 'PENDING_UPGRADE'],
  ['pending-rollback', 'PENDING_ROLLBACK'],
];
const events: Record<number, string> = { 3: 'pre-delete', 4: 'post-delete' };
const policies = ['hook-succeeded', 'hook-failed', 'before-hook-creation'];

const codeOf = (status: ReleaseStatus) => statuses.findIndex(([name]) => name === status);
export const tillerLabel = (status: ReleaseStatus): string => statuses[codeOf(status)]?.[1] ?? 'UNKNOWN';
export const statusOfTillerLabel = (label?: string): ReleaseStatus =>
  statuses.find(([, name]) => name === label)?.[0] ?? 'unknown';

/** Each of a release's hooks is a field. A forged record could hold millions. */
export const MOST_FIELDS = 2000;

const VARINT = 0;
const BYTES = 2;

/** One field as it is on the wire. Messages are read field by field so that a rewrite keeps every other byte. */
interface Field {
  id: number;
  wire: Uint8Array;
  value?: number | Uint8Array;
}

function fields(message: Uint8Array): Field[] {
  const reader = protobuf.Reader.create(message);
  const found: Field[] = [];
  while (reader.pos < reader.len) {
    if (found.length > MOST_FIELDS) throw new Error('too many fields');
    const start = reader.pos;
    const tag = reader.uint32();
    const type = tag & 7;
    let value: Field['value'];
    if (type === VARINT) value = reader.int32();
    else if (type === BYTES) value = reader.bytes();
    else reader.skipType(type);
    found.push({ id: tag >>> 3, wire: message.subarray(start, reader.pos), value });
  }
  return found;
}

function read(message: Uint8Array) {
  const all = fields(message);
  const values = (id: number) => all.filter((field) => field.id === id).map(({ value }) => value);
  const messages = (id: number) => values(id).filter((value) => typeof value === 'object');
  const bytes = (id: number) => messages(id).at(-1) ?? new Uint8Array();
  const numbers = (id: number) =>
    values(id).flatMap((value) => (typeof value === 'object' ? unpack(value) : (value ?? [])));
  return {
    messages,
    bytes,
    numbers,
    number: (id: number) => numbers(id).at(-1) ?? 0,
    text: (id: number) => Buffer.from(bytes(id)).toString(),
  };
}

function unpack(packed: Uint8Array): number[] {
  if (packed.length > 50) throw new Error('too many numbers');
  const reader = protobuf.Reader.create(packed);
  const numbers: number[] = [];
  while (reader.pos < reader.len) numbers.push(reader.int32());
  return numbers;
}

export function decodeTiller(message: Uint8Array): StoredRelease {
  const release = read(message);
  const info = read(release.bytes(2));
  const time = (id: number) => read(info.bytes(id)).number(1) * 1000;
  if (!release.text(1) || !/^[a-z0-9-]{1,63}$/.test(release.text(8))) throw new Error('not a release');
  const status = statuses[read(info.bytes(1)).number(1)]?.[0] ?? 'unknown';
  return {
    namespace: release.text(8),
    version: release.number(7),
    status,
    changedAt: isUninstallStatus(status) ? time(4) : time(4) || time(3),
    manifest: release.text(5),
    hooks: release.messages(6).map(decodeHook),
  };
}

function decodeHook(message: Uint8Array): StoredHook {
  const hook = read(message);
  return {
    name: hook.text(1),
    manifest: hook.text(4),
    events: hook.numbers(5).flatMap((code) => events[code] ?? []),
    weight: hook.number(7),
    delete_policies: hook.numbers(8).flatMap((code) => policies[code] ?? []),
  };
}

function withFields(message: Uint8Array, changes: Record<number, number | Uint8Array>): Uint8Array {
  const writer = protobuf.Writer.create();
  for (const [id, value] of Object.entries(changes)) {
    if (typeof value === 'number') writer.uint32((Number(id) << 3) | VARINT).uint32(value);
    else writer.uint32((Number(id) << 3) | BYTES).bytes(value);
  }
  const others = fields(message).filter(({ id }) => !(id in changes));
  return Buffer.concat([...others.map(({ wire }) => wire), writer.finish()]);
}

export function withTillerStatus(
  message: Uint8Array,
  status: ReleaseStatus,
  description: string,
  deletedAt?: number,
): Uint8Array {
  const info = read(message).bytes(2);
  const changes: Record<number, Uint8Array> = {
    1: withFields(read(info).bytes(1), { 1: codeOf(status) }),
    5: Buffer.from(description),
  };
  if (deletedAt) changes[4] = withFields(new Uint8Array(), { 1: Math.floor(deletedAt / 1000) });
  return withFields(message, { 2: withFields(info, changes) });
}
