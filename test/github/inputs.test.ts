import fc from 'fast-check';
import nock from 'nock';
import { afterEach, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { schemas } from '../../scripts/schemas.ts';
import { Policy } from '../../src/config/policy.ts';
import { parseConfig } from '../../src/config/yaml.ts';
import { checkApp, NEEDED } from '../../src/github/check-app.ts';
import { terminalClient } from '../../src/github/client.ts';
import { gitHubProblem } from '../../src/github/failure.ts';
import { requestInBody } from '../../src/github/issue-body.ts';
import { accessOf } from '../../src/github/people.ts';
import { readFile } from '../../src/github/repository.ts';
import { flatten, Problem } from '../../src/text/text.ts';
import { startGitHub } from '../support/github/index.ts';
import { shipped } from '../support/hosts.ts';

describe("an issue's body", () => {
  const labels = parse(shipped('deploy/repository/issue-form.yml')).body.map(({ attributes }) => attributes.label);
  const form = (...answers) =>
    labels.map((label, at) => `### ${label}\n\n${answers[at] ?? '_No response_'}`).join('\n\n');
  const payments = { targets: [{ type: 'ns', names: ['payments'] }] };

  test.for([
    [form('ns payments'), undefined],
    [form(' `/unstick NS payments` ', ' Staging ').replaceAll('\n', '\r\n'), 'Staging'],
    [form('kubectl delete ns payments --force', 'None', '/unstick ns other'), undefined],
    ['It hangs.\n\n`/unstick ns payments —cluster staging`\n/unstick status', 'staging'],
    [
      '<!--\n/unstick ns hidden\n-->\n> /unstick ns quoted\n```\n/unstick ns fenced\n```\n/unstick ns payments',
      undefined,
    ],
  ])('asks for a plan: %j', ([body, cluster]) => expect(requestInBody(body)).toMatchObject({ ...payments, cluster }));

  test.for([
    '',
    form(),
    form('approve 0123abcd --force'),
    '/unstick approve 0123abcd',
    '/unstick',
    '<!-- \n/unstick ns x',
  ])('asks for nothing: %j', (body) => expect(requestInBody(body)).toBeUndefined());

  test.for([
    [form('ns a', 'staging', '### Target\n\nns b'), /two Target headings/],
    ['/unstick ns a\n/unstick ns b', /several/],
    [form('payments'), /Which payments/],
  ])('is refused: %j', ([body, reason]) => expect(() => requestInBody(body)).toThrow(reason));

  test('gives a request, nothing or a Problem, whatever it holds', () => {
    const unit = fc.constantFrom(
      '### Target\n',
      '### Cluster\n',
      '/unstick ',
      'ns ',
      'a',
      ' ',
      '\n',
      "'",
      '`',
      '-n ',
      '<!--',
    );
    const check = (body) => {
      try {
        return [undefined, 'plan'].includes(requestInBody(body)?.kind);
      } catch (error) {
        return error instanceof Problem;
      }
    };
    fc.assert(fc.property(fc.string({ unit, size: 'medium' }), check), { seed: 3, numRuns: 1000 });
  });
});

describe('one failing reply from GitHub', () => {
  const baseUrl = 'http://127.0.0.1:9';
  const github = terminalClient({}, { baseUrl });
  const repository = { github, where: { owner: 'acme', repo: 'platform' } };
  const permission = () => nock(baseUrl).get('/repos/acme/platform/collaborators/bob/permission');
  const bob = { id: 2, login: 'bob' };
  afterEach(() => nock.cleanAll());

  test('about a permission grants nothing', async () => {
    permission().reply(404);
    expect(await accessOf(repository, bob)).toMatchObject({ write: false });
    permission().reply(200, { permission: 'admin', role_name: 'admin', user: { id: 3 } });
    expect(await accessOf(repository, bob)).toMatchObject({ write: false });
    permission().reply(401, { message: 'Bad credentials' });
    expect((await accessOf(repository, bob).catch(gitHubProblem)).message).toMatch(/Bad credentials. Check the token/);
  });

  test('about the policy is not taken for no policy', async () => {
    nock(baseUrl)
      .get(/contents/)
      .reply(403, { message: 'Resource not accessible by integration' });
    await expect(readFile(repository, '.github/unstick.yml')).rejects.toThrow(/not accessible/);
  });

  test('that asks for a long wait is reported at once', async () => {
    const reset = String(Math.round(Date.now() / 1000) + 3000);
    permission().reply(403, { message: 'Limit' }, { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': reset });
    expect((await accessOf(repository, bob).catch(gitHubProblem)).message).toMatch(/rate limit/);
  });

  test('to a new comment is not sent again blindly', async () => {
    const posts = nock(baseUrl)
      .post(/comments/)
      .twice()
      .reply(502);
    await expect(
      github.rest.issues.createComment({ ...repository.where, issue_number: 1, body: 'x' }),
    ).rejects.toThrow();
    expect(posts.isDone()).toBe(false);
  });
});

describe("doctor's check of the App", () => {
  async function findings({ onTestFinished }, options, appId) {
    const { env, repository, stop } = await startGitHub(options);
    onTestFinished(stop);
    repository('acme/platform');
    const app = { appId: appId ?? env.APP_ID, privateKey: env.PRIVATE_KEY, baseUrl: env.GITHUB_API_URL };
    const found = await checkApp(app, { clusters: { staging: { repositories: ['acme/platform', 'acme/shop'] } } }, {});
    return found.map(({ ok, text }) => `${ok} ${flatten(text)}`).join('\n');
  }

  test('accepts app.yml, and names a repository without the App', async (context) => {
    expect(await findings(context)).toMatch(/^true .*\ntrue .*acme\/platform.*\nfalse .*not installed on acme\/shop/);
    const { default_permissions, default_events, ...manifest } = parse(shipped('app.yml'));
    expect(default_permissions).toEqual({ ...NEEDED.permissions, members: 'read', checks: 'write' });
    expect(default_events).toEqual([...NEEDED.events, 'pull_request']);
    expect(manifest.public).toBe(false);
  });

  test('accepts an App without checks or pull requests, and says what to grant', async (context) => {
    expect(await findings(context, NEEDED)).toMatch(
      /\ntrue .*lacks the permission checks: write, the event pull_request/,
    );
  });

  test('names a wrong ID, a missing permission and one too many', async (context) => {
    expect(await findings(context, {}, 1)).toMatch(/^false .*App's ID and private key/);
    const having = (change) => findings(context, { permissions: { ...NEEDED.permissions, ...change } });
    expect(await having({ issues: 'read' })).toMatch(/false .*lacks the permission issues: write/);
    expect(await having({ contents: 'write' })).toMatch(/false .*can push code/);
  });
});

describe('the policy', () => {
  test.for(Object.entries(schemas).map(([path, schema]) => ({ path, schema })))(
    'schema $path is current (npm run schemas)',
    ({ path, schema }) => expect(JSON.parse(shipped(path))).toEqual(schema),
  );

  test('has every setting documented', () => {
    const names = ({ properties = {}, additionalProperties }) => [
      ...Object.entries(properties).flatMap(([name, inner]) => [name, ...names(inner)]),
      ...(additionalProperties ? names(additionalProperties) : []),
    ];
    const settings = names(schemas['deploy/schemas/policy.schema.json']);
    expect(settings).toContain('teams');
    expect(settings.filter((name) => !shipped('docs/github.md').includes(`\`${name}\``))).toEqual([]);
  });

  test('is valid as shipped, with its examples uncommented, and as documented', () => {
    const example = shipped('deploy/repository/unstick.yml');
    const uncommented = example.replace(/^# (?= *[a-z]+:)/gm, '');
    expect(parseConfig(example, Policy, 'example')).toMatchObject({ planLifetime: 3_600_000 });
    expect(parseConfig(uncommented, Policy, 'example').clusters.production.approvals).toBe(2);
    const [, documented] = /```yaml\n([^`]*)```/.exec(shipped('docs/github.md'));
    expect(parseConfig(documented, Policy, 'docs').approvers.teams).toEqual(['sre']);
  });
});
