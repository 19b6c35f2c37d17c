import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { rbacManifests } from '../../src/cli/rbac.ts';
import { parseArguments } from '../../src/syntax/terminal.ts';
import { matchesGlob } from '../../src/text/glob.ts';
import { Problem } from '../../src/text/text.ts';

const init = (...args) => parseArguments(['init', '--rbac', ...args]);

test.for([
  [['--namespaces', 'shop-pr-*,web-*']],
  [['--namespaces', ' Shop-PR-*, web-* ,\r\n']],
  [['--namespaces', 'shop-pr-* web-*', '--namespaces=web-*']],
  [['\u2014namespaces', '\u2018shop\u2011pr-*\u2019', '--namespaces', "\ufeff'web-*'"]],
])('%j gives two patterns', ([args]) => {
  expect(init(...args).namespaces).toEqual(['shop-pr-*', 'web-*']);
});

test.for([
  [['--no-secrets'], 'Add --read-only'],
  [['--no-secrets', '--namespaces', 'a'], 'Leave one of them out'],
  [['--read-only', '--namespaces', 'a'], 'Leave one of them out'],
  [['--namespaces', '*'], 'covers the system namespace default'],
  [['--namespaces', 'shop-*,*-system'], 'covers the system namespace kube-system'],
  [['--namespaces', 'shop-pr-.*'], 'The only wildcard'],
  [['--namespaces', 'shop-pr-{number}'], 'The only wildcard'],
  [['--namespaces', ','], 'The only wildcard'],
  [['--namespaces', ''], 'needs a value'],
  [['--namespace', 'a'], 'Did you mean --namespaces'],
])('%j is refused', ([args, why]) => {
  expect(() => init(...args)).toThrow(why);
});

test('whatever is typed is refused, or gives a policy that covers just what the patterns do', () => {
  const text = (letters) => fc.string({ unit: fc.constantFrom(...letters), minLength: 1, maxLength: 6 });
  let accepted = 0;
  fc.assert(
    fc.property(text('aaabbb1***--,.|\'"$)'), text('ab1-'), (typed, name) => {
      let rights;
      try {
        rights = init(`--namespaces=${typed}`);
      } catch (error) {
        return void expect(error).toBeInstanceOf(Problem);
      }
      accepted++;
      const { metadata, spec } = parseAllDocuments(rbacManifests(rights))[2].toJS();
      expect(metadata.annotations['unstick/namespaces'].split(',')).toEqual(rights.namespaces);
      const { expression } = spec.variables.find((variable) => variable.name === 'isInside');
      const [, pattern] = /^variables\.place\.matches\('([^']+)'\)$/.exec(expression);
      expect(new RegExp(pattern).test(name)).toBe(rights.namespaces.some((glob) => matchesGlob(glob, name)));
    }),
    { seed: 1, numRuns: 200 },
  );
  expect(accepted).toBeGreaterThan(20);
});
