import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseComment } from '../../src/syntax/comment.ts';
import { commentCommands } from '../../src/syntax/comment-table.ts';
import { flags, terminalCommands } from '../../src/syntax/table.ts';
import { parseArguments } from '../../src/syntax/terminal.ts';
import { targetArguments } from '../../src/syntax/words.ts';
import { Problem } from '../../src/text/text.ts';

const terminal = (line) => parseArguments(line.split(' ').filter(Boolean));
const named = (type, names, namespace?) => ({ kind: 'named', type, names, namespace });
const payments = { kind: 'plan', targets: [named('ns', ['payments'])] };
const release = { kind: 'release', name: 'web', namespace: 'shop', noHooks: false, keepHistory: false, unlock: false };
const seeded = { seed: 1, numRuns: 2000 };

function refusal(parse) {
  try {
    return { accepted: parse() };
  } catch (error) {
    expect(error).toBeInstanceOf(Problem);
    expect(error.kind).toBe('usage');
    return error.message;
  }
}

describe('targets', () => {
  test.each([
    ['ns a b a', [named('ns', ['a', 'b'])]],
    ['ns a, b,c', [named('ns', ['a', 'b', 'c'])]],
    ['pvc data -n shop', [named('pvc', ['data'], 'shop')]],
    ['-n=shop pvc data', [named('pvc', ['data'], 'shop')]],
    ['pvc/data cm/a cm/b --namespace=shop', [named('pvc', ['data'], 'shop'), named('cm', ['a', 'b'], 'shop')]],
    ['ClusterRole system:Mixed', [named('clusterrole', ['system:Mixed'])]],
    ['plans.upgrade.cattle.io a', [named('plans.upgrade.cattle.io', ['a'])]],
    ['scans nightly', [named('scans', ['nightly'])]],
    ['cm delete -n delete', [named('cm', ['delete'], 'delete')]],
    ['blade --all', [{ kind: 'selected', type: 'blade' }]],
    ['ns -l preview=true', [{ kind: 'selected', type: 'ns', selector: 'preview=true' }]],
    ['helm web -n shop', [release]],
    ['helm uninstall web -n shop --wait --no-hooks', [{ ...release, noHooks: true }]],
    ['helm web -n shop --unlock --tiller-namespace old', [{ ...release, unlock: true, tillerNamespace: 'old' }]],
    ['helm/web cm/a -n shop --keep-history', [{ ...release, keepHistory: true }, named('cm', ['a'], 'shop')]],
  ])('%s means the same in a comment, a terminal and a suggested command', (words, targets) => {
    expect(parseComment(`/unstick ${words}`).targets).toEqual(targets);
    expect(terminal(`plan ${words}`).targets).toEqual(targets);
    expect(parseArguments(['apply', ...targetArguments(targets)]).targets).toEqual(targets);
  });

  test.each([
    ['ns', /Which ns\? Add its name/],
    ['ns a --all', /not both/],
    ['ns -l', /-l needs a value/],
    ['ns --selector=', /needs a value/],
    ['cm a -n --all', /-n needs a value/],
    ['cm a -n x -n y', /given as x, y/],
    ['cm/a b', /b has no type/],
    ['ns a --forse', /no flag --forse/],
    ['ns a --namspace b', /Did you mean --namespace\?/],
    ['pods --all -A', /use scan/],
    ['cm a --no-hooks', /only for a release/],
    ['helm web', /helm web -n NAMESPACE/],
    ['cm ..', /not a valid name/],
    ['cm/../../secrets/x', /not a valid name/],
    ['cm a%2Fb', /not a valid name/],
    ['cm a?dryRun=All', /not a valid name/],
    ['cm a -n ../x', /not a valid namespace name/],
    ['kubectl delete ns a --dry-run=client', /no flag --dry-run/],
    ['kubectl delete ns a --cascade=orphan', /no flag --cascade/],
  ])('%s is refused with the cause', (words, message) => {
    expect(refusal(() => parseComment(`/unstick ${words}`))).toMatch(message);
    expect(refusal(() => terminal(`plan ${words}`))).toMatch(message);
  });
});

