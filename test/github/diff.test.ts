import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Policy } from '../../src/config/policy.ts';
import { newAllowance, parseConfig } from '../../src/config/yaml.ts';
import { revisionOf } from '../../src/github/diff/change.ts';
import { compare } from '../../src/github/diff/compare.ts';
import { isUnder } from '../../src/github/diff/diff.ts';
import { isKustomization } from '../../src/github/diff/manifests.ts';
import { removalsIn, removesAnything } from '../../src/github/diff/removals.ts';
import { flatten } from '../../src/text/text.ts';

const types = [
  { group: '', resource: 'namespaces', kind: 'Namespace', namespaced: false },
  { group: '', resource: 'secrets', kind: 'Secret', namespaced: true },
];
const secret = (name, namespace = '') =>
  `apiVersion: v1\nkind: Secret\nmetadata: { name: ${name}, namespace: "${namespace}" }\n`;
const ns = (name) => `{ apiVersion: v1, kind: Namespace, metadata: { name: ${name} } }`;
const lists = (resources, more = '') => `resources: [${resources}]\n${more}`;
const [PROD, STAGING, BASE, DB] = ['prod', 'staging', 'base', 'prod/db'].map((name) => `${name}/kustomization.yaml`);

const repository = {
  [BASE]: lists('a.yaml, b.yaml'),
  'base/a.yaml': secret('a'),
  'base/b.yaml': secret('b', 'written'),
  [PROD]: lists('../base, ./db/, own.yaml', 'namespace: shop\npatches: [{ path: patch.yaml }]'),
  'prod/own.yaml': secret('own'),
  'prod/patch.yaml': secret('a', 'shop'),
  [DB]: lists('db.yaml', 'namespace: inner'),
  'prod/db/db.yaml': secret('db'),
  [STAGING]: lists('../base', 'namespace: trial'),
};
const prod = (resources, namespace = 'shop') => ({
  [PROD]: lists(resources, `namespace: ${namespace}\npatches: [{ path: patch.yaml }]`),
});
const DEEP = `${'prod/'.repeat(21)}p.yaml`;
const WITHOUT_DB = prod('../base, own.yaml');

/** What a change removes, or `silent` where it would get no check. */
async function outcome(changes, { files = {}, under = 'prod', complete = true } = {}) {
  const before = { ...repository, ...files };
  const after = { ...before, ...changes };
  const side = (tree) => revisionOf(async (path) => tree[path] ?? undefined, newAllowance());
  const change = {
    paths: Object.keys(changes).map((path) => ({
      from: before[path] && path,
      to: after[path] === null ? undefined : path,
    })),
    before: side(before),
    after: side(after),
    listKustomizations: async () => ({ paths: complete ? Object.keys(before).filter(isKustomization) : [], complete }),
  };
  const diff = await compare(change, (path) => isUnder(under, path));
  if (!removesAnything(diff)) return 'silent';
  const { removed, undetermined } = removalsIn(diff, { types, failed: [] });
  const names = removed.map(({ namespace = '', name }) => `${namespace}/${name}`).sort();
  return [...names, ...undetermined.map(flatten)].join(' ');
}

