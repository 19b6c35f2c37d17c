import { hash, randomUUID } from 'node:crypto';

// Kubernetes stores 64-bit integers, which a JavaScript number rounds. Here they are bigints. Node 20 gives a reviver
// no source text, so they cross JSON's own functions as strings with a prefix that no data can know.

const TAG = randomUUID();
const tagged = new RegExp(`"${TAG}(-?\\d+)"`, 'g');
const stringOrNumber = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

const isRounded = (token: string) => /^-?\d{16,}$/.test(token) && !Number.isSafeInteger(Number(token));

/** `JSON.parse`, with a bigint for each integer that a number cannot hold. */
export function parseExact<T>(text: string): T {
  if (!/[:,[]\s*-?\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(
    text.replace(stringOrNumber, (token) => (isRounded(token) ? `"${TAG}${token}"` : token)),
    (_, value) => (typeof value === 'string' && value.startsWith(TAG) ? BigInt(value.slice(TAG.length)) : value),
  );
}

/** `JSON.stringify`, which writes a bigint as the integer that it is. */
export function stringifyExact(value: object): string {
  try {
    // Without a replacer it is several times as fast, and throws at the first bigint.
    return JSON.stringify(value);
  } catch {
    return JSON.stringify(value, (_, each) => (typeof each === 'bigint' ? `${TAG}${each}` : each)).replace(
      tagged,
      '$1',
    );
  }
}

/** Undefined for a text that is not JSON. `exact` keeps 64-bit integers. */
export function tryParse<T>(text: string, exact = false): T | undefined {
  try {
    return (exact ? parseExact<T>(text) : JSON.parse(text)) ?? undefined;
  } catch {
    return undefined;
  }
}

/** Reads a path in data whose shape nobody guarantees, such as a custom resource. */
export function dig(value: unknown, ...path: string[]): unknown {
  return path.reduce(
    (at, key) => (at && typeof at === 'object' && Object.hasOwn(at, key) ? Reflect.get(at, key) : undefined),
    value,
  );
}

export function digText(value: unknown, ...path: string[]): string | undefined {
  const found = dig(value, ...path);
  return typeof found === 'string' && found ? found : undefined;
}

export function digList(value: unknown, ...path: string[]): unknown[] {
  const found = dig(value, ...path);
  return Array.isArray(found) ? found : [];
}

/** 96 bits that stand for the values: short enough that 10,000 fit in a few comments. */
export const digest = (...values: unknown[]): string =>
  hash('sha256', stringifyExact(values), 'base64url').slice(0, 16);

/** Only a line feed ends a line. JSON leaves the other line separators in its strings as they are. */
export async function* linesOf(chunks: AsyncIterable<string>): AsyncGenerator<string> {
  let rest = '';
  for await (const chunk of chunks) {
    const [first = '', ...others] = chunk.split('\n');
    const lines = [rest + first, ...others];
    rest = lines.pop() ?? '';
    for (const line of lines) yield line.endsWith('\r') ? line.slice(0, -1) : line;
  }
  if (rest) yield rest;
}
