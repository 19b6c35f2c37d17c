import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { incidentIn, withoutState, withState } from '../../src/github/incident/state.ts';
import { startControlPlane } from '../support/control-plane.ts';
import { conversation, idOf, offered, shown, target } from '../support/conversation.ts';
import { timestamp } from '../support/github/world.ts';
import { configMap, namespace } from '../support/manifests.ts';
import { sharedPlane } from '../support/scenario.ts';

const plane = sharedPlane();

const people = { alice: 'write', bob: 'write', carol: 'maintain', dave: 'admin', rita: 'read', tom: 'triage' };

/** alice has asked for the deletion of a live ConfigMap. */
async function planned(context, options = {}) {
  const [talk, doomed] = await Promise.all([conversation(plane, context, { people, ...options }), target(plane)]);
  options.prepare?.(talk);
  const plan = await talk.say('alice', `/unstick ${doomed.words}`);
  const id = idOf(plan);
  const approve = async (login, flags = '--delete', ...where) =>
    shown(await talk.say(login, `/unstick approve ${id} ${flags}`, ...where));
  async function refused(login, reason, ...rest) {
    expect(await approve(login, ...rest)).toMatch(reason);
    expect(await doomed.isUntouched()).toBe(true);
  }
  return { ...talk, doomed, plan, id, approve, refused, comment: talk.repo.replies(talk.pull)[0] };
}