describe('a change to kustomizations', () => {
  const flux =
    'apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: { name: db }\nspec: { path: ./prod/db }';
  const remote = (version) => ({ [DB]: lists(`db.yaml, "https://example.test/v${version}/all.yaml"`) });

  test.for([
    ['a file dropped from resources', 'shop/own', prod('../base, db')],
    ['a file dropped and deleted', 'shop/own', { ...prod('../base, db'), 'prod/own.yaml': null }],
    ['a file dropped and edited', 'shop/own', { ...prod('../base, db'), 'prod/own.yaml': `${secret('own', 'shop')}#` }],
    ['a folder dropped, in the outermost namespace', 'shop/db', WITHOUT_DB],
    ['a folder dropped and deleted', 'shop/db', { ...WITHOUT_DB, [DB]: null, 'prod/db/db.yaml': null }],
    ['a base dropped', 'shop/a shop/b', prod('db, own.yaml')],
    ['a file dropped from a base outside the paths', 'shop/b', { [BASE]: lists('a.yaml') }],
    ['the same without paths', 'shop/b trial/b', { [BASE]: lists('a.yaml') }, { under: '**' }],
    ['an object taken out of a base', 'shop/a', { 'base/a.yaml': '' }],
    ['a new namespace', 'shop/a shop/b shop/db shop/own', prod('../base, db, own.yaml', 'store')],
    ['a whole overlay deleted', 'trial/a trial/b', { [STAGING]: null }, { under: 'staging' }],
    ['CRLF and a cycle', 'shop/db', { [DB]: 'resources:\r\n- ..\r\n' }],
    ['a plain file', 'x/p', { 'plain/p.yaml': null }, { files: { 'plain/p.yaml': secret('p', 'x') }, under: 'plain' }],
    [
      'a file moved to another cluster',
      'shop/own',
      { ...prod('../base, db'), 'prod/own.yaml': null, 'staging/own.yaml': secret('own', 'shop') },
    ],
    ['an addition', 'silent', { ...prod('../base, db, own.yaml, new.yaml'), 'prod/new.yaml': secret('new') }],
    ['a new overlay on top', 'shop/db', { ...WITHOUT_DB, 'prod/eu/kustomization.yaml': lists('..', 'namespace: eu') }],
    [
      'a file that is too deep',
      /^Secret p .* too many directories deep/,
      { [DEEP]: null },
      { files: { [DEEP]: secret('p', 'x') } },
    ],
    ['an edit', 'silent', { 'prod/own.yaml': `${secret('own')}type: Opaque` }],
    ['a new image', 'silent', { [BASE]: lists('a.yaml, b.yaml', 'images: [{ name: a, newTag: "2" }]') }],
    ['a namespace that is overridden anyway', 'silent', { 'base/b.yaml': secret('b'), [DB]: lists('db.yaml') }],
    ['a move between folders', 'silent', { ...prod('../base, db'), [DB]: lists('db.yaml, ../own.yaml') }],
    [
      'a removed patch',
      'silent',
      { 'prod/patch.yaml': null, [PROD]: lists('../base, db, own.yaml', 'namespace: shop') },
    ],
    ["another cluster's removal", 'silent', { [STAGING]: lists('') }],
    ['edited values', 'silent', { 'prod/values.yaml': 'a: 2' }, { files: { 'prod/values.yaml': 'a: 1' } }],
    ["a remote resource's next version", 'silent', remote('2.1'), { files: remote('2.0') }],
    [
      'a folder handed to Flux',
      'silent',
      { ...prod('../base, own.yaml, flux.yaml'), 'prod/flux.yaml': flux },
      { files: { [DB]: lists('db.yaml', 'namespace: shop') } },
    ],
    ['a dropped remote resource', /^shop\/db https:.* only a tool/, WITHOUT_DB, { files: remote('2.0') }],
    [
      'a dropped generator',
      /^secretGenerator key in .* only a tool/,
      { [DB]: lists('db.yaml') },
      { files: { [DB]: lists('db.yaml', 'secretGenerator: [{ name: key }]') } },
    ],
    [
      'a name prefix',
      /^namePrefix x- .* Secret db .* changes names/,
      WITHOUT_DB,
      { files: { [DB]: lists('db.yaml', 'namePrefix: x-') } },
    ],
    [
      'a Namespace that may be renamed',
      /^\/shop Namespace other .* may rename/,
      WITHOUT_DB,
      { files: { 'prod/db/db.yaml': `${ns('shop')}\n---\n${ns('other')}` } },
    ],
    [
      'a placeholder for the namespace',
      /^prod\/db\/db.yaml: it is a template/,
      prod('../base, own.yaml', '$NS'),
      { files: prod('../base, db, own.yaml', '$NS') },
    ],
    ['a kustomization that is now broken', /^Secret db .* cannot be read/, { [DB]: 'resources: [' }],
    ['a deleted kustomization whose files stay', /Secret own .* the file stays/, { [PROD]: null }],
    [
      'a base that another overlay has too',
      /^Secret a .*prod\/kustomization.yaml still lists it/,
      { [STAGING]: lists('', 'namespace: shop') },
      { files: { [STAGING]: lists('../base', 'namespace: shop') }, under: '**' },
    ],
    ['a listing that is cut short', /^shop\/db Not every kustomization/, WITHOUT_DB, { complete: false }],
  ])('with %s', async ([, expected, ...change]) => {
    const found = await outcome(...change);
    if (typeof expected === 'string') expect(found).toBe(expected);
    else expect(found).toMatch(expected);
  });

  test('that multiply is refused', async () => {
    const level = (at) => [`prod/l${at}/kustomization.yaml`, lists(`../l${at + 1}, ../l${at + 1}/`)];
    const files = Object.fromEntries(Array.from({ length: 40 }, (_, at) => level(at)));
    await expect(outcome(WITHOUT_DB, { files })).rejects.toThrow(/too much YAML/);
  });
});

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
