import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

const manual = readFileSync('docs/architecture.md', 'utf8');
const table = manual.slice(manual.indexOf('## Layers'), manual.indexOf('## The graph'));
/** The folders of each row of the manual's table, from the top. */
const rows = [...table.matchAll(/^\| (`[^|]*)\|/gm)]
  .slice(1)
  .map(([, cell]) => [...cell.matchAll(/`([^`]+)`/g)].map(([, folder]) => folder));
const folders = rows.flat().sort((a, b) => b.length - a.length);
const folderOf = (file) => folders.find((folder) => file.startsWith(folder));
const rowOf = (file) => rows.findIndex((row) => row.includes(folderOf(file)));

const files = readdirSync('src', { recursive: true, encoding: 'utf8' }).filter((file) => file.endsWith('.ts'));
/** Types alone are no dependency. */
const imports = files.flatMap((from) =>
  [...readFileSync(join('src', from), 'utf8').matchAll(/(?:^import (?!type )[^;]*from |import\()'(\.[^']+)'/gm)]
    .map(([, path]) => ({ from, to: join(dirname(from), path) }))
    .filter(({ to }) => to.endsWith('.ts') && !to.endsWith('/types.ts')),
);

test('the manual has a row for every file', () => {
  expect(files.filter((file) => rowOf(file) < 0)).toEqual([]);
  expect(folders.filter((folder) => !files.some((file) => folderOf(file) === folder))).toEqual([]);
});

test('imports go downwards only', () => {
  expect(imports.length).toBeGreaterThan(files.length);
  expect(imports.filter(({ from, to }) => folderOf(from) !== folderOf(to) && rowOf(to) <= rowOf(from))).toEqual([]);
});

test('planning is pure: it sees the snapshot and no client', () => {
  const isPlanning = (file) => /^(engine\/plan|targets\/helm\/plan)\//.test(file);
  const reads = (file) => /^(kube\/(api|reader)|engine\/inspect|engine\/graph\/(edges|build)|records)\b/.test(file);
  expect(imports.filter(({ from, to }) => isPlanning(from) && reads(to))).toEqual([]);
});
