import fc from 'fast-check';
import { pino } from 'pino';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { prune } from '../../src/engine/run/prune.ts';
import { scanAsApp } from '../../src/github/schedule/app.ts';
import { loadApp } from '../../src/hosts/bot.ts';
import { readRecord } from '../../src/records/records.ts';
import { parseComment } from '../../src/syntax/comment.ts';
import { parseArguments } from '../../src/syntax/terminal.ts';
import { targetArguments } from '../../src/syntax/words.ts';
import { conversation, idOf, offered, shown, target } from '../support/conversation.ts';
import { approvalOf, engine, said, stepsOf, untilItWaits } from '../support/engine.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { runUnstick } from '../support/hosts.ts';
import { manifest, namespace } from '../support/manifests.ts';
import { createAll, expectUntouched, inNamespace, sharedPlane } from '../support/scenario.ts';
import { claimOn, playStorage, policyOf } from '../support/storage.ts';

const DAY = 86_400_000;
const plane = sharedPlane();
let storage;
beforeAll(async () => {
  storage = await playStorage(plane);
});
afterAll(() => storage.stop());

const SECRETS = '/api/v1/namespaces/unstick-system/secrets';
const secrets = async () => (await plane.admin.send('GET', SECRETS)).items.map(({ metadata }) => metadata.name);
const has = async (id) => (await secrets()).some((name) => name.startsWith(`backup-${id}-`));
const terminal = async (line, env) => {
  const { code, stdout, stderr } = await runUnstick(line.split(' '), { KUBECONFIG: plane.kubeconfig, ...env });
  return { code, text: `${stdout}${stderr}`.replace(/\s+/g, ' ') };
};
const part = (name, metadata, type = 'unstick/backup') =>
  manifest(
    'v1',
    'Secret',
    { name, namespace: 'unstick-system', labels: { 'unstick/kind': 'backup' }, ...metadata },
    { type },
  );

async function deleted(rules) {
  const gone = await target(plane);
  return { ...gone, id: (await engine(plane, rules).apply(gone.words, ['delete'])).record.id };
}

async function deletedKeeping(keepData) {
  const [name] = await inNamespace(plane);
  const { volume } = await storage.claim(claimOn(name, 'data'), 'order 1');
  return { volume, id: (await engine(plane, { keepData }).apply(`pvc data -n ${name}`, ['delete'])).record.id };
}

/** Starts a run that stays just before its first step, until the returned function lets it finish. */
async function paused(approval) {
  let reached, resume;
  const [there, resumed] = [new Promise((done) => (reached = done)), new Promise((done) => (resume = done))];
  const running = plane.unstick.run(approval, { beforeStep: () => reached() ?? resumed });
  await there;
  return () => resume() ?? running;
}

const pruneAfter = (days, rules) =>
  engine(plane, rules).using((cluster) =>
    prune({ ...cluster, kube: { ...cluster.kube, now: () => Date.now() + days * DAY } }),
  );

