import protobuf, { type Reader } from 'protobufjs/minimal.js';
import { tryParse } from '../../text/json.ts';
import { Problem } from '../../text/text.ts';
import type { FieldManager, Manifest } from '../objects.ts';

// Lists of metadata as protobuf. The numbers are those of `generated.proto` in k8s.io/apimachinery's `meta/v1` and
// `runtime`. The values come out as JSON would have them.

type Metadata = Manifest['metadata'];
type Message = Record<string, unknown>;
/** By field number: its name, and how to read it, given what earlier fields of that number have made. */
type Fields = ([name: string, read: (reader: Reader, earlier: never) => unknown] | undefined)[];

const numbered = (fields: Record<number, Fields[number]>): Fields => Object.assign([], fields);

function decode(reader: Reader, end: number, fields: Fields, into: Message = {}): Message {
  while (reader.pos < end) {
    const tag = reader.uint32();
    const field = fields[tag >>> 3];
    if (field) into[field[0]] = field[1](reader, into[field[0]] as never);
    else reader.skipType(tag & 7);
  }
  if (reader.pos !== end) throw new RangeError('a field runs past its message');
  return into;
}

function message<T = Message>(fields: Record<number, Fields[number]>, blank: () => object = () => ({})) {
  const known = numbered(fields);
  return (reader: Reader) => decode(reader, reader.uint32() + reader.pos, known, blank() as Message) as T;
}

const repeated =
  (read: (reader: Reader) => unknown) =>
  (reader: Reader, all: unknown[] = []) => {
    all.push(read(reader));
    return all;
  };

/** Kubernetes writes a text that is not set as an empty one. */
const text = (reader: Reader) => reader.string() || undefined;
const flag = (reader: Reader) => reader.bool();
const bytes = (reader: Reader) => reader.bytes();
const integer = (reader: Reader) => protobuf.util.LongBits.from(reader.int64()).toNumber();

const instant = message<{ seconds?: number }>({ 1: ['seconds', integer] });
const timeOf = ({ seconds }: { seconds?: number } = {}) =>
  seconds === undefined ? undefined : new Date(seconds * 1000).toJSON()?.replace('.000', '');
const time = (reader: Reader) => timeOf(instant(reader));

const entry = message<{ key?: string; value?: string }>({ 1: ['key', text], 2: ['value', text] });
function mapping(reader: Reader, all: Record<string, string> = {}) {
  const { key = '', value = '' } = entry(reader);
  all[key] = value;
  return all;
}

/** Its fields are most of an object's metadata, and few callers look at them. */
class Manager implements FieldManager {
  at?: { seconds?: number };
  fields?: { json?: Buffer };
  get time(): string | undefined {
    return timeOf(this.at);
  }
  get fieldsV1(): unknown {
    return tryParse(String(this.fields?.json));
  }
}

const owner = message({
  1: ['kind', text],
  3: ['name', text],
  4: ['uid', text],
  5: ['apiVersion', text],
  6: ['controller', flag],
  7: ['blockOwnerDeletion', flag],
});

const manager = message(
  {
    1: ['manager', text],
    4: ['at', instant],
    7: ['fields', message({ 1: ['json', bytes] })],
    8: ['subresource', text],
  },
  () => new Manager(),
);

/** All that an `Item` is made of. */
const METADATA = numbered({
  1: ['name', text],
  3: ['namespace', text],
  5: ['uid', text],
  6: ['resourceVersion', text],
  8: ['creationTimestamp', time],
  9: ['deletionTimestamp', time],
  10: ['deletionGracePeriodSeconds', integer],
  11: ['labels', mapping],
  12: ['annotations', mapping],
  13: ['ownerReferences', repeated(owner)],
  14: ['finalizers', repeated(text)],
  17: ['managedFields', repeated(manager)],
});

/** Leaves out of a list what its caller would only throw away. Of such an object, only `fields` are ever decoded. */
export interface Sieve<Field extends keyof Metadata = keyof Metadata> {
  fields: Field[];
  wanted(metadata: Pick<Metadata, Field>): boolean;
}

export const sieveOn = <Field extends keyof Metadata>(fields: Field[], wanted: Sieve<Field>['wanted']): Sieve => ({
  fields,
  wanted,
});

export interface Page {
  items: Manifest[];
  metadata: { resourceVersion?: string; continue?: string };
}

const MAGIC = 'k8s\0';
export const isProtobuf = (body: Buffer): boolean => body.toString('latin1', 0, MAGIC.length) === MAGIC;

const ENVELOPE = numbered({ 1: ['type', message({ 2: ['kind', text] })], 2: ['raw', bytes] });
const listMetadata = message({ 2: ['resourceVersion', text], 3: ['continue', text] });

/** Undefined if the reply is not a whole list of metadata. */
export function decodePage(body: Buffer, sieve?: Sieve): Page | undefined {
  const few = METADATA.map((field) => (sieve?.fields.some((name) => name === field?.[0]) ? field : undefined));
  function ifWanted(reader: Reader) {
    const [length, start] = [reader.uint32(), reader.pos];
    if (sieve && !sieve.wanted(decode(reader, start + length, few) as Metadata)) return undefined;
    reader.pos = start;
    return decode(reader, start + length, METADATA);
  }
  const list = numbered({
    1: ['metadata', listMetadata],
    2: ['items', repeated(message({ 1: ['metadata', ifWanted] }))],
  });
  const whole = (part: Uint8Array, fields: Fields) => decode(protobuf.Reader.create(part), part.length, fields);
  try {
    const { type, raw } = whole(body.subarray(MAGIC.length), ENVELOPE) as { type?: Message; raw?: Buffer };
    if (type?.kind !== 'PartialObjectMetadataList' || !raw) return undefined;
    const { metadata = {}, items = [] } = whole(raw, list) as Partial<Page>;
    return { metadata, items: items.filter((item) => item.metadata) };
  } catch (error) {
    // The library's errors are plain, and the sieve's are its caller's.
    if (error instanceof Problem) throw error;
    return undefined;
  }
}
