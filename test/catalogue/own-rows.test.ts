import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseRows } from '../../src/controllers/catalogue/parse.ts';
import { shipped } from '../../src/controllers/catalogue/read.ts';
import { OperatorRow } from '../../src/controllers/catalogue/types.ts';
import { Problem } from '../../src/text/text.ts';

const docs = readFileSync('docs/operators.md', 'utf8');
const example = /```yaml\n(.*?)```/s.exec(docs)[1];
const parse = (text) => parseRows({ data: { 'ours.yaml': text } });

test('the example in the docs is valid, however it is saved', () => {
  const rows = parse(example);
  expect(rows.map(({ name }) => name)).toEqual(['Acme databases', 'Acme backup plans']);
  expect(parse(`\ufeff${example.replaceAll('\n', ' \r\n')}`)).toEqual(rows);
  expect(parse('# nothing yet\n')).toEqual([]);
});

test('the docs explain every field, and name every operator', () => {
  for (const field of Object.keys(OperatorRow.shape)) expect(docs).toContain(`| \`${field}\``);
  const text = docs.replace(/\s+/g, ' ');
  for (const { name } of shipped) expect(text).toContain(/[A-Zc][\w-]+/.exec(name.replace(/^(the|an?) /, ''))[0]);
});

test.each([
  ['finalizers: ["^acme\\\\.io/.*$"]', 'regular expressions are not supported'],
  ['finalizers: [acme.io/.*]', 'regular expressions are not supported'],
  ['finalizer: [a]', 'unknown setting'],
  ['finalizers: a', 'expected a list'],
  ['finalizers: [a], guard: true', 'a guard needs waitsFor'],
  ['finalizers: [a], waitsFor: [{field: spec.x}]', 'give a type'],
  ['finalizers: [a], waitsFor: [{type: pods, field: spec.x, owned: true}]', 'only one of'],
  ['finalizers: [a], unless: [{field: spec.x}]', 'either is or isNot'],
  ['finalizers: [a], identifiers: {key: data.password}', 'under metadata, spec or status'],
  ['finalizers: [a], byHand: {text: Go., commands: ["rm {disk}"]}', 'label of an identifier'],
])('a row with %s is named in the error', (fields, reason) => {
  const text = `operators:\n  - {name: Good, finalizers: [b]}\n  - {name: Acme, ${fields}}`;
  expect(() => parse(text)).toThrow(new RegExp(`^ours.yaml is not valid: line 3, .*\\(the row Acme\\): .*${reason}`));
});

test('too much, and what is not text, is refused', () => {
  expect(() => parse('#'.repeat(140_000))).toThrow('limit of 128 KiB');
  expect(() => parseRows({ binaryData: { 'ours.yaml': '//4=' } })).toThrow('ours.yaml is not UTF-8');
});

test('any value in any field is accepted or explained', () => {
  const fields = fc.constantFrom(...Object.keys(OperatorRow.shape));
  const property = fc.property(fields, fc.jsonValue({ maxDepth: 3 }), (field, value) => {
    try {
      return parse(JSON.stringify({ operators: [{ name: 'A', finalizers: ['a'], [field]: value }] })).length === 1;
    } catch (error) {
      return error instanceof Problem;
    }
  });
  fc.assert(property, { seed: 12, numRuns: 400 });
});
