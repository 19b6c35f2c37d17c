import { beforeAll, describe, expect, test } from 'vitest';
import { checked } from '../support/check.ts';
import { manifest, namespace, secret as secretIn, uniqueName } from '../support/manifests.ts';
import { createAll, sharedPlane } from '../support/scenario.ts';

// Files that no deployer in the cluster reads.

const plane = sharedPlane();
const [shop, trial] = [uniqueName('shop'), uniqueName('trial')];
const role = (name) => manifest('rbac.authorization.k8s.io/v1', 'Role', { namespace: shop, name });
beforeAll(() =>
  createAll(
    plane,
    [shop, trial].map((name) => namespace(name)),
    ['a', 'b', 'own', 'db', 'x-db', 'plain', 'key'].map((name) => secretIn(shop, name)),
    ['a', 'b'].map((name) => secretIn(trial, name)),
    role('ci deployer'),
  ),
);

const secret = (name, namespace = '') =>
  `apiVersion: v1\nkind: Secret\nmetadata: { name: ${name}, namespace: "${namespace}" }\n`;
const lists = (resources, more = '') => `resources: [${resources}]\n${more}`;
const [PROD, STAGING, BASE, DB] = ['prod', 'staging', 'base', 'prod/db'].map((name) => `${name}/kustomization.yaml`);
const prod = (resources, namespace = shop) => ({
  [PROD]: lists(resources, `namespace: ${namespace}\npatches: [{ path: patch.yaml }]`),
});
const repository = {
  [BASE]: lists('a.yaml, b.yaml'),
  'base/a.yaml': secret('a'),
  'base/b.yaml': secret('b', 'written'),
  ...prod('../base, ./db/, own.yaml'),
  'prod/own.yaml': secret('own'),
  'prod/patch.yaml': secret('own'),
  [DB]: lists('db.yaml', 'namespace: inner'),
  'prod/db/db.yaml': secret('db'),
  [STAGING]: lists('../base', `namespace: ${trial}`),
};
const WITHOUT_DB = prod('../base, own.yaml');

async function expectOutcome(expected, before, changes, options) {
  const { removed, doubts } = await checked(plane, before, changes, options);
  const outcome = [...removed, doubts].join(' ').trim();
  if (typeof expected === 'string') expect(outcome).toBe(expected);
  else expect(outcome).toMatch(expected);
}

