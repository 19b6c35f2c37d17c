import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { OperatorConfig } from '../../src/config/operator.ts';
import { Policy } from '../../src/config/policy.ts';
import { patternsOverlap, previewName, previewNumber } from '../../src/config/previews.ts';
import { parseConfig } from '../../src/config/yaml.ts';
import { managesNamespace } from '../../src/controllers/gitops/deployers.ts';
import { approveAutomatically } from '../../src/engine/approval/automatic.ts';
import { parseComment } from '../../src/syntax/comment.ts';
import { targetArguments } from '../../src/syntax/words.ts';
import { flatten, t } from '../../src/text/text.ts';
import { samplePlan, step } from '../support/plans.ts';

describe('automatic approval', () => {
  const reaching = (namespaces, outside = []) => ({ reach: { namespaces, outside } });
  const rule = (allow, ...namespaces) => ({ namespaces, allow });
  function verdict(plan, rules) {
    const usual = { steps: [step(1, ['delete']), step(2)], refusals: [], waits: [], ...reaching(['shop-pr-7']) };
    const autoApprove = [rule(['delete'], 'shop-pr-*')];
    const result = approveAutomatically(samplePlan(undefined, { ...usual, ...plan }), {
      ...{ allow: ['delete', 'force'], readOnly: false, autoApprove, foreignPreviews: [] },
      ...rules,
    });
    return result.kind === 'approved' ? result.terms : flatten(result.reason ?? []);
  }
  const approved = (consent, within = ['shop-pr-7']) => ({ approvedBy: ['autoApprove shop-pr-*'], consent, within });
  const routineOnly = { autoApprove: [rule([], 'shop-pr-*')] };
  const two = reaching(['shop-pr-7', 'shop-pr-8']);

  test.for([
    ['a deletion inside the rule', {}, {}, approved(['delete'])],
    ['two namespaces of one rule', two, {}, approved(['delete'], ['shop-pr-7', 'shop-pr-8'])],
    ['routine steps', { steps: [step(1)] }, routineOnly, approved([])],
    [
      'a --force step that can be left out',
      { steps: [step(1), { ...step(2, ['force']), optional: true }] },
      routineOnly,
      approved([]),
    ],
    [
      'a later rule that allows more',
      {},
      { autoApprove: [rule([], 'shop-*'), rule(['delete'], 'shop-pr-*')] },
      approved(['delete']),
    ],
    ['no rules', {}, { autoApprove: [] }, ''],
    ['a read-only cluster', {}, { readOnly: true }, ''],
    ['another namespace', reaching(['shop']), {}, ''],
    ['no namespace', reaching([]), {}, ''],
    ['nothing to run', { steps: [] }, {}, ''],
    ['a deletion under a routine rule', {}, routineOnly, 'it needs --delete'],
    ['a flag that the cluster lacks', {}, { allow: [] }, 'it needs --delete'],
    [
      'a deletion that may need --force later',
      { steps: [step(1, ['delete']), step(2, ['force'], [1])] },
      {},
      approved(['delete']),
    ],
    [
      'a deletion that needs --force first',
      { steps: [step(1), step(2, ['force']), step(3, ['delete'], [2])] },
      {},
      'it needs --force',
    ],
    ['--force', { steps: [step(1, ['force'])] }, {}, 'it needs --force'],
    ['--etcd', { steps: [step(1, ['etcd'])] }, { allow: ['etcd'] }, 'it needs --etcd'],
    ['a restore', { targets: [{ target: { kind: 'restore' } }] }, {}, 'a restore always needs a person'],
    ['an unlock', { targets: [{ target: { kind: 'release', unlock: true } }] }, {}, 'an unlock always needs a person'],
    ['a refused target', { refusals: [t`Protected.`] }, {}, 'a part of it is refused'],
    ['a second namespace', reaching(['shop-pr-7', 'shop']), {}, 'it reaches namespace shop'],
    ['a cluster-scoped object', reaching(['shop-pr-7'], [t`ClusterRole x`]), {}, 'it reaches ClusterRole x'],
    ["another pull request's preview", two, { only: 'shop-pr-7' }, 'it reaches namespace shop-pr-8'],
    [
      'two rules that each cover a half',
      two,
      { autoApprove: [rule(['delete'], 'shop-pr-7'), rule(['delete'], 'shop-pr-8')] },
      'it reaches namespace shop-pr-8',
    ],
    [
      "another repository's preview",
      {},
      { foreignPreviews: [{ namespace: 'shop-pr-{number}' }] },
      "shop-pr-7 is another repository's preview",
    ],
  ])('%s', ([, plan, rules, expected]) => expect(verdict(plan, rules)).toEqual(expected));
});

