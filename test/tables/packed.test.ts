import fc from 'fast-check';
import { expect, test } from 'vitest';
import { digestOf, packed, withFields } from '../../src/backup/packed.ts';
import { stringifyExact } from '../../src/text/json.ts';

const long = 'é😀\u2028\ud800'.repeat(100);
const saved = (value) => ({
  kind: 'Kettle',
  metadata: { name: 'one', annotations: { long } },
  spec: { long: long.repeat(9), id: 2n ** 60n, value },
  status: { value },
});

test('a packed manifest reads exactly as it was saved', () => {
  fc.assert(
    fc.property(fc.jsonValue(), (value) => {
      expect(stringifyExact(packed(saved(value)))).toBe(stringifyExact(saved(value)));
    }),
  );
});

test('a copy has the chosen fields, with the changes', () => {
  const copy = withFields(packed(saved(1)), ['kind', 'spec', 'status', 'data'], { kind: 'Pot', status: undefined });
  expect({ ...copy }).toStrictEqual({ kind: 'Pot', spec: saved(1).spec });
});

test.each([
  ['a large field', { spec: saved(2).spec }],
  ['a small field', { status: saved(2).status }],
  ['the metadata', { metadata: { name: 'one', annotations: { long: `${long}.` } } }],
  ['the name of a field', { spec: undefined, data: saved(1).spec }],
])('the digest changes with %s, and only then', (_, change) => {
  const [one, same, other] = [saved(1), saved(1), { ...saved(1), ...change }].map((each) => digestOf(packed(each)));
  expect([one === same, one === other]).toEqual([true, false]);
});