describe.concurrent('a change to kustomizations', () => {
  const generator = 'secretGenerator: [{ name: key, literals: [a=b], options: { disableNameSuffixHash: true } }]';
  const deletes = `patches: [{ patch: "{ $patch: delete, apiVersion: v1, kind: Secret, metadata: { name: db } }" }]`;
  test.for([
    ['a folder dropped, in the outermost namespace', 'db', WITHOUT_DB],
    ['a folder dropped and deleted', 'db', { ...WITHOUT_DB, [DB]: null, 'prod/db/db.yaml': null }],
    ['a base dropped', 'a b', prod('db, own.yaml')],
    ['a file dropped from a base outside the paths', 'b', { [BASE]: lists('a.yaml') }],
    ['the same without paths', 'b b', { [BASE]: lists('a.yaml') }, { paths: undefined }],
    ['a new namespace', 'a b db own', prod('../base, db, own.yaml', 'store')],
    ['a whole overlay deleted', 'a b', { [STAGING]: null }, { paths: ['staging'] }],
    ['a patch that deletes', 'db', { [DB]: lists('db.yaml', deletes) }],
    ['a new name prefix, with CRLF', 'db', { [DB]: 'resources:\r\n- db.yaml\r\nnamePrefix: x-\r\n' }],
    ['a folder dropped that has a prefix', 'x-db', WITHOUT_DB, { files: { [DB]: lists('db.yaml', 'namePrefix: x-') } }],
    ['a dropped generator', 'key', { [DB]: lists('db.yaml') }, { files: { [DB]: lists('db.yaml', generator) } }],
    ['an addition', '', { ...prod('../base, db, own.yaml, new.yaml'), 'prod/new.yaml': secret('new') }],
    ['a namespace that is overridden anyway', '', { 'base/b.yaml': secret('b'), [DB]: lists('db.yaml') }],
    ['a move between folders', '', { ...prod('../base, db'), [DB]: lists('db.yaml, ../own.yaml') }],
    ['a removed patch', '', { 'prod/patch.yaml': null, [PROD]: lists('../base, db, own.yaml', `namespace: ${shop}`) }],
    ["another cluster's removal", '', { [STAGING]: lists('') }],
    ['a new text', '', { 'prod/README.md': 'new' }, { files: { 'prod/README.md': 'old' } }],
    [
      'a base that another overlay has too',
      '',
      { [STAGING]: lists('../base/a.yaml', `namespace: ${shop}`) },
      { files: { [STAGING]: lists('../base', `namespace: ${shop}`) }, paths: undefined },
    ],
    ['a cycle', /could not be rendered: kustomize failed/, { [DB]: lists('..') }],
    ['a kustomization that is now broken', /could not be rendered: .* not well-formed/, { [DB]: 'resources: [' }],
    ['a file outside the repository', /is not a file of the repository/, { [DB]: lists('../../../outside.yaml') }],
    ['a remote base that is new', /does not fetch it/, { [DB]: lists('"http://127.0.0.1:1/a/b//c?ref=v1"') }],
    [
      'a plugin',
      /uses a plugin/,
      { [DB]: lists('db.yaml', 'generators: [run.yaml]'), 'prod/db/run.yaml': 'apiVersion: lab/v1\nkind: Run' },
    ],
    [
      'values that nothing reads',
      /^Nothing .* reads prod\/values.yaml/,
      { 'prod/values.yaml': 'a: 2' },
      { files: { 'prod/values.yaml': 'a: 1' } },
    ],
    ['paths that match nothing', /^No file matches porduction/, WITHOUT_DB, { paths: ['porduction'] }],
    ['no Kustomize', /kustomize is not installed/, WITHOUT_DB, { env: { PATH: '/nowhere' } }],
  ])('with %s', ([, expected, changes, { files, ...options } = {}]) =>
    expectOutcome(expected, { ...repository, ...files }, changes, { paths: ['prod'], ...options }),
  );
});

describe.concurrent('a change to plain manifests, which needs no program,', () => {
  const plain = secret('plain', shop);
  const template = `{{- if .Values.on }}\n${plain}{{- end }}`;
  test.for([
    ['a removed manifest', 'plain', plain, ''],
    ['one with braces in its text', 'plain', `${plain}stringData:\n  rule: |\n    {{ $labels.pod }}\n`, ''],
    ['one that moved to another namespace', 'plain', plain, secret('plain', trial)],
    ['one whose namespace is given', 'plain', secret('plain'), '', { namespace: shop }],
    ['a written namespace over a given one', 'plain', plain, '', { namespace: trial }],
    ['a cluster-scoped one', trial, JSON.stringify(namespace(trial, { namespace: 'odd' })), ''],
    ['a role with a space in its name', 'ci deployer', JSON.stringify(role('ci deployer')), ''],
    ['a move to another file', '', plain, { 'a.yaml': null, 'b.yml': plain }],
    ['one that was never applied', '', secret('never', shop), ''],
    ['a name that is a path', '', secret('plain/../a', shop), ''],
    ['no namespace', /^a.yaml: Secret plain has no namespace/, secret('plain'), ''],
    ['a namespace that is no longer written', /^a.yaml: .* may have moved to a manifest/, plain, secret('plain')],
    [
      'a move into a template',
      /^plain \(unknown\)/,
      plain,
      { 'a.yaml': null, 'c/Chart.yaml': '', 'c/t.yaml': template },
    ],
    ['a file that is now broken', /^a.yaml could not be rendered/, plain, `${plain}\t: [`],
    ['a placeholder', /^a.yaml: .* has a placeholder/, secret('plain', '$NAMESPACE'), ''],
  ])('with %s', ([, expected, before, after, options]) => {
    const changes = typeof after === 'string' ? { 'a.yaml': after } : after;
    return expectOutcome(expected, { 'a.yaml': before }, changes, { env: { PATH: '/nowhere' }, ...options });
  });
});