describe('backup ID --purge', () => {
  test('in a terminal, it deletes that backup and nothing else, and is recorded', async () => {
    const [{ id }] = await Promise.all([deleted(), deleted()]);
    const strangers = [part(`backup-${id}-0-0-0`), part(`backup-${id}0-0-0`), part(`backup-${id}-7-0`, { labels: {} })];
    for (const secret of [part(`backup-${id}-1-1`), ...strangers]) await plane.admin.create(secret);
    const before = await secrets();
    expect(await terminal(`backup ${id} --purge`)).toMatchObject({ code: 3, text: expect.stringContaining('--yes') });
    expect(await secrets()).toEqual(before);

    // Under this setting, any other run would find every backup expired.
    const own = { kubeconfig: { file: plane.kubeconfig }, repositories: ['acme/platform'], keepBackups: '1ms' };
    const UNSTICK_CONFIG = stringify({ clusters: { own } });
    expect(await terminal(`backup ${id.toUpperCase()} --purge --yes`, { UNSTICK_CONFIG })).toMatchObject({ code: 0 });
    expect(await secrets()).toEqual(before.filter((name) => ![`backup-${id}-0-0`, `backup-${id}-1-1`].includes(name)));
    for (const line of [`backup ${id}`, `restore ${id} --yes`])
      expect(await terminal(line)).toMatchObject({ code: 1, text: expect.stringMatching(/was purged at .* by plan/) });
    expect((await terminal(`history backup ${id}`)).text).toMatch(new RegExp(`1 run .*backup ${id}.* Done`));
    expect(await terminal(`backup ${id} --purge --yes`)).toMatchObject({ code: 0 });
    expect(await terminal('backup 00000000 --purge --yes')).toMatchObject({ code: 1 });
    for (const secret of strangers) await plane.admin.delete(secret);
  });

  test('in a comment it takes a second person, whatever autoApprove says, and is noted in the incident', async (context) => {
    const gone = await target(plane);
    const autoApprove = [{ namespaces: ['unstick-p*'], allow: ['delete'] }];
    const { say, incidents, github } = await conversation(plane, context, { cluster: { autoApprove } });
    const deletion = await say('alice', `/unstick ${gone.words}`);
    await say('bob', offered(deletion));
    const id = idOf(deletion);
    const plan = await say('alice', `/unstick Backup ${id} —Purge\r\n`);
    expect(shown(await say('alice', offered(plan)))).toContain('someone else has to approve');
    expect(await has(id)).toBe(true);
    github.catchUp();
    expect(shown(await say('bob', offered(plan)))).toContain('Done');
    expect(await has(id)).toBe(false);
    const record = await plane.unstick.using((cluster) => readRecord(cluster, idOf(plan)));
    expect(record).toMatchObject({ requestedBy: ['alice'], backedUp: 0, attempts: [{ approvedBy: ['bob'] }] });
    expect(incidents().map(({ body }) => shown(body))).toEqual([expect.stringContaining('Purge · Done')]);
  });

  test('a backup stays while a run writes it or restores from it, even under an earlier approval', async () => {
    const { words } = await target(plane);
    const deletion = approvalOf(await plane.unstick.plan(words), ['delete']);
    const { id } = deletion.ticket;
    const finishDeletion = await paused(deletion);
    expect(said((await plane.unstick.plan(`backup ${id} --purge`)).refusals)).toContain('still writing');
    await pruneAfter(0, { keepBackups: 1 });
    await finishDeletion();

    const purge = approvalOf(await plane.unstick.plan(`backup ${id} --purge`), ['delete']);
    const finishRestore = await paused(approvalOf(await plane.unstick.plan(`restore ${id}`)));
    const refused = await plane.unstick.run(purge);
    expect(said(refused.followUp.refusals)).toContain('restoring from');
    await pruneAfter(0, { keepBackups: 1 });
    expect(await has(id)).toBe(true);
    expect((await finishRestore()).attempt.outcome).toBe('done');
  });

  test('a purge that is refused leaves the backup whole, and one that works withdraws its unfinished plan', async (context) => {
    const { words } = await target(plane);
    const [namespace] = words.split(' ').slice(-1);
    const deletion = approvalOf(await plane.unstick.plan(`ns ${namespace}`), ['delete']);
    const { id } = deletion.ticket;
    expect((await plane.unstick.run(deletion, untilItWaits())).attempt.outcome).toBe('interrupted');
    const proxy = await startFaultProxy(plane, ({ isWrite, method }) =>
      isWrite && method === 'DELETE' ? { status: 400 } : undefined,
    );
    context.onTestFinished(proxy.stop);
    await engine(plane, { kubeconfig: proxy.kubeconfig }).apply(`backup ${id} --purge`, ['delete']);
    expect(await terminal(`backup ${id}`)).toMatchObject({ code: 0 });
    expect((await plane.unstick.using((cluster) => readRecord(cluster, id))).cancelled).toBeUndefined();

    expect(said((await plane.unstick.apply(`backup ${id} --purge`, ['delete'])).plan.leftovers)).toContain('withdrawn');
    expect((await plane.unstick.run({ ...deletion, id: 'again' })).kind).toBe('cancelled');
  });

  test('with kept data it needs --force, and leaves the data', async () => {
    const { id, volume } = await deletedKeeping(7 * DAY);
    const { plan } = await plane.unstick.apply(`backup ${id} --purge`, ['delete']);
    expect(stepsOf(plan)).toEqual([expect.stringContaining('[delete,force]')]);
    expect(said(plan.cautions)).toMatch(/data of .*data.* is kept/);
    expect(await has(id)).toBe(true);
    expect(await terminal(`backup ${id} --purge --force --yes`)).toMatchObject({ code: 0 });
    expect([await has(id), storage.read(volume), await policyOf(plane, volume)]).toEqual([
      false,
      'order 1',
      'Retain, kept',
    ]);
    expect((await terminal('leftovers')).text).toMatch(new RegExp(`kept .* ${id} until`));
  });

  test('a protected backup is neither purged nor expired', async () => {
    const { id } = await deleted();
    await plane.admin.patch(part(`backup-${id}-0-0`), { metadata: { annotations: { 'unstick/protected': 'true' } } });
    expect(await terminal(`backup ${id} --purge --force --yes`)).toMatchObject({ code: 3 });
    await pruneAfter(31);
    expect(await has(id)).toBe(true);
  });

  test('none is purged while their namespace is annotated as protected', async ({ onTestFinished }) => {
    const { id } = await deleted();
    const mark = (value) =>
      plane.admin.patch(namespace('unstick-system'), { metadata: { annotations: { 'unstick/protected': value } } });
    await mark('true');
    onTestFinished(() => mark(null));
    expect([(await terminal(`backup ${id} --purge --force --yes`)).code, await has(id)]).toEqual([3, true]);
  });

  test('an approval does not cover a Secret that came after the plan', async () => {
    const { id } = await deleted();
    const plan = await plane.unstick.plan(`backup ${id} --purge`);
    const late = await plane.admin.create(part(`backup-${id}-1-0`));
    const { attempt, followUp } = await plane.unstick.run(approvalOf(plan, ['delete']));
    expect([attempt.outcome, said(followUp.causes)]).toEqual(['blocked', expect.stringContaining('2 Secrets')]);
    await expectUntouched(plane, late);
  });

  test("a person's Secret that looks like a backup's is neither purged nor expired", async () => {
    const { id } = await deleted();
    const opaque = [`backup-${id}-9-9`, 'backup-20260131-1-1'].map((name) => part(name, {}, 'Opaque'));
    const theirs = await createAll(plane, opaque, part(`backup-${id}-copy-0-0`));
    expect(await terminal(`backup ${id} --purge --yes`)).toMatchObject({ code: 0 });
    await pruneAfter(31);
    await expectUntouched(plane, ...theirs);
  });

  test("only that flag makes the word unstick's own, and nothing narrows or widens it", () => {
    const ids = fc.uniqueArray(fc.stringMatching(/^[0-9a-f]{8}$/), { minLength: 1, maxLength: 3 });
    const asked = (words) => parseComment(`/unstick ${words}`).targets;
    fc.assert(
      fc.property(ids, (names) => {
        const targets = asked(`backup ${names.join(' ')} --purge`);
        expect(targets).toEqual(names.map((name) => ({ kind: 'backup', name, purge: true })));
        expect(asked(targetArguments(targets).join(' '))).toEqual(targets);
        for (const off of ['', '--purge=false'])
          expect(asked(`backup ${names.join(' ')} ${off}`)).toMatchObject([{ kind: 'named', type: 'backup', names }]);
      }),
      { seed: 1, numRuns: 30 },
    );
    const wrong = [
      'backup',
      'backup --all',
      'backup 7f3a',
      'backup 7f3a9c21 -n shop',
      'ns shop',
      'backup/7f3a9c21 ns/shop',
    ];
    for (const words of wrong) expect(() => asked(`${words} --purge`), words).toThrow('--purge');
    for (const line of ['backup shop.backup --purge', 'backup 7f3a9c21 --yes'])
      expect(() => parseArguments(line.split(' ')), line).toThrow('--purge');
    expect(asked('helm delete web --purge -n shop')).toMatchObject([{ kind: 'release' }]);
  });
});

