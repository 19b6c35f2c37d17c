import { expect, test } from 'vitest';
import { parseComment } from '../../src/syntax/comment.ts';
import { historyMatcher } from '../../src/syntax/history.ts';
import { parseArguments } from '../../src/syntax/terminal.ts';

const recorded = {
  claim: 'persistentvolumeclaims data -n shop',
  other: 'persistentvolumeclaims data -n blog',
  map: 'configmaps data -n shop',
  home: 'ns shop',
  release: 'helm web -n shop',
  custom: 'policies.example.test strict',
};

test.each([
  ['', 'claim other map home release custom'],
  ['pvc --all', 'claim other'],
  ['pvc --all -n shop', 'claim'],
  ['PersistentVolumeClaim data', 'claim other'],
  ['-n shop', 'claim map home release'],
  ['namespace shop', 'home'],
  ['helm web -n shop', 'release'],
  ['policy --all', 'custom'],
  ['pol strict', 'custom'],
  ['cm strict', ''],
  ['--by alice', 'claim'],
  ['--by @ALICE', 'claim'],
  ['pvc --all --by=@bob', 'claim other'],
  ['-n blog --by alice', ''],
  ['--by ali', ''],
])('history %s finds [%s] in both front ends', (words, expected) => {
  const line = `history ${words}`.trim();
  for (const command of [parseArguments(line.split(' ')), parseComment(`/unstick ${line}`)]) {
    const matches = historyMatcher(command);
    expect(
      Object.keys(recorded)
        .filter((key) => matches([recorded[key]], key === 'claim' ? ['Alice', 'bob'] : ['bob']))
        .join(' '),
    ).toBe(expected);
  }
});

test('--by with nothing but an @ is a mistake', () => {
  expect(() => parseArguments(['history', '--by', '@'])).toThrow('--by needs a name');
});
