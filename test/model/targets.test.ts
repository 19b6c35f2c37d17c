import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { fromMarkdown } from 'mdast-util-from-markdown';
import { gfmFromMarkdown } from 'mdast-util-gfm';
import { gfm } from 'micromark-extension-gfm';
import { describe, expect, test } from 'vitest';
import { stillThere } from '../../src/cli/rounds.ts';
import { suggestions } from '../../src/cli/suggestions.ts';
import { requestInBody } from '../../src/github/issue-body.ts';
import { printing } from '../../src/github/policy.ts';
import { paragraph, table } from '../../src/render/document.ts';
import { json, sayWith } from '../../src/render/json/common.ts';
import { markdown } from '../../src/render/markdown.ts';
import { plainText } from '../../src/render/plain-text.ts';
import { requestsFor } from '../../src/render/scan.ts';
import { parseComment } from '../../src/syntax/comment.ts';
import { historyMatcher } from '../../src/syntax/history.ts';
import { StoredText } from '../../src/syntax/stored-text.ts';
import { parseArguments } from '../../src/syntax/terminal.ts';
import { readTargetWords, requestWords, targetWords } from '../../src/syntax/words.ts';
import { request } from '../../src/text/text.ts';

const ROLES = 'roles.rbac.authorization.k8s.io';
const role = (name, namespace?) => ({ kind: 'object', type: ROLES, name, namespace });

const fragments = [
  ...`a B é 日本 😀 , ' " \` \\ | $HOME $(id) * ? # ~ = ! ; & < > ( ) {a,b} - -- -n -h --all --help . delete`.split(
    ' ',
  ),
  ...[' ', '  ', ' -n x', '\t', '\n', '\r', '\0', '\x1b', '\u00a0', '\u200b', '\u202e', '\ufeff', '<!--', ...'–—‘’“”'],
];
const name = fc
  .array(
    fc.oneof({ arbitrary: fc.constantFrom(...fragments), weight: 6 }, fc.string({ unit: 'binary', maxLength: 2 })),
    { minLength: 1, maxLength: 4 },
  )
  .map((pieces) => pieces.join(''))
  .filter((text) => !/^\.{0,2}$|[/%]/.test(text));
const label = fc.constantFrom('shop', 'delete', 'del', 'uninstall', 'help', 'approve', '7f3a9c21');
const target = fc.oneof(
  { arbitrary: fc.tuple(name, fc.option(label, { nil: undefined })).map((args) => role(...args)), weight: 5 },
  label.map((name) => ({ kind: 'object', type: 'namespaces', name, namespace: undefined })),
  fc.record({
    kind: fc.constant('release'),
    name: label,
    namespace: label,
    noHooks: fc.boolean(),
    keepHistory: fc.boolean(),
    unlock: fc.boolean(),
    tillerNamespace: fc.option(label, { nil: undefined }),
  }),
);
const samples = fc.sample(fc.uniqueArray(target, { minLength: 1, maxLength: 6, selector: targetWords }), {
  seed: 11,
  numRuns: 300,
});
const commands = samples.flatMap((targets) => requestsFor(targets.map((target) => ({ target }))));

const asked = ({ targets }) =>
  targets.flatMap(({ names, type, ...rest }) =>
    names
      ? names.map((name) => ({ ...rest, kind: 'object', type: type === 'ns' ? 'namespaces' : type, name }))
      : [rest],
  );
const sorted = (targets) => targets.map((each) => JSON.stringify(each, Object.keys(each).sort())).sort();
const expectAll = (parsed) => expect(sorted(parsed.flatMap(asked))).toEqual(sorted(samples.flat()));

/** Runs the lines in a real shell, in which `unstick` only prints its arguments. */
function throughShell(lines) {
  const input = `unstick() { printf '%s\\0' "$@"; printf '\\1'; }\n${lines.join('\n')}\n`;
  const calls = execFileSync('sh', { input, encoding: 'utf8' }).split('\x01').slice(0, -1);
  return calls.map((call) => parseArguments(call.split('\0').slice(0, -1)));
}

const codeIn = (node) => (node.type === 'inlineCode' ? [node.value] : (node.children ?? []).flatMap(codeIn));
const shownOnGitHub = (text) =>
  codeIn(fromMarkdown(text, { extensions: [gfm()], mdastExtensions: [gfmFromMarkdown()] }));