describe('keepBackups', () => {
  test('no run cuts short what another was promised, and kept data keeps its backup', async () => {
    const ids = [
      await deleted({ keepBackups: 2 * DAY }),
      await deleted(),
      await deletedKeeping(60 * DAY),
      await deleted({ keepBackups: 90 * DAY }),
    ];
    async function after(days, rules) {
      await pruneAfter(days, rules);
      return Promise.all(ids.map(({ id }) => has(id)));
    }
    expect(await after(3, { keepBackups: 5 * DAY })).toEqual([true, true, true, true]);
    expect(await after(3)).toEqual([false, true, true, true]);
    expect(await after(8, { keepBackups: 7 * DAY })).toEqual([false, false, true, true]);
    expect(await after(59)).toEqual([false, false, true, true]);
    // Data can be restored after its date too, until it is released.
    expect(await after(61, { keepBackups: 7 * DAY })).toEqual([false, false, true, true]);
    await plane.admin.patch(ids[2].volume, { metadata: { annotations: { 'unstick/kept': null } } });
    expect(await after(61, { keepBackups: 7 * DAY })).toEqual([false, false, false, true]);
    expect(await after(91)).toEqual([false, false, false, false]);
  });

  test("a terminal obeys this cluster's setting, and no shorter one that may be another's", async () => {
    const [old, { words }] = await Promise.all([deleted(), target(plane)]);
    const entry = (file, keepBackups) => ({ kubeconfig: { file }, repositories: ['acme/platform'], keepBackups });
    const apply = (what, clusters) =>
      terminal(`apply ${what} --delete --yes`, { UNSTICK_CONFIG: stringify({ clusters }) });
    expect(await apply(words, { other: entry('/absent', '1ms') })).toMatchObject({ code: 0 });
    expect(await has(old.id)).toBe(true);
    const { text } = await apply((await target(plane)).words, { own: entry(plane.kubeconfig, '90d') });
    await pruneAfter(31);
    expect([await has(old.id), await has(/unstick backup (\w+)/.exec(text)[1])]).toEqual([false, true]);
  });

  test('the scheduled scan deletes what has expired, though nothing else runs', async (context) => {
    const { id } = await deleted();
    const { deploy } = await conversation(plane, context);
    async function scan(settings) {
      await scanAsApp({
        ...(await loadApp(await deploy({ keepBackups: '1ms', ...settings }))),
        log: pino({ level: 'silent' }),
      });
      return has(id);
    }
    expect([await scan({ readOnly: true }), await scan()]).toEqual([true, false]);
  });
});