describe.concurrent('an approval is refused, with its reason and no change, when', () => {
  test('it is by the requester, under any login', async (context) => {
    const { refused, github } = await planned(context);
    await refused('alice', /alice asked for plan \w+, so someone else has to approve it/);
    github.rename('alice', 'alicia');
    await refused('alicia', /someone else has to approve it/);
  });

  test('it is by a read-only or triage user, or one who has lost access', async (context) => {
    const { refused, repo } = await planned(context);
    await refused('rita', /needs write access.*role of rita is read/);
    await refused('tom', /needs write access.*role of tom is triage/);
    repo.grant('bob', 'read');
    await refused('bob', /needs write access/);
  });

  test('it is by a pending team member, or someone outside the rule', async (context) => {
    const { refused, approve, doomed } = await planned(context, {
      policy: { clusters: { staging: { approvers: { teams: ['@acme/SRE'] } } } },
      prepare: ({ github }) => github.team('acme/sre', { bob: 'pending', dave: 'active', rita: 'active' }),
    });
    await refused('bob', /invitation to the team acme\/SRE is still pending/);
    await refused('carol', /carol may not approve plans for staging: .* allows only team acme\/SRE/);
    await refused('rita', /needs write access/);
    expect(await approve('dave')).toMatch(/Done/);
    expect(await doomed.isGone()).toBe(true);
  });

  test('the rule names a team that cannot be seen', async (context) => {
    const { refused } = await planned(context, { policy: { approvers: { teams: ['sre'] } } });
    await refused('bob', /names the team sre, which unstick cannot see/);
  });

  test('one person gives it twice, also under a new login', async (context) => {
    const { refused, github } = await planned(context, { cluster: { approvals: 2 } });
    await refused('bob', /1 of 2/);
    await refused('bob', /1 of 2.*one person counts once/);
    github.rename('bob', 'robert');
    await refused('robert', /1 of 2/);
  });

  test('the first of two approvers has lost access, or their receipt was forged', async (context) => {
    const { refused, repo, pull } = await planned(context, { policy: { approvals: 2 } });
    await refused('bob', /1 of 2/);
    await repo.comment('alice', pull, repo.replies(pull).at(-1).body.replace('bob', 'dave'));
    repo.grant('bob', 'read');
    await refused('carol', /1 of 2/);
  });

  test('the plan has expired', async (context) => {
    const { refused, repo } = await planned(context, { policy: { planLifetime: '1ms' } });
    await refused('bob', /expired at .* Ask for a new one: \/unstick configmaps settings/);
    repo.push({ '.github/unstick.yml': 'planLifetime: 24h' });
    await refused('bob', /expired/);
  });

  test('the plan was cancelled, even if that comment is deleted', async (context) => {
    const { refused, say, repo, pull, incidents } = await planned(context);
    expect(shown(await say('carol', '/unstick cancel'))).toMatch(/is cancelled by carol/);
    expect(incidents()[0].labels).toContain('unstick:cancelled');
    await repo.deleteComment('alice', repo.replies(pull).at(-1).id);
    await refused('bob', /was cancelled by carol/);
  });

  test('the plan was superseded, even from another thread and if those comments are deleted', async (context) => {
    const { refused, say, repo, pull, doomed, id, incidents } = await planned(context);
    const other = await repo.openIssue('carol');
    const successor = await say('carol', `/unstick ${doomed.words}`, other);
    expect(shown(successor)).toContain(`supersedes ${id}`);
    const notice = repo.replies(pull).at(-1);
    expect(shown(notice.body)).toBe(`Plan ${id} is superseded by plan ${idOf(successor)} in #${other}.`);
    expect(incidents()).toHaveLength(1);
    await repo.deleteComment('alice', notice.id);
    await repo.deleteComment('alice', repo.replies(other)[0].id);
    await refused('bob', /was superseded by plan/);
  });

  test("the plan's text or state was edited", async (context) => {
    const { refused, repo, comment, plan } = await planned(context);
    await repo.editComment('alice', comment.id, plan.replace('settings', 'harmless'));
    await refused('bob', /fails its signature/);
    await repo.editComment('alice', comment.id, plan.replace(/(<!-- unstick v1 [\w-]+\.)/, '$1A'));
    await refused('bob', /fails its signature/);
  });

  test('the plan was edited and then restored', async (context) => {
    const { refused, repo, comment, plan, say, doomed } = await planned(context);
    await repo.editComment('alice', comment.id, plan.replace('settings', 'harmless'));
    await sleep(1000);
    await repo.editComment('alice', comment.id, plan);
    await refused('bob', /^.*Plan \w+ has been changed since it was posted.*Ask for a new plan/s);
    await sleep(1000);
    expect(await say('bob', offered(await say('alice', `/unstick ${doomed.words}`)))).toMatch(/^### Done/);
  });

  test('the plan was posted again after the approval', async (context) => {
    const { github, repo, pull, comment, answers, id, doomed } = await planned(context);
    const asked = github.deliveries.find(({ name }) => name === 'issue_comment');
    const [approval] = await github.withheld(() => repo.comment('bob', pull, `/unstick approve ${id} --delete`));
    await repo.deleteComment('alice', comment.id);
    github.catchUp();
    expect((await answers(() => github.deliver(asked))).map(idOf)).toEqual([id]);
    expect((await answers(() => github.deliver(approval))).join()).toMatch(/after this approval. Ask for a new plan/);
    expect(await doomed.isUntouched()).toBe(true);
  });

  test.for(['a reply', "a run's report"])('%s posed as the plan and was then restored', async (kind, context) => {
    const { refused, approve, repo, pull, say, id } = await planned(context);
    const body = await (kind === 'a reply' ? say('alice', '/unstick help') : approve('bob', ''));
    const twin = repo.replies(pull).at(-1);
    const original = twin.body;
    expect(shown(original)).toBe(shown(body));
    await repo.editComment('alice', twin.id, `### Plan ${id}\nNothing much happens.`);
    await repo.editComment('alice', twin.id, original);
    twin.updated_at = timestamp(60_000);
    await refused('bob', /Another of unstick's comments .* has been changed.*Ask for a new plan/);
  });

  test("a run's report was edited and restored at once", async (context) => {
    const { refused, approve, repo, pull } = await planned(context);
    await approve('bob', '');
    const report = repo.replies(pull).at(-1);
    await repo.editComment('alice', report.id, report.body);
    report.updated_at = timestamp(1000);
    await refused('bob', /Another of unstick's comments .* has been changed/);
  });

  test('a doctored comment was deleted afterwards', async (context) => {
    const { refused, repo, pull, say, id } = await planned(context);
    await say('alice', '/unstick help');
    const twin = repo.replies(pull).at(-1);
    await repo.editComment('alice', twin.id, `### Plan ${id}\nNothing much happens.`);
    await repo.deleteComment('alice', twin.id);
    await refused('bob', /has been deleted here since plan \w+ was posted.*Ask for a new plan/);
  });

  test('the only word of its cancellation was deleted', async (context) => {
    const { refused, repo, pull, say, deploy } = await planned(context);
    await deploy({ kubeconfig: { file: plane.kubeconfigFor({ token: 'expired-token' }) } });
    expect(await say('carol', '/unstick cancel')).toContain('Only this comment says so');
    await deploy();
    await repo.deleteComment('alice', repo.replies(pull).at(-1).id);
    await refused('bob', /has been deleted here/);
  });

  test('it is by the author of the diff, or by whoever edited the text, that chose the target', async (context) => {
    const [{ repo, say }, doomed] = await Promise.all([conversation(plane, context, { people }), target(plane)]);
    repo.push({ 'settings.json': JSON.stringify(doomed.object) });
    const pull = repo.openPull('carol', { 'settings.json': null });
    repo.merge(pull);
    const issue = await repo.openIssue('alice', { body: '/unstick ns harmless' });
    await repo.editIssue('carol', issue, { body: `/unstick ${doomed.words}` });
    await repo.editIssue('alice', issue, { body: `/unstick ${doomed.words}\n\nPlease hurry.` });
    for (const thread of [pull, issue]) {
      const plan = await say('bob', '/unstick', thread);
      expect(shown(await say('carol', offered(plan), thread))).toMatch(/carol asked for plan/);
    }
    expect(await doomed.isUntouched()).toBe(true);
  });

  test('it names no plan, and the reply has the real id', async (context) => {
    const { say, id } = await planned(context);
    expect(shown(await say('bob', '/unstick approve --delete'))).toContain(`/unstick approve ${id} --delete`);
  });

  test('it is narrower than the same person gave before', async (context) => {
    const { refused, id } = await planned(context, { cluster: { approvals: 2 } });
    await refused('bob', /1 of 2/, '--delete');
    const remedy = new RegExp(`approve ${id} --delete, and it still stands.*/unstick cancel ${id}`);
    await refused('bob', remedy, '');
    await refused('bob', remedy, '--delete --skip 1');
    await refused('bob', /1 of 2/, '--delete --force');
  });

  test('the plan was cancelled while its comment was gone, and has come back', async (context) => {
    const { refused, github, repo, pull, comment, say, answers, id } = await planned(context);
    const asked = github.deliveries.find(({ name }) => name === 'issue_comment');
    await repo.deleteComment('alice', comment.id);
    expect(shown(await say('bob', '/unstick cancel'))).toContain('give its id');
    expect(shown(await say('bob', `/unstick cancel ${id}`))).toMatch(/check the id.*cancelled for good/);
    await repo.deleteComment('alice', repo.replies(pull).at(-1).id);
    github.catchUp();
    expect((await answers(() => github.deliver(asked))).map(idOf)).toEqual([id]);
    await refused('bob', /was cancelled by bob/);
  });

  test('the plan was forged, or is only a copy by a person', async (context) => {
    const { refused, repo, pull, comment, plan } = await planned(context);
    await repo.comment('alice', pull, plan);
    await repo.deleteComment('alice', comment.id);
    await refused('bob', /has posted no plan/);
    repo.grant('other-app[bot]', 'write');
    await repo.comment('other-app[bot]', pull, plan.replace(/[\w-]{43} -->$/, `${'A'.repeat(43)} -->`));
    await refused('bob', /fails its signature/);
  });

  test("another of unstick's comments was made to look like the plan", async (context) => {
    const { refused, repo, pull, say, id } = await planned(context);
    await say('alice', '/unstick help');
    await repo.editComment('alice', repo.replies(pull).at(-1).id, `### Plan \`${id}\`\nNothing much happens.`);
    await refused('bob', /fails its signature/);
    await sleep(1000);
    await repo.editComment('alice', repo.replies(pull)[1].id, `### Plan ${id.slice(0, 4)}<b></b>${id.slice(4)}`);
    await refused('bob', /fails its signature/);
  });

  test('the plan was copied from another thread or repository', async (context) => {
    const cluster = { repositories: ['acme/platform', 'acme/shop'] };
    const { refused, github, repo, say, plan } = await planned(context, { cluster });
    const shop = github.repository('acme/shop');
    for (const [where, thread] of [repo, shop].map((each) => [each, each.openPull('alice')])) {
      await say('alice', '/unstick help', thread, where);
      await where.editComment('alice', where.replies(thread)[0].id, plan);
      await refused('bob', /fails its signature/, '--delete', thread, where);
    }
  });

  test('the policy is changed only in the pull request itself', async (context) => {
    const { repo, say, doomed } = await planned(context, { policy: { approvers: { users: ['carol'] } } });
    const pull = repo.openPull('alice', { '.github/unstick.yml': 'approvers: { users: [bob] }' });
    const id = idOf(await say('alice', `/unstick ${doomed.words}`, pull));
    expect(shown(await say('bob', `/unstick approve ${id} --delete`, pull))).toMatch(/allows only carol/);
    expect(await doomed.isUntouched()).toBe(true);
  });

  test('the repository has been taken off the cluster, or made public', async (context) => {
    const { refused, deploy, repo } = await planned(context);
    await deploy({ repositories: ['acme/shop'] }, { other: {} });
    await refused('bob', /may no longer use the cluster/);
    await deploy();
    repo.state.private = false;
    await refused('bob', /repository is public/);
  });

  test('the kubeconfig now points at another cluster', async (context) => {
    const [{ refused, deploy }, other] = await Promise.all([planned(context), startControlPlane()]);
    context.onTestFinished(other.stop);
    await deploy({ kubeconfig: { file: other.kubeconfig } });
    await refused('bob', /now points at another cluster/);
  });

  test('its delivery has a bad signature', async (context) => {
    const { github, repo, pull, id, doomed } = await planned(context);
    const [delivery] = await github.withheld(() => repo.comment('alice', pull, `/unstick approve ${id} --delete`));
    expect(await github.deliver({ ...delivery, body: delivery.body.replaceAll('alice', 'bob') })).toBe(401);
    expect(repo.replies(pull)).toHaveLength(1);
    expect(await doomed.isUntouched()).toBe(true);
  });

  test('it gives a flag that the cluster does not allow, or skips a step that is not there', async (context) => {
    const { refused } = await planned(context);
    await refused('bob', /staging does not allow --etcd/, '--delete --etcd');
    await refused('bob', /there is no step 7/, '--delete --skip 7');
  });

  test('the cluster is read-only', async (context) => {
    const { refused, plan, deploy } = await planned(context, { cluster: { readOnly: true } });
    expect(plan).not.toContain('/unstick approve');
    await refused('bob', /read-only for unstick/);
    await deploy();
    await refused('bob', /read-only/);
  });

  test('the namespace has been protected since', async (context) => {
    const { repo, answers, pull, id, doomed } = await planned(context);
    repo.push({ '.github/unstick.yml': `protected: ["${doomed.home.slice(0, -1)}*"]` });
    const replies = await answers(() => repo.comment('bob', pull, `/unstick approve ${id} --delete`));
    expect(replies.join()).toMatch(/protected/);
    expect(await doomed.isUntouched()).toBe(true);
  });

  test('it was refused once and is only delivered again', async (context) => {
    const { refused, github, repo, doomed } = await planned(context, { policy: { approvers: { users: ['carol'] } } });
    await refused('bob', /allows only carol/);
    repo.push({ '.github/unstick.yml': null });
    await github.deliver(github.deliveries.findLast(({ payload }) => payload.sender.login === 'bob'));
    expect(await doomed.isUntouched()).toBe(true);
  });
});

describe.concurrent('nothing acts on', () => {
  test('quoted text, a later line, an edited comment or a bot', async (context) => {
    const { repo, pull, answers, id, doomed } = await planned(context);
    const command = `/unstick approve ${id} --delete`;
    const replies = await answers(async () => {
      await repo.comment('bob', pull, `> ${command}`);
      const { id: comment } = await repo.comment('bob', pull, `Should we?\n${command}`);
      await repo.editComment('alice', comment, command);

      repo.grant('other-app[bot]', 'admin');
      await repo.comment('other-app[bot]', pull, command);
    });
    expect(replies).toEqual([command]);
    expect(await doomed.isUntouched()).toBe(true);
  });
});

describe.concurrent('approving', () => {
  test('with several approvers runs only the consent that they share, until it is widened', async (context) => {
    const { repo, pull, answers, refused, id, doomed } = await planned(context, { policy: { approvals: 2 } });
    await refused('bob', /1 of 2/, '');
    const approve = async (login) =>
      (await answers(() => repo.comment(login, pull, `/unstick approve ${id} --delete`))).map(shown).join('\n');
    expect(await approve('carol')).toMatch(/2 of 2.*--delete counts only when every approver gives it[\s\S]*left out/);
    expect(await doomed.isUntouched()).toBe(true);
    expect(await approve('bob')).toMatch(/Done[\s\S]*approved by carol, bob/);
    expect(await doomed.isGone()).toBe(true);
  });

  test('by two people at once runs once', async (context) => {
    const { github, repo, pull, id, doomed } = await planned(context, { cluster: { approvals: 2 } });
    const held = await github.withheld(async () => {
      for (const login of ['bob', 'carol']) await repo.comment(login, pull, `/unstick approve ${id} --delete`);
    });
    await Promise.all(held.toReversed().map((delivery) => github.deliver(delivery)));
    expect(repo.replies(pull).filter(({ body }) => body.startsWith('### Done'))).toHaveLength(1);
    expect(await doomed.isGone()).toBe(true);
  });

  test('goes ahead though GitHub dates an unedited plan a second late, and people delete their own words', async (context) => {
    const { approve, repo, pull, comment } = await planned(context);
    comment.updated_at = timestamp(1000);
    await repo.deleteComment('bob', (await repo.comment('carol', pull, 'Wrong thread')).id);
    expect(await approve('bob')).toMatch(/^### Done/);
  });

  test('leaves out what is skipped', async (context) => {
    const { refused } = await planned(context);
    await refused('bob', /skipped/, '--delete --skip 1');
  });

  test('alone works only if neither the operator nor the repository wants more', async (context) => {
    const { repo, refused, approve, deploy, doomed } = await planned(context, { policy: { approvals: 0 } });
    await refused('alice', /someone else/);
    await deploy({ approvals: 0 });
    repo.push({ '.github/unstick.yml': 'approvals: 1' });
    await refused('alice', /someone else/);
    repo.push({ '.github/unstick.yml': null });
    expect(await approve('alice')).toMatch(/Done/);
    expect(await doomed.isGone()).toBe(true);
  });

  test('a plan that is done changes nothing, though the name is in use again', async (context) => {
    const { approve, doomed } = await planned(context);
    await approve('bob');
    const again = await plane.admin.create(configMap(doomed.home, 'settings'));
    expect(await approve('carol')).toMatch(/is done already, approved by bob/);
    expect(await plane.admin.get(again)).toEqual(again);
  });
});

describe.concurrent('asking', () => {
  test('from a repository that is not listed learns no cluster name', async (context) => {
    const { github, say } = await conversation(plane, context, { clusters: { secret: { repositories: ['acme/x'] } } });
    const shop = github.repository('acme/shop');
    const pull = shop.openPull('alice');
    for (const command of ['ns default', 'ns x --cluster staging', 'scan', 'help']) {
      const reply = shown(await say('alice', `/unstick ${command}`, pull, shop));
      expect(reply).toMatch(/acme\/shop may not use any cluster/);
      expect(reply).not.toMatch(/staging|secret/);
    }
    expect(shown(await say('alice', '/unstick scan --cluster secret'))).toMatch(
      /no cluster secret. Choose from --cluster staging\./,
    );
    expect(await say('alice', '/unstick help')).not.toContain('secret');
  });

  test('in a public repository needs the operator to allow it, and strangers get no answer', async (context) => {
    const { github, repo, pull, say, answers, deploy } = await conversation(plane, context, { private: false });
    const doomed = await target(plane);
    expect(shown(await say('alice', `/unstick ${doomed.words}`))).toMatch(/repository is public/);
    await deploy({ allowPublicRepositories: true });
    expect(await say('alice', `/unstick ${doomed.words}`)).toMatch(/### Plan/);
    const before = github.requests.length;
    for (const command of ['scan', 'help', 'status', 'nonsense', doomed.words]) {
      expect(await answers(() => repo.comment('mallory', pull, `/unstick ${command}`))).toEqual([]);
    }
    const form = repo.submitForm('mallory', { body: `### Target\n\n${doomed.words}`, labels: ['unstick'] });
    await github.settled();
    expect(repo.replies(form)).toEqual([]);
    expect(github.requests.slice(before).filter((line) => !line.startsWith('GET'))).toEqual([]);
  });

  test('without write access gets one reply for each person, and five in a thread', async (context) => {
    const readers = Array.from({ length: 7 }, (_, at) => `reader${at}`);
    const { github, repo, pull } = await conversation(plane, context);
    for (const [at, login] of readers.entries()) {
      repo.grant(login, 'read');
      for (const command of ['scan', 'ns default', 'oops']) await repo.comment(login, pull, `/unstick ${command}`);
      await github.settled();
      expect(repo.replies(pull)).toHaveLength(Math.min(at + 1, 5));
    }
    expect(repo.replies(pull).map(({ body }) => body)).not.toContainEqual(expect.stringContaining('staging'));
  });

  test("cannot be replayed for a second plan in the requester's name", async (context) => {
    const { github, repo, pull, approve, answers, doomed } = await planned(context);
    const asked = github.deliveries.find(({ name }) => name === 'issue_comment');
    await approve('bob');
    await plane.admin.create(configMap(doomed.home, 'settings'));
    for (const { id } of repo.replies(pull)) await repo.deleteComment('bob', id);
    github.catchUp();
    expect(await answers(() => github.deliver(asked))).toEqual([expect.stringMatching(/was run or withdrawn/)]);
  });

  test('or approving by a delivery that is hours old is refused', async (context) => {
    const { github, repo, pull, answers, id, doomed } = await planned(context);
    async function late(body) {
      const [{ payload }] = await github.withheld(() => repo.comment('bob', pull, body));
      payload.comment.created_at = new Date(Date.now() - 7_200_000).toISOString();
      return (await answers(() => github.emit('issue_comment', payload))).join();
    }
    expect(await late(`/unstick ${doomed.words}`)).toMatch(/more than an hour old/);
    expect(await late(`/unstick approve ${id} --delete`)).toMatch(/older than a plan may be/);
    expect(await doomed.isUntouched()).toBe(true);
  });

  test("cannot be done by rewriting an incident's state, or by cluster text in it", async (context) => {
    const { github, repo, say } = await conversation(plane, context, { people });
    const [asked, other] = [await target(plane), await target(plane, undefined, 'confidential')];
    const number = repo.submitForm('rita', { body: `/unstick ${asked.words}`, labels: ['unstick'] });
    await github.settled();
    await say('alice', '/unstick', number);
    const issue = repo.issue(number);
    const targets = [{ kind: 'object', type: 'configmaps', name: 'absent', namespace: other.home }];
    const body = withState(`${withoutState(issue.body)}\n\n\`/unstick ${other.words}\``, {
      ...incidentIn(issue).state,
      targets,
    });
    await repo.editIssue('rita', number, { body });
    const replies = [await say('alice', '/unstick status', number), await say('alice', '/unstick scan', number)];
    expect(issue).toMatchObject({ state: 'open', body });
    expect(replies.join()).not.toContain('absent');
    expect(await say('alice', '/unstick', number)).not.toContain('confidential');
  });

  test("in an incident takes its last signed plan's target and requesters, never the hidden line", async (context) => {
    const { repo, pull, comment, say, incidents, doomed } = await planned(context);
    const other = await target(plane, undefined, 'confidential');
    const [issue] = incidents();
    const targets = [{ kind: 'object', type: 'configmaps', name: 'confidential', namespace: other.home }];
    const rewrite = () =>
      repo.editIssue('carol', issue.number, {
        body: withState(withoutState(issue.body), { ...incidentIn(issue).state, targets }),
      });
    await rewrite();
    const plan = shown(await say('bob', '/unstick', issue.number));
    expect(plan).toMatch(new RegExp(`for ConfigMap settings in ${doomed.home}[^]*other than bob, alice`));
    expect(plan).not.toContain('confidential');

    await rewrite();
    for (const { id } of [comment, ...repo.replies(issue.number)]) await repo.deleteComment('carol', id);
    expect(shown(await say('bob', '/unstick', issue.number))).toContain(`comment it: /unstick ${other.words}.`);
    expect(repo.replies(pull).filter(({ body }) => body.startsWith('### Plan'))).toEqual([]);
  });

  test("for another cluster leaves this one's incident open", async (context) => {
    const prod = await startControlPlane();
    context.onTestFinished(() => prod.stop());
    const clusters = { prod: { kubeconfig: { file: prod.kubeconfig } } };
    const { repo, say, incidents } = await conversation(plane, context, { clusters });
    const doomed = await target(plane);
    await prod.admin.create(namespace(doomed.home));
    await prod.admin.create(configMap(doomed.home, 'settings'));
    await say('alice', `/unstick ${doomed.words} --cluster staging`);
    const [{ number, body }] = incidents();
    expect(await say('bob', offered(await say('alice', '/unstick --cluster prod', number)), number)).toMatch(
      /^### Done/,
    );
    expect(repo.issue(number)).toMatchObject({ state: 'open', body });
    expect(incidents()[1]).toMatchObject({ state: 'closed', labels: expect.arrayContaining(['unstick:cluster/prod']) });
  });

  test('follows the rule on requesters, for each cluster', async (context) => {
    const policy = { requesters: { users: ['Bob'] }, clusters: { Production: { requesters: { users: ['carol'] } } } };
    const { say } = await conversation(plane, context, { policy, clusters: { production: {} } });
    const { words } = await target(plane);
    expect(shown(await say('bob', `/unstick ${words}`))).toMatch(/Which cluster\? .*staging, --cluster production/);
    expect(shown(await say('alice', '/unstick scan --cluster staging'))).toMatch(/may not ask about staging/);
    expect(shown(await say('bob', `/unstick ${words} --cluster production`))).toMatch(/allows only carol/);
    expect(await say('bob', `/unstick ${words} --cluster STAGING`)).toMatch(/### Plan/);
  });

  test.for([
    ['approvers:\n  user: [bob]', /line 2, approvers.user: unknown setting/],
    ['approvers: {}', /list at least one user or team/],
    ['approvals: 2\n\tprotected: []', /line 2/],
    ['planLifetime: 7d', /planLifetime: expected more than 0 and at most 24h/],
    ['_extends: other/repository', /_extends: unknown setting/],
    ['clusters: { stagin: { approvals: 2 } }', /clusters.stagin is not a cluster of this repository/],
    [`# ${'x'.repeat(2 ** 20)}`, /not a plain file of at most 1 MB/],
  ])('stops at an invalid policy (%#)', async ([policy, reason], context) => {
    const { say, incidents } = await conversation(plane, context, { policy });
    expect(shown(await say('alice', '/unstick ns default'))).toMatch(reason);
    expect(incidents()).toEqual([]);
  });

  test('obeys a policy saved as .yaml, with a BOM and CRLF', async (context) => {
    const files = { '.github/unstick.yaml': '\ufeffrequesters:\r\n  users: [bob]\r\n' };
    const { say } = await conversation(plane, context, { files });
    expect(shown(await say('alice', '/unstick scan'))).toMatch(/allows only bob/);
  });

  test('through an Action stops at a team rule', async (context) => {
    const policy = { approvers: { users: ['bob'], teams: ['sre'] } };
    const { say } = await conversation(plane, context, { policy, settings: { host: 'action' } });
    expect(shown(await say('alice', '/unstick scan'))).toMatch(/GITHUB_TOKEN cannot read teams/);
  });
});