describe('comments as people type them', () => {
  test.each([
    '/unstick ns payments\r\n\r\n-- \r\nSent from my phone /unstick approve 7f3a9c21',
    '\ufeff\n\n   /Unstick   NS\u00a0Payments  ',
    '`/unstick ns payments`',
    '```/unstick ns payments```',
    '/unstick ns `payments`',
    '/unstick ns “payments”',
    '/unstick plan ns/payments',
    '/unstick ns payments --force --delete',
    '/unstick kubectl delete ns payments --force --grace-period 0 --wait=false',
    '/unstick delete ns payments —force',
  ])('%j asks for a plan, and gives no consent', (body) => expect(parseComment(body)).toEqual(payments));

  test.each([
    '',
    'Thanks!',
    '> /unstick approve 7f3a9c21',
    'Try this:\n/unstick approve 7f3a9c21',
    '```\n/unstick approve 7f3a9c21\n```',
    '`/unstick approve 7f3a9c21` is what you would type',
    '<!-- /unstick approve 7f3a9c21 -->',
    '/unstick-other ns a',
    '/unlock',
  ])('%j is not addressed to us', (body) => expect(parseComment(body)).toBeUndefined());

  test.each([
    ['', { kind: 'infer' }],
    ['–n shop --cluster staging', { kind: 'infer', namespace: 'shop', cluster: 'staging' }],
    ['APPROVE 7F3A9C21 —force --Delete', { kind: 'approve', id: '7f3a9c21', consent: ['delete', 'force'], skip: [] }],
    [
      'approve 7f3a9c21 --force=false --skip 2,3 --skip=3',
      { kind: 'approve', id: '7f3a9c21', consent: [], skip: [2, 3] },
    ],
    [
      'ns -l ‘tier in (a, b)’',
      { kind: 'plan', targets: [{ kind: 'selected', type: 'ns', selector: 'tier in (a, b)' }] },
    ],
    ['cancel', { kind: 'cancel' }],
    ['cancel 7f3a9c21', { kind: 'cancel', id: '7f3a9c21' }],
    ['status', { kind: 'status' }],
    ['scan --cluster staging', { kind: 'scan', cluster: 'staging' }],
    ['history ns payments', { kind: 'history', target: payments.targets }],
    ['approve 7f3a9c21 --help', { kind: 'help' }],
  ])('/unstick %s', (words, command) => expect(parseComment(`/unstick ${words}`)).toEqual(command));

  test.each([
    ['/unstick aprove 7f3a9c21 --force', 'Did you mean /unstick approve 7f3a9c21 --force?'],
    ['/unstick apply 7f3a9c21', 'Did you mean /unstick approve 7f3a9c21?'],
    ['/unstick apply ns a', 'ask for a plan first: /unstick ns a'],
    ['/unstick stauts', 'Did you mean /unstick status?'],
    ['/unstick histroy ns a', 'Did you mean /unstick history ns a?'],
    ['/unstcik ns a', 'Did you mean /unstick ns a?'],
    ['/unstick approve 7f3a', 'eight hex digits'],
    ['/unstick approve 7f3a9c21 if the backup is done', 'is not part of'],
    ['/unstick approve 7f3a9c21 --force=no', 'takes no value'],
    ['/unstick approve 7f3a9c21 --skip two', 'not a step number'],
    ['/unstick kubectl --context prod delete ns a', 'Did you mean --cluster?'],
  ])('%s gets: %s', (body, message) => expect(refusal(() => parseComment(body))).toContain(message));
});

