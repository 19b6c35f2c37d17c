import { hash } from 'node:crypto';
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { memoize } from '../collections.ts';
import { digest, parseExact, stringifyExact } from '../text/json.ts';
import type { Entry } from './types.ts';

// Parsed, a backup takes several times its size. So the large fields of its manifests are kept as compressed JSON
// outside the heap, and are parsed each time that they are read. A packed manifest reads like any other, but spreading
// one parses all its fields. To keep a copy of each of many, use `withFields`.

/** A field with fewer characters of JSON than this takes no more room parsed. */
const LARGE = 200;

const HASH_BYTES = 16;

/** Node's default allocates 16 KiB for each call, however small the field. */
const ZLIB = { level: 1, chunkSize: 2048 };

/** Fields are laid end to end in slabs. In Node's own pool they would keep the garbage between them alive. */
const SLAB = 2 ** 18;
let room = Buffer.alloc(0);

/** Below this many characters, compressing costs more time than the room is worth. */
const COMPRESSIBLE = 1000;

/** A hash of the JSON, a byte that says whether it is compressed, and the JSON. Machines compress differently. */
function pack(json: string): Buffer {
  const isCompressed = json.length >= COMPRESSIBLE;
  const body = isCompressed ? deflateRawSync(json, ZLIB) : Buffer.from(json);
  const size = HASH_BYTES + 1 + body.length;
  if (room.length < size) room = Buffer.alloc(size > SLAB / 8 ? size : SLAB);
  const bytes = room.subarray(0, size);
  room = room.subarray(size);
  bytes.write(hash('sha256', json, 'base64url'), 0, HASH_BYTES);
  bytes[HASH_BYTES] = Number(isCompressed);
  bytes.set(body, HASH_BYTES + 1);
  return bytes;
}

function unpack(bytes: Buffer): unknown {
  const body = bytes.subarray(HASH_BYTES + 1);
  return parseExact(String(bytes[HASH_BYTES] ? inflateRawSync(body, ZLIB) : body));
}

const BYTES = Symbol('bytes');
type Packed = { [BYTES]?: Record<string, Buffer> };

/** Objects share their getters, or each would need a shape of its own. */
const getterOf = memoize((field: string) => ({
  enumerable: true,
  get(this: Packed): unknown {
    const bytes = this[BYTES]?.[field];
    return bytes && unpack(bytes);
  },
}));

/** A field's bytes if it is packed, and otherwise its value. */
const stored = (object: Packed, field: string): unknown => object[BYTES]?.[field] ?? Reflect.get(object, field);

function assemble<T>(fields: [string, unknown][]): T {
  const bytes = fields.filter(([, value]) => Buffer.isBuffer(value));
  const object = bytes.length ? Object.defineProperty({}, BYTES, { value: Object.fromEntries(bytes) }) : {};
  for (const [field, value] of fields) {
    const plain = { value, enumerable: true, writable: true, configurable: true };
    if (value !== undefined) Object.defineProperty(object, field, Buffer.isBuffer(value) ? getterOf(field) : plain);
  }
  return object as T;
}

export function packed<T extends object>(object: T): T {
  return assemble(
    Object.entries(object).map(([field, value]) => {
      if (!value || typeof value !== 'object') return [field, value];
      if (field === 'metadata') return [field, packed(value)];
      const json = stringifyExact(value);
      return [field, json.length < LARGE ? value : pack(json)];
    }),
  );
}

export const packedEntry = (entry: Entry): Entry =>
  'object' in entry ? Object.assign(entry, { object: packed(entry.object) }) : entry;

/** A copy with only these fields, which stay packed. `changes` replace some, and undefined leaves one out. */
export const withFields = <T extends object>(object: T, fields: string[], changes: Partial<T>): T =>
  assemble(fields.map((field) => [field, stored(Object.hasOwn(changes, field) ? changes : object, field)]));

/** Stands for a manifest's content, without parsing any of it. */
export const digestOf = (object: object): string =>
  digest(
    Object.keys(object).map((field) => {
      const value = stored(object, field);
      if (Buffer.isBuffer(value)) return { [field]: value.toString('latin1', 0, HASH_BYTES) };
      return [field, field === 'metadata' && value ? digestOf(value) : value];
    }),
  );
