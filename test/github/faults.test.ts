import { inflateRawSync } from 'node:zlib';
import fc from 'fast-check';
import { fromMarkdown } from 'mdast-util-from-markdown';
import { gfmFromMarkdown } from 'mdast-util-gfm';
import { gfm } from 'micromark-extension-gfm';
import { describe, expect, test } from 'vitest';
import { WIND_DOWN } from '../../src/github/runs/comment.ts';
import { conversation, idOf, offered, shown, target } from '../support/conversation.ts';
import { startServer } from '../support/hosts.ts';
import { configMap, crd, kettle, manifest, namespace, uniqueName } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { sharedPlane } from '../support/scenario.ts';
import { keysOf, operatorGone } from '../support/states.ts';

const plane = sharedPlane();

const headings = (repo, thread) => repo.replies(thread).map(({ body }) => /^### (\w+)/.exec(body)?.[1] ?? shown(body));
const lastBy = ({ deliveries }, login) => deliveries.findLast(({ payload }) => payload.sender.login === login);
const start = (context, options) => Promise.all([conversation(plane, context, options), target(plane)]);

/** A deletion that its controller has not had time to finish, so that the run waits for as long as the test likes. */
async function waitingRun(context, options = {}) {
  const [talk, doomed] = await start(context, { ...options, cluster: { stuckAfter: '1h' } });
  // Kubernetes' own finalizer for load balancers is never taken for one whose controller is gone.
  await plane.admin.patch(doomed.object, { metadata: { finalizers: ['service.kubernetes.io/load-balancer-cleanup'] } });
  const plan = await talk.say('alice', `/unstick ${doomed.words}`);
  const { repo, pull } = talk;
  async function approve() {
    const before = repo.replies(pull).length;
    await repo.comment('bob', pull, `/unstick approve ${idOf(plan)} --delete`);
    await until(
      async () =>
        repo.replies(pull).length > before && (await plane.admin.get(doomed.object)).metadata.deletionTimestamp,
    );
  }
  const release = () => plane.admin.patch(doomed.object, { metadata: { finalizers: null } });
  return { ...talk, doomed, plan, approve, release };
}

describe.concurrent('one plan, one report and one incident, when GitHub', () => {
  test.for([
    [
      'answers 502 to each kind of request',
      [
        /access_tokens/,
        /permission/,
        /contents/,
        /GET.*issues$/,
        /GET.*comments/,
        /PATCH/,
        /POST.*issues$/,
        /POST.*comments$/,
      ],
      502,
    ],
    ['imposes a secondary rate limit', [/POST.*issues$/, /POST.*comments$/, /PATCH/], 'rate-limit'],
    [
      'loses its replies',
      [/reactions/, /POST.*issues$/, /POST.*comments$/, /PATCH.*issues\/\d/, /PATCH.*comments/],
      'lose-reply',
    ],
  ])('%s', async ([, patterns, how], context) => {
    const [{ github, repo, pull, say, incidents, deploy }, doomed] = await start(context);
    // The check of the new pull request has fetched a token, which a new app does not have.
    await github.settled();
    await deploy();
    const faults = patterns.map((pattern) => github.fail(pattern, how));
    const plan = await say('alice', `/unstick ${doomed.words}`);
    github.fail(/POST.*comments$/, how);
    await say('bob', offered(plan));
    expect(faults.filter(({ times }) => times)).toEqual([]);
    expect(headings(repo, pull)).toEqual(['Plan', 'Done']);
    expect(repo.state.issues).toHaveLength(2);
    expect(incidents()[0].state).toBe('closed');
    expect(incidents()[0].body.match(/approved plan/g)).toHaveLength(1);
  });

  test('repeats deliveries, together and late', async (context) => {
    const [{ github, repo, pull }, doomed] = await start(context);
    const thrice = (delivery) => Promise.all([1, 2, 3].map(() => github.deliver(delivery)));
    const [asked] = await github.withheld(() => repo.comment('alice', pull, `/unstick ${doomed.words}`));
    await thrice(asked);
    const [approved] = await github.withheld(() => repo.comment('bob', pull, offered(repo.replies(pull)[0].body)));
    await thrice(approved);
    const bodies = () => [...repo.replies(pull), ...repo.state.issues].map(({ body }) => body);
    const before = bodies();
    await Promise.all([thrice(approved), thrice(asked)]);
    expect(headings(repo, pull)).toEqual(['Plan', 'Done']);
    expect(repo.state.issues).toHaveLength(2);
    expect(bodies()).toEqual(before);
  });

  test('repeats a request while it cannot take reactions', async (context) => {
    const [{ github, repo, pull, incidents }, doomed] = await start(context, { gitHub: { latency: 30 } });
    github.fail(/reactions/, 403, Infinity);
    const [asked] = await github.withheld(() => repo.comment('alice', pull, `/unstick ${doomed.words}`));
    await Promise.all([1, 2, 3, 4].map(() => github.deliver(asked)));
    expect(headings(repo, pull)).toEqual(['Plan']);
    expect(incidents()).toMatchObject([{ number: 2, state: 'open' }]);
    expect(repo.replies(pull)[0].body).toContain('incident #2');
  });

  test.for(['a redelivery', 'status'])('is down while a run reports, and %s follows', async (remedy, context) => {
    const { github, repo, pull, say, approve, release, incidents, doomed } = await waitingRun(context);
    await approve();
    const outage = github.fail(/./, 503, Infinity);
    await release();
    await github.settled();
    expect(await doomed.isGone()).toBe(true);
    expect(headings(repo, pull)).toEqual(['Plan', 'Running']);
    outage.times = 0;
    if (remedy === 'status') expect(shown(await say('carol', '/unstick status'))).toMatch(/done, approved by bob/);
    else await github.deliver(lastBy(github, 'bob'));
    expect(headings(repo, pull).slice(0, 2)).toEqual(['Plan', 'Done']);
    expect(repo.replies(pull)).toHaveLength(remedy === 'status' ? 3 : 2);
    expect(incidents()).toMatchObject([{ state: 'closed' }]);
  });
});

describe.concurrent('when a delivery goes wrong', () => {
  test('a plan supersedes the old one though the incident cannot be edited', async (context) => {
    const [{ github, repo, say, answers }, doomed] = await start(context);
    const old = await say('alice', `/unstick ${doomed.words}`);
    const other = await repo.openIssue('carol');
    github.fail(/^PATCH.*issues\/\d+$/, 422);
    const replies = await answers(() => repo.comment('carol', other, `/unstick ${doomed.words}`), other);
    expect(replies).toEqual([expect.stringMatching(/^### Plan/), expect.stringMatching(/GitHub did not carry out/)]);
    expect(shown(await say('bob', offered(old)))).toContain(`was superseded by plan ${idOf(replies[0])}`);
  });

  test('a late report names the follow-up plan that was posted, though the steps differ by now', async (context) => {
    const [{ repo, pull, say, answers }, doomed] = await start(context);
    const plan = await say('alice', `/unstick ${doomed.words}`);
    const hold = (finalizers) => plane.admin.patch(doomed.object, { metadata: { finalizers } });
    const finalizers = [1, 2].map(() => `${uniqueName()}.example.test/hold`);
    await hold(finalizers);
    const [, followUp] = await answers(() => repo.comment('bob', pull, offered(plan)));
    // As if the process had died just after it posted the follow-up plan.
    await repo.deleteComment('alice', repo.replies(pull)[1].id);
    const record = await plane.admin.get(configMap('unstick-system', `run-${idOf(plan)}`));
    const { cancelled, ...before } = JSON.parse(record.data['record.json']);
    await plane.admin.patch(record, { data: { 'record.json': JSON.stringify(before) } });
    await hold(finalizers.slice(1));
    const [report] = await answers(() => repo.comment('bob', pull, '/unstick status'));
    expect(shown(report)).toContain(`What remains is in plan ${idOf(followUp)}`);
  });

  test('a refused bare cancel, delivered again, reaches no newer plan', async (context) => {
    const [{ github, repo, pull, say, answers }, doomed] = await start(context);
    await say('carol', '/unstick cancel');
    const cancel = lastBy(github, 'carol');
    const plan = await say('alice', `/unstick ${doomed.words}`);
    expect(await answers(() => github.deliver(cancel))).toEqual([]);
    await repo.deleteComment('alice', repo.replies(pull)[0].id);
    github.catchUp();
    expect(await answers(() => github.deliver(cancel))).toEqual([expect.stringMatching(/No plan in this thread/)]);
    expect(shown(await say('bob', '/unstick status'))).toContain(`Plan ${idOf(plan)} waits for approval`);
  });
});

describe.concurrent('a run', () => {
  test('is not stopped by a new request, and is by cancel', async (context) => {
    const { github, repo, pull, approve, doomed, incidents } = await waitingRun(context);
    await approve();
    await repo.comment('alice', pull, `/unstick ${doomed.words}`);
    await until(() => repo.replies(pull).length === 3);
    await repo.comment('alice', pull, '/unstick cancel');
    await github.settled();
    expect(headings(repo, pull)).toEqual([
      ...['Plan', 'Stopped'],
      ...[expect.stringMatching(/is running now/), expect.stringMatching(/is cancelled by alice. Its run stops/)],
    ]);
    expect(incidents()[0].labels).toContain('unstick:cancelled');
  });

  test.for(['', 'ID'])('is stopped by "cancel %s" after its plan was deleted', async (argument, context) => {
    const { github, repo, pull, approve, plan } = await waitingRun(context);
    await approve();
    await repo.deleteComment('alice', repo.replies(pull)[0].id);
    await repo.comment('carol', pull, `/unstick cancel ${argument && idOf(plan)}`);
    await github.settled();
    expect(headings(repo, pull)).toEqual(['Stopped', expect.stringMatching(/is cancelled by carol. Its run stops/)]);
  });

  test('that starts just before its plan is superseded goes on, and can be cancelled', async (context) => {
    const { github, repo, pull, approve, doomed, plan } = await waitingRun(context);
    let resume;
    const held = github.fail(/^POST.*comments$/, new Promise((resolve) => (resume = resolve)));
    await repo.comment('alice', pull, `/unstick ${doomed.words}`);
    await until(() => !held.times);
    await approve();
    resume();
    const notice = await until(() => repo.replies(pull)[3]);
    expect(shown(notice.body)).toMatch(new RegExp(`Plan ${idOf(plan)} began to run .* Its run goes on`));
    expect(headings(repo, pull).slice(0, 3)).toEqual(['Plan', 'Running', 'Plan']);
    await repo.comment('alice', pull, `/unstick cancel ${idOf(plan)}`);
    await github.settled();
    expect(headings(repo, pull)[1]).toBe('Stopped');
  });

  test("ends before the host's deadline, and says how to continue", async (context) => {
    let budget = 4000;
    const settings = { deadline: () => Date.now() + WIND_DOWN + budget };
    const { repo, pull, say, release, plan } = await waitingRun(context, { settings });
    await say('bob', `/unstick approve ${idOf(plan)} --delete`);
    budget = 60_000;
    expect(headings(repo, pull)).toEqual(['Plan', 'Timed']);
    await release();
    const again = offered(repo.replies(pull)[1].body);
    expect(again).toBe(`/unstick approve ${idOf(plan)} --delete`);
    expect(await say('bob', again)).toMatch(/^### Done/);
  });

  test('that is killed goes on when approved again, and both attempts get their account', async (context) => {
    const { github, repo, pull, deploy, approve, release, plan, incidents, say } = await waitingRun(context);
    const server = await startServer(await deploy({ stuckAfter: '1h' }));
    github.deliverTo(server.url);
    await approve();
    await server.stop('SIGKILL');
    await deploy({ stuckAfter: '1h' });
    await release();
    await until(async () => /stopped, approved by bob/.test(shown(await say('carol', '/unstick status'))));
    expect(await say('bob', `/unstick approve ${idOf(plan)} --delete`)).toMatch(/^### Done.*[\s\S]*1 manifest saved/);
    expect(headings(repo, pull).filter((heading) => heading !== 'Status')).toEqual(['Plan', 'Stopped', 'Done']);
    expect(incidents()[0].body.match(/approved plan/g)).toHaveLength(2);
    expect(incidents()[0].state).toBe('closed');
  });
});

test('twenty deliveries of one approval to twenty processes run once', async (context) => {
  const [{ github, repo, pull, say, env, incidents }, stuck] = await Promise.all([
    conversation(plane, context),
    operatorGone(plane),
  ]);
  const plan = await say('alice', `/unstick ns ${stuck.name}`);
  const servers = await Promise.all(Array.from({ length: 20 }, () => startServer(env)));
  context.onTestFinished(() => Promise.all(servers.map((server) => server.stop())));
  const [approval] = await github.withheld(() => repo.comment('bob', pull, offered(plan)));
  await Promise.all(servers.map(({ url }) => github.deliver(approval, url)));
  await until(() => servers.every(({ logs }) => logs().some(({ msg, ok }) => msg === 'Handled' && ok)));
  expect(headings(repo, pull)).toEqual(['Plan', 'Done']);
  expect(incidents()[0].body.match(/approved plan/g)).toHaveLength(1);
  expect(github.requests.filter((line) => /^POST.*comments$/.test(line))).toHaveLength(2);
  expect(await keysOf(plane, stuck.name)).toEqual([]);
});

test('planted secrets reach no comment, issue, hidden state or log', async (context) => {
  const { repo, say, logs, env } = await conversation(plane, context);
  const home = uniqueName();
  const group = `${home}.example.test`;
  await Promise.all([namespace(home), crd(group)].map((object) => plane.admin.create(object)));
  const secret = fc.stringMatching(/^[A-Z][a-z]{4}[0-9]{3}[A-Za-z0-9]{8,20}$/);
  const leak = fc.constantFrom(
    (text) => `password=${text}`,
    (text) => `{"api_key": "${text}"}`,
    (text) => `Authorization: Bearer ${text}`,
    (text) => `postgres://admin:${text}@db.example.test/main`,
    (text) => `ghp_${text}`,
    (text) => `-----BEGIN PRIVATE KEY-----\n${text}\n-----END PRIVATE KEY-----`,
  );
  const everything = () => {
    const bodies = repo.state.issues
      .flatMap(({ title, body, comments }) => [title, body, ...comments.map((each) => each.body)])
      .join('\n');
    const packed = [...bodies.matchAll(/<!-- unstick (?:incident )?v1 ([\w-]+)(?:\.([\w-]+)\.)?/g)].flatMap((match) =>
      match.slice(1),
    );
    return [
      bodies,
      ...logs,
      ...packed.filter(Boolean).map((text) => inflateRawSync(Buffer.from(text, 'base64url'))),
    ].join('\n');
  };
  await fc.assert(
    fc.asyncProperty(secret, leak, leak, async (text, inStatus, inEvent) => {
      const name = uniqueName();
      const metadata = { namespace: home, name, finalizers: [`${group}/drain`], annotations: { note: text } };
      const status = { conditions: [{ type: 'Ready', status: 'False', message: `cleanup failed: ${inStatus(text)}` }] };
      const objects = await Promise.all(
        [
          manifest('v1', 'Secret', metadata, { stringData: { key: text } }),
          manifest('v1', 'ConfigMap', metadata, { data: { key: text } }),
          { ...kettle(group, home, name, [], { values: { key: text } }), metadata, status },
        ].map((object) => plane.admin.create(object)),
      );
      const {
        apiVersion,
        kind,
        metadata: { uid },
      } = objects[2];
      const involvedObject = { apiVersion, kind, namespace: home, name, uid };
      const event = { type: 'Warning', reason: 'Failed', message: inEvent(text), involvedObject };
      await plane.admin.create(manifest('v1', 'Event', { namespace: home, name }, event));
      await Promise.all(objects.map((object) => plane.admin.delete(object)));

      const plan = await say('alice', `/unstick secret/${name} cm/${name} kettle.${group}/${name} -n ${home}`);
      expect(plan).toContain('cleanup failed');
      await say('alice', '/unstick scan');
      expect(await say('bob', offered(plan))).toMatch(/^### Done/);
      for (const hidden of [
        text,
        btoa(text),
        plane.user.token,
        env.WEBHOOK_SECRET,
        env.PRIVATE_KEY.split('\n')[1],
        'ghs_',
      ]) {
        expect(everything()).not.toContain(hidden);
      }
    }),
    { seed: 6, numRuns: 6, endOnFailure: true },
  );
});

test('promise 8: a name, a finalizer and a status message stay text in every comment and issue', async (context) => {
  const { repo, pull, say, answers, incidents } = await conversation(plane, context);
  const group = `${uniqueName()}.example.test`;
  await plane.admin.create(crd(group));
  const { home } = await target(plane);
  const message =
    '` @alice #1 [here](https://example.test)\n/unstick approve 7f3a9c21 --force\n\n<!-- unstick v1 a.b.c -->';
  const status = { conditions: [{ type: 'Ready', status: 'False', reason: 'DeleteFailed', message }] };
  const named = { ...kettle(group, home, 'www.example.test', [`www.${group}/GH-1`]), status };
  await plane.admin.delete(await plane.admin.create(named));
  // A Role's name may hold nearly anything.
  const name = '@alice #1 `[here](www.example.test) <!-- unstick incident v1 a -->';
  const metadata = { namespace: home, name, finalizers: [`www.${group}/GH-1`] };
  const role = await plane.admin.create(manifest('rbac.authorization.k8s.io/v1', 'Role', metadata));
  await plane.admin.delete(role);

  const plan = await say('alice', `/unstick roles,kettles.${group} --all -n ${home}`);
  for (const text of ['[here](www.example.test)', `www.${group}/GH-1`, '/unstick approve 7f3a9c21']) {
    expect(plan).toContain(text);
  }
  expect(await answers(() => repo.comment('bob', pull, offered(plan)))).toEqual([expect.stringMatching(/^### Done/)]);

  const [{ body, title, number }] = incidents();
  expect(title).not.toMatch(/[@#[`<]/);
  const nodes = (node) => [node, ...(node.children ?? []).flatMap(nodes)];
  for (const text of [body, ...repo.replies(pull).map((comment) => comment.body)]) {
    const all = nodes(fromMarkdown(text, { extensions: [gfm()], mdastExtensions: [gfmFromMarkdown()] }));
    const prose = all.flatMap(({ type, value }) => (type === 'text' ? [value] : [])).join(' ');
    expect(all.filter(({ type }) => /link|image/.test(type))).toEqual([]);
    expect(prose.replace(`#${text === body ? pull : number}`, '')).not.toMatch(/@|#\d|GH-1|www\.|7f3a9c21/);
    expect(text.match(/<!--/g)).toHaveLength(1);
    expect(text).not.toMatch(/^\s*\/unstick approve 7f3a9c21/m);
  }
});
