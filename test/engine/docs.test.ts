import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';

test('every kind of cause is documented', () => {
  const files = readdirSync('src/plan', { recursive: true }).filter((file) => file.endsWith('.ts'));
  const source = files.map((file) => readFileSync(`src/plan/${file}`, 'utf8')).join('');
  const kinds = [...source.matchAll(/kind: '([\w-]+)',\s+key:/g)].map(([, kind]) => kind);
  const page = readFileSync('docs/causes.md', 'utf8');
  expect(kinds.length).toBeGreaterThan(15);
  expect([...kinds, 'webhook', 'policy'].filter((kind) => !page.includes(`\`${kind}\``))).toEqual([]);
});