describe('preview patterns', () => {
  test.for([
    'shop-pr-',
    'shop-pr-07',
    'shop-pr-0',
    'shop-pr-7-db',
    'shop-pr-1e3',
    'my-shop-pr-7',
    'shop-pr-prod',
    'shop',
  ])('%s is no preview', (name) => expect(previewNumber('shop-pr-{number}', name)).toBeUndefined());

  test('overlap exactly when some name matches both', () => {
    const side = fc.array(fc.constantFrom('a', 'b', '1', '2', '01'), { maxLength: 2 });
    const pattern = fc.tuple(side, side).map(([before, after]) => [...before, '{number}', ...after].join('-'));
    const shareAName = (one, other) => [1, 2, 3].some((number) => previewNumber(other, previewName(one, number)));
    fc.assert(
      fc.property(pattern, pattern, (one, other) => patternsOverlap(one, other) === shareAName(one, other)),
      { seed: 1, numRuns: 3000 },
    );
  });
});

test.for([
  ['shop-pr-7_settings__ConfigMap', true],
  ['_shop-pr-7__Namespace', true],
  ['shop-pr-70_settings__ConfigMap', false],
])('a Kustomization that lists %s manages shop-pr-7: %s', ([id, expected]) => {
  const type = { group: 'kustomize.toolkit.fluxcd.io', resource: 'kustomizations' };
  const body = { status: { inventory: { entries: [{ id }] } } };
  expect(managesNamespace({ type, name: 'shop' }, body, 'shop-pr-7')).toBe(expected);
});

describe('the configuration', () => {
  const staging = { kubeconfig: { env: 'K' }, repositories: ['acme/shop', 'acme/blog'] };
  const parse = (more) =>
    parseConfig(stringify({ clusters: { staging: { ...staging, ...more } } }), OperatorConfig, 'config');
  const previews = (...patterns) => ({
    previews: patterns.map((namespace, at) => ({ repository: staging.repositories[at], namespace })),
  });
  const auto = (pattern, allow) => ({ autoApprove: [{ namespaces: [pattern], allow }] });

  test.for([
    [previews('shop-pr'), /line 10, clusters.staging.previews\[0\].namespace: expected \{number\} exactly once/],
    [previews('a-{number}-{number}'), /exactly once/],
    [previews('{number}'), /matches every number/],
    [previews('*-{number}'), /without wildcards/],
    [previews('shop-1{number}'), /a digit beside/],
    [previews('pr-{number}', 'PR-{number}'), /line 12, .*previews\[1\].namespace: this overlaps previews\[0\]/],
    [previews('pr-{number}-2', 'pr-1-{number}'), /overlaps/],
    [{ previews: [{ repository: 'acme/other', namespace: 'pr-{number}' }] }, /line 9, .*repository: add it/],
    ...['*', '*-*', '*e*', 'kube-*', 'default'].map((all) => [
      auto(all),
      /line 10, .*namespaces\[0\]: this matches too much/,
    ]),
    ...['force', 'etcd'].map((flag) => [auto('pr-*', [flag]), /line 12, .*allow\[0\]: expected delete/]),
  ])('refuses %j', ([more, message]) => expect(() => parse(more)).toThrow(message));

  test('takes patterns as people type them, and approves routine steps only unless told', () => {
    expect(
      parse({ ...previews(' Shop-PR-{NUMBER} ', 'shop-pr-{number}-db'), ...auto('shop-pr-*') }).clusters.staging,
    ).toMatchObject({
      ...previews('shop-pr-{number}', 'shop-pr-{number}-db'),
      ...auto('shop-pr-*', []),
    });
  });

  test.for(['true', '[{ namespaces: [shop] }]'])('of a repository cannot set autoApprove to %s', (value) =>
    expect(() => parseConfig(`autoApprove: ${value}`, Policy, 'policy')).toThrow(/line 1, autoApprove: expected false/),
  );
});

describe('--older-than', () => {
  test('is kept in the commands that are offered', () => {
    const { targets } = parseComment('/unstick ns -l preview=true —older-than=7d');
    expect(targetArguments(targets).join(' ')).toBe('ns -l preview=true --older-than 7d');
  });

  test.for(['preview', '!keep,preview=true', 'env in (a,b),!keep'])('takes the selector %s', (selector) => {
    expect(parseComment(`/unstick ns -l "${selector}" --older-than 7d`).targets).toMatchObject([{ selector }]);
  });

  test.for([
    ['ns --older-than 7d', /needs a label selector/],
    ['ns --all --older-than 7d', /needs a label selector/],
    ['ns shop --older-than 7d', /needs a label selector/],
    ['helm web -n shop --older-than 7d', /needs a label selector/],
    ['ns -l !keep --older-than 7d', /a label to have/],
    ['ns -l "env!=prod, tier notin (a,b)" --older-than 7d', /a label to have/],
    ['ns -l a=b --older-than 7', /7 is not a duration/],
    ['ns -l a=b --older-than 6M', /6M could mean months or minutes/],
  ])('refuses %s', ([line, message]) => expect(() => parseComment(`/unstick ${line}`)).toThrow(message));
});
