import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { causeKinds } from '../../src/engine/plan/types.ts';

test('every kind of cause is documented', () => {
  const page = readFileSync('docs/causes.md', 'utf8');
  expect(causeKinds.filter((kind) => !page.includes(`\`${kind}\``))).toEqual([]);
});
