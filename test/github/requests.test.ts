import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { conversation, idOf, offered, shown, target } from '../support/conversation.ts';
import { runUnstick } from '../support/hosts.ts';
import { published } from '../support/json.ts';
import { configMap, manifest, namespace, uniqueName, webhook } from '../support/manifests.ts';
import { freePort, until } from '../support/processes.ts';
import { sharedPlane } from '../support/scenario.ts';
import { keysOf, operatorGone } from '../support/states.ts';

const plane = sharedPlane();

const held = () => [`${uniqueName()}.example.test/hold`];
const yaml = (...objects) => objects.map((object) => stringify(object)).join('---\n');

describe.concurrent('the main job', () => {
  test('a namespace whose operator is gone: plan, approval, report and incident', async (context) => {
    const [{ repo, pull, say, incidents, github }, stuck] = await Promise.all([
      conversation(plane, context),
      operatorGone(plane),
    ]);
    const plan = await say('alice', `\r\n  /Unstick   NS ${stuck.name}\r\n\r\nSent from my phone`);
    const [incident] = incidents();
    expect(repo.issue(pull).comments[0].reactions).toMatchObject([{ content: 'eyes' }]);
    expect(shown(plan)).toContain(`${stuck.group}/drain`);
    expect(shown(plan)).toMatch(new RegExp(`incident #${incident.number}[^]*Someone other than alice`));
    expect(incident.title).toBe(`unstick ns ${stuck.name} on staging`);
    expect(incident.labels).toEqual([
      'unstick:incident',
      'unstick:planned',
      'unstick:cluster/staging',
      'unstick:cause/finalizer',
    ]);
    expect(shown(incident.body)).toContain(`alice asked in #${pull}`);
    await repo.editIssue('carol', incident.number, { body: `Paged at 03:00.\r\n${incident.body}\r\nSee the runbook.` });
    await repo.label('carol', incident.number, 'sev2');

    const report = await say('bob', offered(plan));
    expect(shown(report)).toMatch(new RegExp(`^### Done in [^]*ns ${stuck.name} is gone, verified`));
    expect(await keysOf(plane, stuck.name)).toEqual([]);
    expect(await plane.admin.get(stuck.bystander)).toEqual(stuck.bystander);
    expect(repo.replies(pull)[0].body).toBe(plan);
    const progress = github.deliveries.filter(({ payload }) => payload.comment?.id === repo.replies(pull)[1].id);
    expect(progress[0].payload.comment.body).toMatch(/^### Running plan/);

    expect(shown(incident.body)).toMatch(
      new RegExp(
        `Paged at 03:00[^]*See the runbook[^]*bob approved plan ${idOf(plan)}[^]*unstick backup[^]*done\\S* in`,
      ),
    );
    expect(incident.labels).toEqual(expect.arrayContaining(['sev2', 'unstick:resolved']));
    expect(incident).toMatchObject({ state: 'closed', state_reason: 'completed' });
  });

  test("a namespace held by a third party's entry in spec.finalizers", async (context) => {
    const name = uniqueName();
    await plane.admin.create({ ...namespace(name), spec: { finalizers: [`${name}.example.test/tenant`] } });
    await plane.admin.create(configMap(name, 'plain'));
    await plane.admin.delete(namespace(name));
    const { repo, say } = await conversation(plane, context);
    const issue = await repo.openIssue('alice');
    const plan = await say('alice', `/unstick kubectl delete ns ${name} —force`, issue);
    expect(plan).toContain(`${name}.example.test/tenant`);
    expect(await say('bob', offered(plan), issue)).toMatch(/^### Done/);
    expect(await keysOf(plane, name)).toEqual([]);
  });

  test('a namespace that has gone shows what still points into it, here and in a terminal', async (context) => {
    const { say } = await conversation(plane, context);
    const [gone, name] = [uniqueName(), uniqueName()];
    const group = 'rbac.authorization.k8s.io';
    await plane.admin.create(
      manifest(
        `${group}/v1`,
        'ClusterRoleBinding',
        { name },
        {
          roleRef: { apiGroup: group, kind: 'ClusterRole', name: 'view' },
          subjects: [{ kind: 'ServiceAccount', name: 'robot', namespace: gone }],
        },
      ),
    );
    const leftover = new RegExp(`Left behind.*${name}`, 's');
    expect(await say('alice', `/unstick ns ${gone}`)).toMatch(leftover);
    const applied = await runUnstick(['apply', 'ns', gone, '--yes'], { KUBECONFIG: plane.kubeconfig });
    expect(applied).toMatchObject({ code: 0, stdout: expect.stringMatching(leftover) });
  });

  test('what appears after the plan goes into a follow-up plan', async (context) => {
    const { repo, pull, say, answers, incidents } = await conversation(plane, context);
    const doomed = await target(plane);
    const plan = await say('alice', `/unstick ${doomed.words}`);
    const [finalizer] = held();
    await plane.admin.patch(doomed.object, { metadata: { finalizers: [finalizer] } });
    const [report, followUp] = await answers(() => repo.comment('bob', pull, offered(plan)));
    expect(shown(report)).toContain(`What remains is in plan ${idOf(followUp)}`);
    expect(shown(followUp)).toMatch(new RegExp(`supersedes ${idOf(plan)}[^]*other than alice[^]*${finalizer}`));
    expect(await doomed.isGone()).toBe(false);
    expect(await say('bob', offered(followUp))).toMatch(/^### Done/);
    expect(await doomed.isGone()).toBe(true);
    expect(incidents()).toHaveLength(1);
  });

  test('several targets are one plan and one incident, which closes by itself', async (context) => {
    const { say, incidents } = await conversation(plane, context);
    const { home } = await target(plane);
    await plane.admin.create(configMap(home, 'second'));
    const report = await say('bob', offered(await say('alice', `/unstick cm settings second -n ${home}`)));
    expect(report.match(/is gone, verified/g)).toHaveLength(2);
    expect(incidents()).toMatchObject([{ state: 'closed', title: expect.stringContaining('and 1 more') }]);
  });
});

describe.concurrent('bad input gets one reply that names the cause', () => {
  test('for a mistake in the command', async (context) => {
    const { say, incidents } = await conversation(plane, context);
    const { home } = await target(plane);
    for (const [command, reason] of [
      ['/unstick aprove 0123abcd', /Did you mean \/unstick approve 0123abcd/],
      ['/unstik ns x', /Did you mean \/unstick ns x/],
      ['/unstick ns x --frobnicate', /has no flag --frobnicate/],
      ['/unstick ns x --cluster prod', /no cluster prod/],
      [`/unstick ns ${home.slice(0, -1)}`, new RegExp(home)],
      ['/unstick gizmo x', /gizmo/],
      ['/unstick approve 0123abcd', /has posted no plan 0123abcd/],
      ['/unstick cancel', /No plan in this thread/],
      ['/unstick status', /This thread has no plan/],
      ['/unstick', /removes no manifest/],
      ['/unstick ns kube-system', /protected/],
      ['`/unstick help`', /approve ID[\s\S]*can use staging/],
    ]) {
      expect(shown(await say('alice', command))).toMatch(reason);
    }
    expect(incidents()).toEqual([]);
  });

  test('for a cluster that is down, or credentials that are expired or too weak', async (context) => {
    const { say, deploy } = await conversation(plane, context);
    for (const [file, reason] of [
      [plane.kubeconfigFor(plane.user, { server: `https://127.0.0.1:${await freePort()}` }), /reach|connect/i],
      [plane.kubeconfigFor({ token: 'expired-token' }), /credentials/i],
      [plane.kubeconfigFor(await plane.certificateUser('CN=nobody')), /may not|permission|forbidden/i],
    ]) {
      await deploy({ kubeconfig: { file } });
      const reply = shown(await say('alice', '/unstick ns payments'));
      expect(reply).toMatch(reason);
      expect(reply).not.toContain('expired-token');
    }
  });

  test('for a permission that the App lacks', async (context) => {
    const gitHub = { permissions: { metadata: 'read', issues: 'write', pull_requests: 'write' } };
    const { say } = await conversation(plane, context, { gitHub });
    expect(shown(await say('alice', '/unstick ns payments'))).toMatch(/not accessible.*may read contents/);
  });
});

describe.concurrent('the label', () => {
  const form = (words) =>
    `### Target\r\n\r\n${words}\r\n\r\n### Cluster\r\n\r\n_No response_\r\n\r\n### Notes\r\n\r\nSince Monday`;

  test('on the issue form makes that issue the incident', async (context) => {
    const { github, repo, say, incidents } = await conversation(plane, context);
    const doomed = await target(plane);
    const issue = repo.submitForm('alice', { body: form(doomed.words), labels: ['bug', 'unstick'] });
    await github.settled();
    const [plan, ...others] = repo.replies(issue);
    expect(others).toEqual([]);
    await say('bob', offered(plan.body), issue);
    expect(await doomed.isGone()).toBe(true);
    expect(incidents()).toMatchObject([{ number: issue, state: 'closed', title: 'Something is stuck' }]);
    expect(repo.issue(issue).body).toContain(form(doomed.words));
  });

  test('makes both the labeller and the author requesters', async (context) => {
    const { repo, say, answers } = await conversation(plane, context);
    const doomed = await target(plane);
    const issue = await repo.openIssue('alice', { body: `It hangs.\n\n/unstick ${doomed.words}\n` });
    const [plan] = await answers(() => repo.label('bob', issue, 'unstick'), issue);
    for (const login of ['alice', 'bob']) expect(await say(login, offered(plan), issue)).toMatch(/someone else/);
    expect(await say('carol', offered(plan), issue)).toMatch(/^### Done/);
  });

  test('is no authority, and someone who has some can take the issue up', async (context) => {
    const { github, repo, say } = await conversation(plane, context, { people: { alice: 'write', rita: 'read' } });
    const issue = repo.submitForm('rita', { body: form((await target(plane)).words), labels: ['unstick'] });
    await github.settled();
    expect(repo.replies(issue).map(({ body }) => shown(body))).toEqual([expect.stringMatching(/needs write access/)]);
    expect(shown(await say('alice', '/unstick', issue))).toMatch(/Someone other than alice, rita/);
  });

  test('on an issue with no room for a record opens an incident beside it', async (context) => {
    const { repo, answers, incidents } = await conversation(plane, context);
    const body = `/unstick ${(await target(plane)).words}\n`.padEnd(65_536, 'log ');
    const issue = await repo.openIssue('alice', { body });
    expect(await answers(() => repo.label('bob', issue, 'unstick'), issue)).toEqual([
      expect.stringContaining(`incident #${issue + 1}`),
    ]);
    expect(incidents()).toHaveLength(1);
  });

  test('on an issue without a target says what to type', async (context) => {
    const { repo, answers } = await conversation(plane, context);
    const issue = await repo.openIssue('alice');
    expect(await answers(() => repo.label('bob', issue, 'unstick'), issue)).toEqual([
      expect.stringMatching(/names no target/),
    ]);
  });
});

describe.concurrent('a bare /unstick on a pull request', () => {
  test('forecasts until the merge, then plans for what was removed and not for what moved', async (context) => {
    const { home } = await target(plane);
    const map = (name, namespace = home) => configMap(namespace || undefined, name);
    for (const name of ['removed', 'moved', 'bare', 'patched', 'later']) await plane.admin.create(map(name));
    const files = {
      'apps/all.yaml': yaml(map('settings'), map('removed'), map('moved'), map('never-applied'), map('bare', '')),
      'apps/unknown.yaml': yaml(manifest('nowhere.test/v1', 'Gadget', { name: 'g', namespace: home })),
      'chart/templates/map.yaml': 'kind: Secret\nmetadata:\n  name: {{ .Release.Name }}\n',
      'overlay/kustomization.yaml': 'resources: []',
      'overlay/patch.yaml': yaml(map('patched')),
    };
    const { repo, say, incidents } = await conversation(plane, context, { files });
    const pull = repo.openPull('alice', {
      ...{ 'apps/all.yaml': yaml(map('settings')), 'other/moved.yml': yaml(map('moved')), 'apps/unknown.yaml': null },
      ...{ 'chart/templates/map.yaml': null, 'overlay/patch.yaml': null },
    });
    repo.push({ 'apps/all.yaml': `${yaml(map('later'))}\n---\n${files['apps/all.yaml']}` });

    const forecast = await say('alice', '/unstick', pull);
    expect(shown(forecast)).toMatch(/^### Plan \w+ for ConfigMap \S*removed[^,\n]*\n/);
    for (const doubt of [
      /apps\/all.yaml: ConfigMap bare has no namespace/,
      /Nothing that unstick can render reads chart\/templates\/map.yaml|map.yaml could not be rendered/,
      /patched is in a file that its kustomization does not list/,
    ]) {
      expect(shown(forecast)).toMatch(doubt);
    }
    expect(incidents()).toEqual([]);
    repo.merge(pull);
    expect(await say('bob', `/unstick approve ${idOf(forecast)} --delete`, pull)).toMatch(/This is a forecast/);

    await say('bob', offered(await say('alice', `/unstick -n ${home}`, pull)), pull);
    const left = (await plane.admin.list('v1', 'ConfigMap', home)).map(({ metadata }) => metadata.name);
    expect(left.filter((name) => name !== 'kube-root-ca.crt')).toEqual(['later', 'moved', 'patched', 'settings']);
  });

  test('stays a forecast after a merge to another branch', async (context) => {
    const { home } = await target(plane);
    const { repo, say } = await conversation(plane, context, { files: { 'ns.json': JSON.stringify(namespace(home)) } });
    repo.push({}, 'next');
    const pull = repo.openPull('alice', { 'ns.json': null }, { base: 'next' });
    repo.merge(pull);
    expect(shown(await say('alice', '/unstick', pull))).toMatch(new RegExp(`namespace ${home}[^]*This is a forecast`));
  });
});

describe.concurrent('incidents', () => {
  test('status closes one whose target went later, and the next plan cites it', async (context) => {
    const { say, incidents, env, repo } = await conversation(plane, context);
    const finalizers = held();
    const [first, second] = [await target(plane, finalizers), await target(plane, finalizers)];
    const plan = await say('alice', `/unstick ${first.words}`);
    const [{ number }] = incidents();
    expect(shown(await say('bob', '/unstick status', number))).toMatch(
      /waits for approval[\s\S]*Terminating.* is open/,
    );
    expect(await say('bob', offered(plan), number)).toMatch(/is in another thread/);
    await plane.admin.patch(first.object, { metadata: { finalizers: null } });
    expect(shown(await say('bob', '/unstick status'))).toContain(`is gone. Incident #${number} is closed`);
    expect(repo.issue(number).state).toBe('closed');

    expect(shown(await say('alice', `/unstick ${second.words}`))).toContain(
      `Second time for finalizer ${finalizers[0]}: #${number}.`,
    );
    expect(shown(await say('bob', '/unstick history'))).toMatch(/2 incidents[\s\S]*no: planned[\s\S]*\| in \d/);
    expect(shown(await say('bob', `/unstick history cm settings -n ${first.home}`))).toMatch(/1 incident\n/);
    expect(shown(await say('bob', `/unstick history -n ${first.home}`))).toMatch(/1 incident\n/);
    expect(shown(await say('bob', '/unstick history cm --all'))).toMatch(/2 incidents\n/);

    const terminal = { GITHUB_API_URL: env.GITHUB_API_URL, GITHUB_TOKEN: repo.actionsToken() };
    const printed = await runUnstick(['history', '--repo', repo.fullName, '-o', 'json'], terminal);
    expect(published('history', printed)).toMatchObject([
      { targets: [second.words], stage: 'planned', secondsToResolve: null, requestedBy: ['alice'], approvedBy: [] },
      { number, targets: [first.words], causes: [`finalizer ${finalizers[0]}`], secondsToResolve: expect.any(Number) },
    ]);
  });

  test('one stays open for what was left behind, until every box is ticked', async (context) => {
    const { github, repo, say, incidents } = await conversation(plane, context);
    const { home } = await target(plane);
    const metadata = { namespace: home, name: 'front', finalizers: ['service.kubernetes.io/load-balancer-cleanup'] };
    const spec = { type: 'LoadBalancer', ports: [{ port: 80 }] };
    await plane.admin.delete(await plane.admin.create(manifest('v1', 'Service', metadata, { spec })));
    const plan = await say('alice', `/unstick svc front -n ${home}`);
    expect(shown(await say('bob', `/unstick approve ${idOf(plan)}`))).toMatch(/^### Not finished[\s\S]*--force/);
    const [incident] = incidents();
    expect(incident.labels).toContain('unstick:unfinished');
    expect(await say('bob', offered(plan))).toContain(`1 follow-up in #${incident.number}`);
    expect(incident).toMatchObject({ state: 'open', body: expect.stringMatching(/- \[ \] .*load balancer/) });
    expect(shown(await say('carol', '/unstick history --by @Bob'))).toMatch(/1 incident\n.*Approved by.*\| bob \|/s);
    expect(shown(await say('carol', '/unstick history --by carol'))).toContain('No such incident');

    async function stateAfter(fields) {
      await repo.editIssue('carol', incident.number, fields);
      await github.settled();
      return incident.state;
    }
    const ticked = () => incident.body.replace('[ ]', '[x]').replace(/\r?\n/g, '\r\n');
    expect(await stateAfter({ body: `${ticked()}\r\n- [ ] Tell the team` })).toBe('open');
    expect(await stateAfter({ body: ticked() })).toBe('closed');
    await stateAfter({ state: 'open' });
    expect(await stateAfter({ body: `${incident.body}\r\nOne more thing.` })).toBe('open');
  });

  test('one is found by listing, behind more than a page of others', async (context) => {
    const { repo, say, incidents, pull } = await conversation(plane, context);
    const { words } = await target(plane);
    await say('alice', `/unstick ${words}`);
    for (let n = 0; n < 101; n++) {
      await repo.openIssue('carol', { labels: ['unstick:incident'] });
      await repo.comment('carol', pull, 'Any news?');
    }
    expect(await say('bob', offered(await say('alice', `/unstick ${words}`)))).toMatch(/incident #2\b/);
    expect(incidents()).toHaveLength(102);
  });
});

// These change what the whole cluster looks like, so they run alone.

test('a scheduled scan opens one incident for each root cause, once, and closes it later', async (context) => {
  const { env, repo, say, incidents, github } = await conversation(plane, context);
  const finalizers = held();
  const [one, two] = [await target(plane, finalizers), await target(plane, finalizers)];
  const scan = (fullName = repo.fullName, token = repo.actionsToken(), ...flags) =>
    runUnstick(['scan', '--open-issues', '--repo', fullName, ...flags], {
      ...{ UNSTICK_CONFIG: env.UNSTICK_CONFIG, GITHUB_API_URL: env.GITHUB_API_URL, GITHUB_TOKEN: token },
    });
  const ours = () => incidents().filter(({ body }) => body.includes(finalizers[0]));
  expect(await scan()).toMatchObject({ code: 0, stdout: expect.stringContaining('Opened') });
  const bodies = incidents().map(({ body }) => body);
  const again = published('scan', await scan(undefined, undefined, '-o', 'json'));
  expect(again).toMatchObject({
    kind: 'scan',
    incidents: { opened: [], known: expect.arrayContaining([ours()[0].number]) },
  });
  expect(incidents().map(({ body }) => body)).toEqual(bodies);
  expect(ours()).toHaveLength(1);
  expect(await say('alice', '/unstick scan')).toContain(`/unstick ${one.words}`);

  const [{ number }] = ours();
  const toType = shown(await say('alice', '/unstick', number));
  for (const { words } of [one, two]) expect(toType).toContain(`/unstick ${words}`);
  expect(await say('bob', offered(await say('alice', `/unstick ${one.words}`)))).toContain(`#${number}`);
  expect(repo.issue(number).labels).not.toContain('unstick:resolved');
  await plane.admin.patch(two.object, { metadata: { finalizers: null } });
  expect((await scan()).stdout).toMatch(new RegExp(`Resolved.*#${number}`));
  expect(repo.issue(number).labels).toContain('unstick:resolved');

  const shop = github.repository('acme/shop');
  expect(await scan('acme/shop', shop.actionsToken())).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/may not use/),
  });
  repo.state.private = false;
  expect(await scan()).toMatchObject({ code: 1, stdout: '', stderr: expect.stringMatching(/is public/) });
});

test('when a dead webhook blocks the cluster record, the thread still supersedes and cancels', async (context) => {
  const { say } = await conversation(plane, context);
  const doomed = await target(plane);
  const first = await say('alice', `/unstick ${doomed.words}`);
  const gate = await plane.admin.create(webhook(uniqueName(), { rule: { operations: ['*'] } }));
  const probe = () =>
    plane.admin.create(configMap(doomed.home, 'probe'), '?dryRun=All').then(
      () => true,
      () => false,
    );
  await until(async () => !(await probe()));
  const second = await say('alice', `/unstick ${doomed.words}`);
  expect(await say('alice', '/unstick cancel')).toMatch(/is cancelled by[\s\S]*Only this comment says so/);
  await plane.admin.delete(gate);
  await until(probe);
  expect(await say('bob', offered(first))).toMatch(/was superseded/);
  expect(await say('bob', offered(second))).toMatch(/was cancelled/);
  expect(await doomed.isUntouched()).toBe(true);
});
