import { z } from 'zod';
import { parseConfig } from '../../config/yaml.ts';
import { digText } from '../../text/json.ts';
import { byteSize, Problem, type Text, t } from '../../text/text.ts';
import { OperatorRow } from './types.ts';

const MOST_BYTES = 128 * 1024;

type Files = Record<string, string>;

export const OperatorRows = z.strictObject({ operators: z.array(OperatorRow).default([]) });

function rowAt(file: unknown, path: PropertyKey[]): Text {
  const name = digText(file, ...path.slice(0, 2).map(String), 'name');
  return name ? t` (the row ${name.slice(0, 80)})` : [];
}

/** The rows of every file in the users' ConfigMap, in the order of the files' names. */
export function parseRows({ data = {}, binaryData = {} }: { data?: Files; binaryData?: Files }): OperatorRow[] {
  const [binary] = Object.keys(binaryData);
  if (binary) throw new Problem(t`${binary} is not UTF-8 text.`);
  if (Buffer.byteLength(Object.values(data).join('')) > MOST_BYTES) {
    throw new Problem(t`It holds more than the limit of ${byteSize(MOST_BYTES)}.`);
  }
  return Object.keys(data)
    .sort()
    .flatMap((key) => parseConfig(data[key] ?? '', OperatorRows, key, MOST_BYTES, rowAt).operators);
}