describe('the terminal', () => {
  test.each([
    ['', { kind: 'help' }],
    ['apply ns a -h', { kind: 'help', topic: 'apply' }],
    ['--version', { kind: 'version' }],
    ['--context prod plan ns a -o=JSON', { kind: 'plan', context: 'prod', output: 'json' }],
    ['apply ns a -y --timeout 1m30s --stuck-after 0', { yes: true, timeout: 90_000, stuckAfter: 0, consent: [] }],
    ['delete ns payments --force', payments],
    ['kubectl delete ns payments --force', payments],
    ['apply kubectl delete ns a --force --yes', { kind: 'apply', consent: [] }],
    ['history --since 2026-03-01', { since: new Date('2026-03-01T00:00:00Z') }],
  ])('unstick %s', (line, command) => expect(terminal(line)).toMatchObject(command));

  test.each([
    ['aply ns a', 'Did you mean unstick apply ns a?'],
    ['ns payments', 'Did you mean unstick plan ns payments?'],
    ['frobnicate', 'See unstick --help'],
    ['plan', 'Name a target'],
    ['plan ns a -o yaml', 'yaml is not a format'],
    ['apply ns a --timeout 10', 'takes a duration'],
    ['apply ns a --timeout 0s', 'more than zero'],
    ['apply ns a --timeout 100d', 'at most 24h'],
    ['scan --open-issues', '--repo OWNER/NAME'],
    ['scan --cluster prod', 'use --context'],
    ['scan --all-contexts --context prod', '--context does not go with --all-contexts'],
    ['history --all-contexts --repo acme/platform', '--repo does not go with --all-contexts'],
    ['scan --all-clusters --kubeconfig mine', '--kubeconfig does not go with --all-clusters'],
    ['scan --all-contexts --timeout 0s', 'more than zero'],
    ['history --repo acme/..', 'not a repository'],
    ['history --since 2026-02-30', 'takes a date'],
    ['history --since 1', 'takes a date'],
    ['backup', 'Give the id'],
    ['serve now', 'now is not part of'],
  ])('unstick %s gets: %s', (line, message) => expect(refusal(() => terminal(line))).toContain(message));
});

test('any words give a command or a usage problem, and no accepted name can alter an API path', () => {
  const known = fc.constantFrom(
    ...'ns cm helm approve delete -n -l --all --force -- . .. / a a/b a,b __proto__'.split(' '),
  );
  const word = fc.oneof(known, known, fc.string({ maxLength: 4 }), fc.string({ unit: 'binary', maxLength: 3 }));
  let accepted = 0;
  const safe = (parse) => {
    const { targets = [] } = refusal(parse).accepted ?? {};
    const segments = targets.flatMap(({ type, names, name, namespace }) => [type, names, name, namespace].flat());
    for (const segment of segments.filter((each) => each !== undefined)) {
      accepted++;
      const { pathname } = new URL(`https://localhost/api/${encodeURIComponent(segment)}/end`);
      expect(decodeURIComponent(pathname).split('/')).toEqual(['', 'api', segment, 'end']);
      expect(segment).not.toBe('');
    }
  };
  const check = (words) => {
    safe(() => parseComment(`/unstick ${words.join(' ')}`));
    safe(() => parseArguments(['plan', ...words]));
    safe(() => parseArguments(words));
  };
  fc.assert(fc.property(fc.array(word, { maxLength: 5 }), check), seeded);
  expect(accepted).toBeGreaterThan(100);
});

describe('the manual', () => {
  const manual = readFileSync('docs/commands.md', 'utf8');

  test('names every command and flag', () => {
    const expected = [
      ...Object.values(terminalCommands).map(({ usage }) => `\`unstick ${usage}\``),
      ...Object.values(commentCommands).map(({ usage }) => `\`/unstick ${usage}\``),
      ...Object.entries(flags).map(([name, { value }]) => `\`--${name}${value ? ` ${value}` : ''}\``),
    ];
    expect(expected.filter((words) => !manual.includes(words))).toEqual([]);
  });

  test('has only examples that parse, as has the help', () => {
    for (const [kind, { examples }] of Object.entries(terminalCommands)) {
      const kinds = examples
        .map((line) => terminal(line))
        .map((one) => (one.restoring || one.targets?.[0].purge ? one.targets[0].kind : one.kind.replace('-file', '')));
      expect(kinds).toEqual(examples.map(() => kind));
    }
    for (const [kind, { examples = [] }] of Object.entries(commentCommands)) {
      expect(examples.map((line) => parseComment(`/unstick ${line}`).kind)).toEqual(examples.map(() => kind));
    }
    const lines = [...manual.matchAll(/^(\/?)unstick ([^#|>\n]+)/gm)];
    expect(lines.length).toBeGreaterThan(5);
    for (const [line, slash, words] of lines) expect(slash ? parseComment(line) : terminal(words)).toBeDefined();
  });
});
