import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { manifestParser } from '../../src/check/build/manifests.ts';
import { Policy } from '../../src/config/policy.ts';
import { parseConfig, plainValue, readYaml } from '../../src/config/yaml.ts';
import { parseDocument } from '../../src/controllers/helm/manifest.ts';
import { decodeRecord } from '../../src/controllers/helm/record.ts';
import { readNamedFile } from '../../src/environment.ts';
import { requestInBody } from '../../src/github/issue-body.ts';
import { ConfigMaps } from '../../src/kube/builtins.ts';
import { parseComment } from '../../src/syntax/comment.ts';
import { matchesGlob } from '../../src/text/glob.ts';

// Nothing here is timed. Each input is of a size at which the wrong algorithm takes minutes or all memory.

const times = (n, line) => Array.from({ length: n }, (_, at) => line(at)).join('');
const map = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n';

describe('YAML', () => {
  test.each([
    ['tokens', '\n'.repeat(1_100_000), 'more than 1,000,000 tokens'],
    ['nesting', '['.repeat(100_000), 'more than 200 levels'],
    ['aliases', `- &a x\n${'- *a\n'.repeat(2001)}`, 'aliases'],
    ['doubling', `- &a0 []\n${times(40, (at) => `- &a${at + 1} [*a${at}, *a${at}]\n`)}`, 'aliases'],
    ['a cycle', '&a {<<: *a}', 'aliases'],
    ['keys in keys', `${'{'.repeat(40)}a${': 1}'.repeat(40)}`, 'keys nested in keys'],
  ])('is refused for its %s, and the message says so', (_, text, reason) => {
    expect(() => parseConfig(text, Policy, 'a.yml')).toThrow(new RegExp(`^a.yml is too large to read: .*${reason}`));
  });

  test('that was pasted with its fence is told so', () => {
    expect(() => parseConfig('```yaml\napprovals: 2\n```\n', Policy, 'a.yml')).toThrow('Markdown fence');
  });

  test('may use an anchor hundreds of times', () => {
    const [document] = readYaml(`- &a {b: 1}\n${'- {<<: *a}\n'.repeat(500)}`, { merge: true });
    expect(plainValue(document)).toEqual(Array(501).fill({ b: 1 }));
  });

  test('with 60,000 keys has its repeated or unknown ones named', () => {
    const keys = times(60_000, (at) => `k${at}: 1\n`);
    expect(() => parseConfig(`${keys}k7: 2\n`, Policy, 'a.yml')).toThrow('line 60001: this key appears twice');
    expect(() => parseConfig(keys, Policy, 'a.yml')).toThrow('line 5, k4: unknown setting');
    expect(() => parseConfig(keys, Policy, 'a.yml', 128 * 1024)).toThrow('more than 128 KiB');
  });

  test('from a file that never ends is refused', () =>
    expect(readNamedFile('/dev/zero', ['it'])).rejects.toThrow('more than 16 MiB'));
});

describe('a pull request', () => {
  test('with 400 KB of blank lines still names its object', () => {
    expect(manifestParser()('\n'.repeat(400_000) + map)).toMatchObject([{ metadata: { name: 'a' } }]);
  });

  test('has one allowance for all its files, and a file beyond it is refused, never empty', () => {
    const parse = manifestParser({ tokens: 100 });
    expect(parse(map)).toHaveLength(1);
    expect(() => parse(`${map}\nmore: 1`, 'b.yaml')).toThrow('b.yaml is not well-formed YAML, or is too large');
  });
});

describe('a forged Helm record', () => {
  const decoded = (labels, bytes) =>
    decodeRecord({ type: ConfigMaps, labels }, { data: { release: gzipSync(bytes).toString('base64') } });
  const helm = (fields) =>
    decoded({ owner: 'helm' }, JSON.stringify({ version: 1, info: { status: 'deployed' }, ...fields }));

  test('of countless documents, hooks or fields is undecodable', () => {
    expect(helm({ manifest: '---\n'.repeat(50_000) }).undecodable).toBeUndefined();
    expect(helm({ manifest: '---\n'.repeat(2_000_000) }).undecodable).toContain('over 50000 documents');
    expect(helm({ hooks: Array(4_000_000).fill(1) }).undecodable).toBeDefined();
    expect(decoded({ OWNER: 'TILLER' }, Buffer.alloc(30 * 2 ** 20, 8)).undecodable).toBeDefined();
  });

  test('with an endless version is read', () => {
    expect(parseDocument(map.replace('v1', 'v'.repeat(1_000_000)))).toMatchObject([{ name: 'a' }]);
  });
});

test('an endless command is refused, and other endless text is passed over', () => {
  expect(() => parseComment(`/unstick ns ${'a '.repeat(30_000)}`)).toThrow('at most 16,000 characters');
  expect(parseComment(`/other ${'“'.repeat(600_000)}`)).toBeUndefined();
  expect(requestInBody(`${'~'.repeat(600_000)}\u2028\n${'~'.repeat(600_000)}\n/unstick ns a`).targets[0].names).toEqual(
    ['a'],
  );
});

test('a wildcard means what the regular expression does, without its backtracking', () => {
  const check = (pattern, name) => {
    expect(matchesGlob(pattern, name)).toBe(new RegExp(`^${pattern.replaceAll('*', '.*')}$`).test(name));
  };
  fc.assert(fc.property(fc.stringMatching(/^[ab*-]{1,6}$/), fc.stringMatching(/^[ab-]{1,6}$/), check), {
    seed: 11,
    numRuns: 5000,
  });
  expect(matchesGlob(`${'*a'.repeat(30)}*b`, 'a'.repeat(63))).toBe(false);
});
