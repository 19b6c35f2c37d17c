import { expect, test } from 'vitest';
import { commentFor } from '../../src/cli/suggestions.ts';
import { parseComment } from '../../src/syntax/comment.ts';
import { asksForJson, parseArguments } from '../../src/syntax/terminal.ts';

test.each([
  ['plan cm a b', '/unstick cm a b -n shop'],
  ['plan cm a -n blog --context prod', '/unstick cm a -n blog'],
  ['plan namespace shop', '/unstick namespace shop'],
  ['apply pods -l app=web --force --yes', '/unstick pods -l app=web -n shop'],
  ['plan helm web -n blog --no-hooks', '/unstick helm web -n blog --no-hooks'],
  ['plan scan weekly', '/unstick plan scan weekly -n shop'],
  ['plan plan upgrade', '/unstick plan plan upgrade -n shop'],
  ['apply leftovers volume', '/unstick plan leftovers volume'],
  ['restore 7f3a9c21', '/unstick restore 7f3a9c21'],
])('`%s` in a context with a namespace is the comment `%s`', (line, comment) => {
  const { targets } = parseArguments(line.split(' '));
  expect(commentFor(targets, 'shop')).toBe(comment);
  expect(parseComment(comment)).toMatchObject({ kind: 'plan', targets: targets.map(({ kind }) => ({ kind })) });
});

test('no comment can ask for a backup file', () => {
  expect(commentFor(parseArguments(['restore', 'shop.backup']).targets, 'shop')).toBeUndefined();
});

test.each([
  ['-o json', true],
  ['-ojson', true],
  ['-o=JSON', true],
  ['--output=json', true],
  ['—Output json', true],
  ['-o markdown', false],
  ['json', false],
  ['-- -o json', false],
])('an error knows whether `%s` asks for JSON', (flags, expected) => {
  expect(asksForJson(`plan cm a ${flags}`.split(' '))).toBe(expected);
});