describe('every printed command parses back to the same targets', () => {
  const suggest = suggestions({ kubeconfig: "/home/o'neil/my – config", context: 'del' });

  test('in a terminal, as text and in JSON', () => {
    const printed = throughShell(
      commands.map((text) =>
        plainText(paragraph(text), { ...suggest, width: 60 })
          .trim()
          .slice(1, -1),
      ),
    );
    expectAll(printed);
    expect(printed[0]).toMatchObject({ kubeconfig: "/home/o'neil/my – config", context: 'del' });
    expectAll(throughShell(JSON.parse(json(commands.map(sayWith({}))))));
    expectAll(throughShell(printed.map(({ targets }) => `${suggest.apply(targets)} --yes`)));
  });

  test('in a comment, a table and an issue form', () => {
    const options = printing(['one', 'two'], 'del');
    const lines = shownOnGitHub(markdown(commands.flatMap(paragraph), options));
    expectAll(lines.map((line) => parseComment(line)));
    expectAll(lines.map((line) => parseComment(`\`${line}\`\r\n`)));
    expectAll(lines.map((line) => requestInBody(`### Target\n\n${line}\n\n### Cluster\n\ndel`)));
    expectAll(
      shownOnGitHub(
        markdown(
          table(
            ['Ask'],
            commands.map((text) => [text]),
          ),
        ),
      ).map((line) => parseComment(line)),
    );
  });

  test('after being stored', () =>
    expect(commands.map((text) => StoredText.parse(JSON.parse(JSON.stringify(text))))).toEqual(commands));

  test('when a scan finds more names than a line of Markdown holds', () => {
    const targets = Array.from({ length: 90 }, (_, at) => role(`${at} `.padEnd(250, '"')));
    const lines = shownOnGitHub(markdown(requestsFor(targets.map((target) => ({ target }))).flatMap(paragraph)));
    expect(lines.flatMap((line) => asked(parseComment(line)))).toEqual(targets);
  });
});

test("a target's identity gives the target back, and history finds that target alone", () => {
  const check = (one, other, namespace) => {
    const words = targetWords(role(one, namespace));
    expect(readTargetWords(words)).toEqual({ type: ROLES, name: one, namespace });
    const finds = (name) => historyMatcher(parseArguments(['history', ...requestWords(role(name))]))([words]);
    expect([finds(one), finds(other), finds(`${one},${other}`)]).toEqual([true, one === other, false]);
  };
  fc.assert(fc.property(name, name, fc.option(label, { nil: undefined }), check), { seed: 11, numRuns: 500 });
});

test('a terminal takes any name as it is', () => {
  const check = (name) => {
    for (const words of [['role', '--', name], [`role/${name}`]]) {
      expect(parseArguments(['-n', 'shop', 'plan', ...words]).targets).toEqual([
        { kind: 'named', type: 'role', names: [name], namespace: 'shop' },
      ]);
    }
  };
  fc.assert(fc.property(name, check), { seed: 11, numRuns: 500 });
});

test.each([
  [`'ci deployer'`, ['ci deployer']],
  [`“ci deployer” "o'brien"`, ['ci deployer', "o'brien"]],
  [`'o'\\''brien' o'neil`, ["o'brien", "o'neil"]],
  ['cn=ci,ou=bots a–b', ['cn=ci,ou=bots', 'a–b']],
  ['ci%20deployer %2Dh', ['ci deployer', '-h']],
  ['-- -h --All', ['-h', '--All']],
])('/unstick clusterrole %s', (typed, names) =>
  expect(parseComment(`/unstick clusterrole ${typed}`).targets[0].names).toEqual(names),
);

test.each([
  ['ns payments', ['ns', 'payments']],
  ['helm web -n shop --no-hooks', ['helm', 'web', '-n', 'shop', '--no-hooks']],
  [`${ROLES} ci deployer -n shop`, [ROLES, 'ci deployer', '-n', 'shop']],
])('the stored request %s keeps its target', (line, words) =>
  expect(StoredText.parse([{ request: line }])).toEqual(request(words)),
);

test('ordinary identities have no quotes, and a stored one with a bare space is one name', () => {
  expect(targetWords(role('system:a@b+c=d~e', 'shop'))).toBe(`${ROLES} system:a@b+c=d~e -n shop`);
  expect(readTargetWords(`${ROLES} ci deployer -n shop`)).toEqual({
    type: ROLES,
    name: 'ci deployer',
    namespace: 'shop',
  });
});

test('the command that continues a run names only what remains', () => {
  const { targets } = parseArguments(['apply', 'role/ci', 'role/ci deployer', 'rolebinding/ci deployer', '-n', 'shop']);
  const binding = { ...role('ci deployer', 'shop'), type: 'rolebindings.rbac.authorization.k8s.io' };
  const outcomes = [
    { words: targetWords(role('ci', 'shop')), outcome: 'replaced' },
    { words: targetWords(role('ci deployer', 'shop')), outcome: 'remains' },
    { words: targetWords(binding), outcome: 'gone' },
  ];
  expect(suggestions({}).apply(stillThere(targets, { targets: outcomes }))).toBe(
    "unstick apply role 'ci deployer' -n shop",
  );
});
