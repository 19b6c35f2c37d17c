import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { manifestParser } from '../../src/check/build/manifests.ts';
import { publisherOf, repositoryKey } from '../../src/check/build/remote.ts';
import { readArchive } from '../../src/check/files/archive.ts';
import { fileOf, isUnder, merged, textIfAny, withoutLinks } from '../../src/check/files/tree.ts';
import { Policy } from '../../src/config/policy.ts';
import { parseConfig } from '../../src/config/yaml.ts';
import { tarball } from '../support/tarball.ts';

const treeOf = (files) => new Map(Object.entries(files).map(([path, text]) => [path, fileOf(text)]));
const textsOf = (tree) => Object.fromEntries([...tree].map(([path, file]) => [path, textIfAny(file)]));

describe('paths', () => {
  test.for([
    ['clusters/prod', 'clusters/prod/a/b.yaml', true],
    ['./clusters/prod/', 'clusters/prod/b.yaml', true],
    ['/clusters/prod/**', 'clusters/prod/b.yaml', true],
    ['clusters/prod', 'clusters/production/b.yaml', false],
    ['apps/*/prod', 'apps/shop/prod/b.yaml', true],
    ['apps/*/prod', 'apps/shop/eu/prod/b.yaml', false],
    ['**/prod/*.yaml', 'prod/b.yaml', true],
    ['apps/**/*.yaml', 'apps/a/b/c.yaml', true],
    ['apps/**/*.yaml', 'apps/a/b/c.json', false],
    ['other/**', 'apps/a.yaml', false],
  ])('%s and %s: %s', ([pattern, path, expected]) => expect(isUnder(pattern, path)).toBe(expected));

  test('cover a file by any directory above it, with or without wildcards', () => {
    const names = fc.array(fc.stringMatching(/^[a-c]{1,3}$/), { minLength: 1, maxLength: 6 });
    const covers = (top, rest) =>
      [top, [...top, '**'], ['**', ...rest], top.map(() => '*')].every((pattern) =>
        isUnder(pattern.join('/'), [...top, ...rest].join('/')),
      );
    fc.assert(fc.property(names, names, covers), { seed: 16 });
  });

  test('refuse wildcards that would silently match nothing', () => {
    expect(() => parseConfig('clusters: { a: { paths: ["{a,b}/**"] } }', Policy, 'policy')).toThrow(/only \* and \*\*/);
  });
});

describe('an archive', () => {
  function directoryFor({ onTestFinished }) {
    const directory = mkdtempSync(join(tmpdir(), 'unstick-'));
    onTestFinished(() => rmSync(directory, { recursive: true }));
    return directory;
  }

  test('gives its files, and no name or link leads out of it', async (context) => {
    const directory = directoryFor(context);
    const long = `${'deep/'.repeat(30)}é.yaml`;
    const files = { 'a/b.yaml': 'b', [long]: 'long', '../out': 'x', same: { link: 'a/b.yaml' }, folder: { link: 'a' } };
    const links = { absolute: { link: join(directory, 'content') }, above: { link: '../..' } };
    const tree = withoutLinks(await readArchive(new Response(tarball({ ...files, ...links })).body, directory));
    expect(textsOf(tree)).toStrictEqual({
      ...{ 'a/b.yaml': 'b', [long]: 'long', same: 'b', 'folder/b.yaml': 'b' },
      ...{ absolute: undefined, above: undefined },
    });
    expect(readdirSync(directory)).toEqual(['content']);
  });

  test('that is cut short is refused, and never taken for one with fewer files', async (context) => {
    const whole = tarball(
      Object.fromEntries(Array.from({ length: 50 }, (_, at) => [`${at}.yaml`, String(at).repeat(900)])),
    );
    for (const length of [0, 20, whole.length >> 1, whole.length - 30]) {
      const reading = readArchive(Readable.from([whole.subarray(0, length)]), directoryFor(context));
      await expect(reading, String(length)).rejects.toThrow('could not be read to its end');
    }
  });
});

test('a merge keeps what the base has gained, and a conflict makes a file unusable', () => {
  const ancestor = treeOf({ both: '1\n2\n3\n4\n5', clash: 'a', dropped: 'x' });
  const base = treeOf({ both: 'one\n2\n3\n4\n5', clash: 'b', dropped: 'x', gained: 'g' });
  const head = treeOf({ both: '1\n2\n3\n4', clash: 'c' });
  expect(textsOf(merged(ancestor, base, head))).toStrictEqual({ both: 'one\n2\n3\n4', clash: undefined, gained: 'g' });
});

test('every object of a file is found, however it is written', () => {
  const object = fc
    .record({ name: fc.string({ minLength: 1 }), text: fc.constantFrom('---', 'a\n---\nb', '{{ x }}', 'kind: List') })
    .map(({ name, text }) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data: { text } }));
  const spellings = [
    (objects) => objects.map((one) => stringify(one)).join('---\n'),
    (objects) => objects.map((one) => `--- # note\n${JSON.stringify(one)}\n`).join(''),
    (objects) => `\uFEFF${stringify({ apiVersion: 'v1', kind: 'List', items: objects })}`.replaceAll('\n', '\r\n'),
  ];
  const isRead = (objects, spell) => void expect(manifestParser()(fileOf(spell(objects)))).toEqual(objects);
  fc.assert(fc.property(fc.array(object, { maxLength: 4 }), fc.constantFrom(...spellings), isRead), { seed: 28 });
});

test('a repository is known under each of its addresses, and a publisher by its host and two names', () => {
  const addresses = [
    'https://git.example.test/Acme/platform',
    'https://token@git.example.test/acme/platform.git/',
    'git@git.example.test:acme/platform.git',
    'ssh://git@git.example.test:22/acme/platform',
  ];
  expect(new Set(addresses.map(repositoryKey))).toEqual(new Set(['git.example.test/acme/platform']));
  expect(publisherOf('oci://charts.example.test/acme/charts/web')).toBe('charts.example.test/acme/charts');
  expect([publisherOf('file:///etc'), publisherOf('')]).toEqual([undefined, undefined]);
});
