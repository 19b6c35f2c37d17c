import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fromMarkdown } from 'mdast-util-from-markdown';
import { expect, test } from 'vitest';
import { memoize } from '../../src/collections.ts';

const pagesIn = (folder) =>
  readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .map((name) => join(folder, name))
    .filter((path) => folder === 'docs' || path.endsWith('README.md'));
const pages = ['README.md', 'CHANGELOG.md', ...['docs', 'src', 'test', 'bench', 'scripts'].flatMap(pagesIn)];

const flatten = (node) => [node, ...(node.children ?? []).flatMap(flatten)];
const nodesIn = memoize((page) => flatten(fromMarkdown(readFileSync(page, 'utf8'))));

/** The anchor that GitHub gives a heading. */
function anchorOf(heading) {
  const words = flatten(heading).map(({ value = '' }) => value);
  return words
    .join('')
    .toLowerCase()
    .replace(/[^\p{L}\p{N}_ -]/gu, '')
    .replaceAll(' ', '-');
}

function resolves(url, page) {
  const [path, anchor] = url.split('#');
  const file = path ? join(dirname(page), path) : page;
  if (!existsSync(file)) return false;
  return !anchor || nodesIn(file).some((node) => node.type === 'heading' && anchorOf(node) === anchor);
}

test.each(pages)('every relative link and anchor in %s resolves', (page) => {
  const relative = nodesIn(page).flatMap(({ url }) => (url && !URL.canParse(url) ? url : []));
  expect(relative.filter((url) => !resolves(url, page))).toEqual([]);
});
