import { pino } from 'pino';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { scanAsApp } from '../../src/github/schedule/app.ts';
import { loadApp } from '../../src/hosts/bot.ts';
import { listLeftovers, surveyLeftovers, tickByIds } from '../../src/leftovers/survey.ts';
import { conversation, idOf, offered, shown } from '../support/conversation.ts';
import { approvalOf, engine, said, stepsOf, untilItWaits } from '../support/engine.ts';
import { startFaultProxy } from '../support/fault-proxy.ts';
import { helmRelease } from '../support/helm.ts';
import { runUnstick } from '../support/hosts.ts';
import { published } from '../support/json.ts';
import { configMap, crd, kettle, manifest, ownedBy, pod, webhook } from '../support/manifests.ts';
import { withPreviews } from '../support/previews.ts';
import { until } from '../support/processes.ts';
import { createAll, expectUntouched, guard, inNamespace, sharedPlane } from '../support/scenario.ts';
import { operator } from '../support/states.ts';
import { claimOn, playStorage, policyOf } from '../support/storage.ts';

const WEEK = 7 * 86_400_000;
const plane = sharedPlane();
let storage;
beforeAll(async () => {
  [storage] = await Promise.all([playStorage(plane), plane.admin.create(manifest('v1', 'Node', { name: 'worker' }))]);
});
afterAll(() => storage.stop());

const keeping = (keepData = WEEK, rest = {}) => engine(plane, { keepData, ...rest });
const terminal = (line) => runUnstick(line.split(' '), { KUBECONFIG: plane.kubeconfig });
const listed = async () => listLeftovers(await plane.unstick.using(surveyLeftovers)).leftovers;
const entryOf = async (data) => (await listed()).find(({ identifier }) => identifier === data.metadata.name);
const released = (volume) => until(async () => (await plane.admin.get(volume)).status.phase === 'Released');

/** A claim `data` with a file on its volume, in a namespace of its own. */
async function withData() {
  const [name] = await inNamespace(plane);
  return { name, words: `pvc data -n ${name}`, ...(await storage.claim(claimOn(name, 'data'), 'order 1')) };
}

/** The same, once the claim has been deleted. */
async function deleted(keepData = WEEK) {
  const state = await withData();
  const { record } = await keeping(keepData).apply(state.words, ['delete']);
  await released(state.volume);
  return { ...state, id: record.id };
}

/** unstick with `--keep-data`, behind a proxy that may disturb its writes. */
async function disturbed({ onTestFinished }, fault) {
  const proxy = await startFaultProxy(plane, (call) => (call.isWrite ? fault(call) : undefined));
  onTestFinished(proxy.stop);
  return keeping(WEEK, { kubeconfig: proxy.kubeconfig });
}

const mounting = (name, metadata, spec) =>
  pod(
    name,
    'redis',
    {
      nodeName: 'worker',
      terminationGracePeriodSeconds: 0,
      volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }],
      ...spec,
    },
    metadata,
  );

describe.concurrent('--keep-data', () => {
  test('a file that was written before a namespace was deleted is read after its restore', async () => {
    const { name, claim, volume } = await withData();
    const { snapshot, content } = await storage.snapshot({ namespace: name, name: 'nightly' }, 'order 0');
    const bare = published('plan', await terminal(`plan ns ${name} -o json`));
    expect(bare.cautions.join()).toMatch(
      new RegExp(`destroyed: ${name}/data \\(50Gi\\).*nightly \\(1Gi\\).*--keep-data 7d`),
    );
    expect(bare.effects.data).toContainEqual(
      expect.objectContaining({ claim: expect.objectContaining({ name: 'data' }), size: '50Gi' }),
    );
    const offer = published('plan', await terminal(`plan ns ${name} --keep-data 7d -o json`));
    expect([offer.command, offer.comment]).toEqual([
      `unstick apply ns ${name} --keep-data 7d --delete`,
      `/unstick ns ${name} --keep-data 7d`,
    ]);

    const { plan, outcome, runs } = published(
      'apply',
      await terminal(`apply ns ${name} --keep-data 7d --delete -y -o json`),
    );
    expect([outcome, plan.effects.data, plan.effects.kept.length]).toEqual(['done', [], 2]);
    const { until: date } = plan.effects.kept[0];
    expect(Date.parse(date) - Date.parse(plan.at)).toBe(WEEK);
    expect(plan.cautions.join()).toContain(`is kept until ${date.slice(0, 10)}`);
    const { leftovers } = published('leftovers', await terminal('leftovers -o json'));
    expect(leftovers.filter(({ run }) => run === runs[0].id)).toMatchObject([
      {
        kind: 'kept',
        state: 'kept',
        claim: `${name}/data`,
        size: '50Gi',
        keptUntil: expect.toSatisfy((kept) => kept >= date),
      },
      { kind: 'kept', state: 'kept', claim: `${name}/nightly`, size: '1Gi' },
    ]);

    const restored = await terminal(`restore ${runs[0].id} --yes`);
    expect([restored.code, restored.stdout]).toEqual([0, expect.not.stringMatching(/cannot come back|not restored:/)]);
    const back = [await storage.volumeOf(claim), await storage.contentOf(snapshot)];
    await until(async () => !(await plane.admin.get(content)));
    expect(back.map(storage.read)).toEqual(['order 1', 'order 0']);
    expect(await Promise.all(back.map((data) => policyOf(plane, data)))).toEqual(['Delete', 'Delete']);
    expect([await entryOf(volume), await entryOf(content)]).toEqual([undefined, undefined]);
    expect(await plane.unstick.plan(`restore ${runs[0].id}`)).toMatchObject({ steps: [], cautions: [] });
  });

  test('without it the stand-in destroys the file, and a retained snapshot is imported all the same', async () => {
    const [name, owner] = await inNamespace(plane, (name) => configMap(name, 'app'));
    const ownerReferences = ownedBy(owner);
    const { volume } = await storage.claim(claimOn(name, 'data', { ownerReferences }), 'order 1');
    const { snapshot } = await storage.snapshot(
      { namespace: name, name: 'nightly', ownerReferences },
      'order 0',
      'Retain',
    );
    const { record } = await plane.unstick.apply(`configmap app -n ${name}`, ['delete']);
    await until(async () => !(await plane.admin.get(volume)));
    expect(storage.read(volume)).toBeUndefined();
    expect((await plane.unstick.apply(`restore ${record.id}`)).attempt.outcome).toBe('done');
    const content = await storage.contentOf(snapshot);
    expect([storage.read(content), await policyOf(plane, content)]).toEqual(['order 0', 'Retain']);
  });

  test("keeps a Helm release's claim", async () => {
    const release = await helmRelease(plane, 4);
    await release.install([claimOn(release.name, 'data')]);
    const volume = await storage.volumeOf(claimOn(release.name, 'data'));
    const { attempt, plan } = await keeping().apply(release.words, ['delete']);
    expect([attempt.outcome, stepsOf(plan)[0]]).toEqual(['done', expect.stringMatching(/^keep the data/)]);
    expect(await policyOf(plane, volume)).toBe('Retain, kept');
  });

  test('comes before the step that lets a stuck claim go, which is left out without it', async () => {
    const { name, words, claim, volume } = await withData();
    await plane.admin.patch(claim, { metadata: { finalizers: [`${name}.example.test/hold`] } });
    await plane.admin.delete(claim);
    const plan = await keeping().plan(words);
    await keeping().run(approvalOf(plan, ['force'], { skip: [1] }));
    expect([await plane.admin.get(claim), await policyOf(plane, volume)]).toEqual([expect.anything(), 'Delete']);
    expect((await keeping().run(approvalOf(plan, ['force']))).attempt.outcome).toBe('done');
    await released(volume);
    await storage.settled();
    expect(storage.read(volume)).toBe('order 1');
  });

  test('gets past a dead webhook on volumes', async () => {
    const { name, words, volume } = await withData();
    await plane.admin.patch(volume, { metadata: { labels: { name } } });
    const rule = { resources: ['persistentvolumes'] };
    const gate = await guard(plane, webhook(name, { rule, objectSelector: { matchLabels: { name } } }), volume);
    const plan = await keeping().plan(words);
    expect(stepsOf(plan).map((step) => step.split(' ')[0])).toEqual(['exempt', 'keep', '[delete]']);
    const { attempt } = await keeping().run(approvalOf(plan, ['delete']));
    await plane.admin.delete(gate);
    expect([attempt.outcome, await policyOf(plane, volume)]).toEqual(['done', 'Retain, kept']);
  });

  test('deletes nothing if the volume cannot be switched', async (context) => {
    const { words, claim, volume } = await withData();
    const unstick = await disturbed(context, ({ path }) => path.includes('/persistentvolumes/') && { status: 422 });
    const before = await plane.admin.get(claim);
    const { attempt } = await unstick.apply(words, ['delete']);
    expect([attempt.outcome, attempt.steps[0].status, await policyOf(plane, volume)]).toEqual([
      'blocked',
      'failed',
      'Delete',
    ]);
    await expectUntouched(plane, before);
  });

  test('deletes nothing if something switches the volume back', async (context) => {
    const { words, claim, volume } = await withData();
    let isSwitched = false;
    const proxy = await startFaultProxy(plane, async ({ path, isWrite }) => {
      if (isSwitched && path.endsWith('/persistentvolumes'))
        await plane.admin.patch(volume, { spec: { persistentVolumeReclaimPolicy: 'Delete' } });
      isSwitched ||= isWrite && path.includes('/persistentvolumes/');
    });
    context.onTestFinished(proxy.stop);
    const before = await plane.admin.get(claim);
    const { attempt } = await keeping(WEEK, { kubeconfig: proxy.kubeconfig }).apply(words, ['delete']);
    expect([attempt.outcome, said(attempt.steps[0].error)]).toEqual([
      'blocked',
      expect.stringContaining('back from Retain'),
    ]);
    await expectUntouched(plane, before);
  });

  test('puts the policy back if the deletion is refused', async (context) => {
    const { words, volume } = await withData();
    const unstick = await disturbed(
      context,
      ({ method, path }) => method === 'DELETE' && path.endsWith('/data') && { status: 403 },
    );
    const { attempt } = await unstick.apply(words, ['delete']);
    expect([attempt.outcome, attempt.leftovers, await policyOf(plane, volume)]).toEqual(['blocked', [], 'Delete']);
    expect(said(attempt.error)).toContain('The deletion did not happen');
  });

  test('does not put back a mark that another run has renewed', async (context) => {
    const { words, volume } = await withData();
    const unstick = await disturbed(context, async ({ method, path }) => {
      if (method !== 'DELETE' || !path.endsWith('/data')) return undefined;
      const mark = JSON.parse((await plane.admin.get(volume)).metadata.annotations['unstick/kept']);
      await plane.admin.patch(volume, {
        metadata: { annotations: { 'unstick/kept': JSON.stringify({ ...mark, id: 'other' }) } },
      });
      return { status: 403 };
    });
    const { attempt } = await unstick.apply(words, ['delete']);
    expect([attempt.outcome, await policyOf(plane, volume)]).toEqual(['blocked', 'Retain, kept']);
  });

  test('does not put back a mark that a run without the flag relies on', async ({ onTestFinished }) => {
    const { name, words, claim, volume } = await withData();
    const [owner] = await createAll(plane, configMap(name, 'app', { finalizers: [`${name}.example.test/hold`] }));
    await plane.admin.patch(claim, { metadata: { ownerReferences: ownedBy(owner) } });
    let isRefused = false;
    let other;
    // The other run goes by while this one, which has given up the lock, works out what remains.
    const proxy = await startFaultProxy(plane, async ({ method, path, isWrite }) => {
      const isDeletion = method === 'DELETE' && path.endsWith('/data');
      isRefused ||= isDeletion && isWrite;
      if (isRefused && isWrite && path.includes('/persistentvolumes/')) {
        other ??= engine(plane, { stuckAfter: WEEK }).apply(`configmap app -n ${name}`, ['delete'], untilItWaits());
        await other;
      }
      return isDeletion && isWrite && { status: 403 };
    });
    onTestFinished(proxy.stop);
    await keeping(WEEK, { kubeconfig: proxy.kubeconfig }).apply(words, ['delete']);
    expect(said((await other).plan.cautions)).toContain('is kept until');
    expect(await policyOf(plane, volume)).toBe('Retain, kept');
  });

  test('does not put it back once the deletion has begun, although the claim is still live', async () => {
    const { name, claim, volume } = await withData();
    const [owner] = await createAll(plane, configMap(name, 'app', { finalizers: [`${name}.example.test/hold`] }));
    await plane.admin.patch(claim, { metadata: { ownerReferences: ownedBy(owner) } });
    await keeping(WEEK, { stuckAfter: WEEK }).apply(`configmap app -n ${name}`, ['delete'], untilItWaits());
    expect((await plane.admin.get(owner)).metadata.deletionTimestamp).toBeDefined();
    expect((await plane.admin.get(claim)).metadata.deletionTimestamp).toBeUndefined();
    expect(await policyOf(plane, volume)).toBe('Retain, kept');
  });

  test('is not undone by running an earlier restore again', async () => {
    const { name, id, claim, volume } = await deleted();
    await plane.unstick.apply(`restore ${id}`);
    const [owner] = await createAll(plane, configMap(name, 'app', { finalizers: [`${name}.example.test/hold`] }));
    await plane.admin.patch(claim, { metadata: { ownerReferences: ownedBy(owner) } });
    await keeping(WEEK, { stuckAfter: WEEK }).apply(`configmap app -n ${name}`, ['delete'], untilItWaits());
    expect((await plane.unstick.plan(`restore ${id}`)).steps).toEqual([]);
    expect(await policyOf(plane, volume)).toBe('Retain, kept');
  });

  test('without it a plan says "may" where the provisioner may spare the data', async () => {
    const [name] = await inNamespace(plane);
    const archiving = { provisioner: 'nfs.example.test', parameters: { onDelete: 'archive' } };
    await createAll(plane, manifest('storage.k8s.io/v1', 'StorageClass', { name }, archiving));
    const sources = {
      archived: { storageClassName: name, csi: { driver: 'nfs.example.test', volumeHandle: name } },
      nfs: { storageClassName: '', nfs: { server: 'files.invalid', path: `/${name}` } },
    };
    for (const [claim, source] of Object.entries(sources)) {
      const metadata = {
        name: `${name}-${claim}`,
        annotations: { 'pv.kubernetes.io/provisioned-by': 'nfs.example.test' },
      };
      const common = { accessModes: ['ReadWriteOnce'], storageClassName: source.storageClassName };
      const spec = {
        ...common,
        ...source,
        capacity: { storage: '50Gi' },
        persistentVolumeReclaimPolicy: 'Delete',
        claimRef: { namespace: name, name: claim },
      };
      const wanted = claimOn(name, claim);
      await createAll(plane, manifest('v1', 'PersistentVolume', metadata, { spec }), {
        ...wanted,
        spec: { ...wanted.spec, ...common, volumeName: metadata.name },
      });
    }
    await storage.claim(claimOn(name, 'data'), 'order 1');
    const plan = await plane.unstick.plan(`ns ${name}`);
    expect(said(plan.cautions)).toContain(`1 volume is destroyed: ${name}/data (50Gi).`);
    expect(said(plan.cautions)).toContain('2 volumes may be destroyed');
    expect([plan.impact.data.length, plan.steps[0].needs]).toEqual([3, ['delete']]);
  });

  test('says what it cannot keep', async () => {
    const { name, volume } = await withData();
    await createAll(plane, crd(`${name}.example.test`), kettle(`${name}.example.test`, name, 'cloud'));
    await operator(plane, {
      group: `${name}.example.test`,
      namespace: (await inNamespace(plane))[0],
      name: 'kettle-operator',
    });
    await plane.admin.delete(volume);
    const plan = await keeping().plan(`ns ${name}`);
    expect(plan.impact).toMatchObject({ kept: [], data: [{ size: '50Gi' }] });
    expect(said(plan.cautions)).toMatch(
      /Not kept: the data of .*data \(50Gi\).*\nNot kept: .* Kettle cloud deletes elsewhere/,
    );
  });

  test('is asked for in a comment, where it can only lengthen the setting', async (context) => {
    const { words, volume } = await withData();
    const world = await conversation(plane, context, { cluster: { keepData: '2d' } });
    const daysIn = (plan) =>
      Math.round((Date.parse(/kept until (.*?UTC)/.exec(shown(plan))[1]) - Date.now()) / 86_400_000);
    expect(daysIn(await world.say('alice', `/unstick ${words} --keep-data 1h`))).toBe(2);
    const plan = await world.say('alice', `/unstick ${words} --keep-data 9d`);
    expect(await world.say('bob', `/unstick approve ${idOf(plan)} --keep-data 9d`)).toContain('goes with the target');
    expect([daysIn(plan), daysIn(await world.say('bob', offered(plan)))]).toEqual([9, 9]);
    expect(await policyOf(plane, volume)).toBe('Retain, kept');
  });
});

describe.concurrent('a claim that has been made again on an empty volume', () => {
  /** The state after a deletion, with a new claim that a pod mounts. */
  async function remade(isOwned, spec) {
    const state = await deleted();
    const empty = await storage.claim(claimOn(state.name, 'data'), 'order 2');
    const [owner] = await createAll(plane, configMap(state.name, 'app'));
    const ownerReferences = isOwned ? [{ ...ownedBy(owner)[0], controller: true }] : [];
    const [user] = await createAll(plane, mounting(state.name, { ownerReferences }, spec));
    return { ...state, empty, user };
  }

  test('is swapped only with consent, and neither volume loses its data', async () => {
    const { id, claim, volume, empty, user } = await remade(true);
    const before = await Promise.all([empty.claim, empty.volume, volume].map(plane.admin.get));
    const asked = await terminal(`restore ${id} --yes`);
    expect([asked.code, asked.stdout]).toEqual([
      3,
      expect.stringContaining(`unstick restore ${id} --yes --delete --force`),
    ]);
    expect(asked.stdout).toContain(`That is on the volume ${volume.metadata.name} (50Gi)`);
    await expectUntouched(plane, ...before);

    const swapped = await terminal(`restore ${id} --yes --delete --force`);
    expect(swapped.code, swapped.stdout).toBe(0);
    await storage.settled();
    expect([storage.read(await storage.volumeOf(claim)), storage.read(empty.volume)]).toEqual(['order 1', 'order 2']);
    expect([await policyOf(plane, volume), (await entryOf(empty.volume)).state]).toEqual(['Delete', 'kept']);
    expect(await plane.admin.get(user)).toBeUndefined();
  });

  test('gets its volume even if GitOps makes it a third time first', async (context) => {
    const { name, id, claim } = await remade(true);
    const unstick = await disturbed(context, async ({ method, path }) => {
      if (method === 'POST' && path.endsWith('/persistentvolumeclaims'))
        await plane.admin.create(claimOn(name, 'data'));
    });
    expect((await unstick.apply(`restore ${id}`, ['delete', 'force'])).attempt.outcome).toBe('done');
    const volume = await storage.volumeOf(claim);
    expect([storage.read(volume), await policyOf(plane, volume)]).toEqual(['order 1', 'Delete']);
  });

  test('is not swapped under a pod that nothing would make again', async () => {
    const plan = await plane.unstick.plan(`restore ${(await remade(false)).id}`);
    expect([plan.steps, said(plan.cautions)]).toEqual([
      [],
      expect.stringContaining('Nothing is sure to make Pod redis again'),
    ]);
  });

  test('is not swapped under a pod that runs to completion', async () => {
    const plan = await plane.unstick.plan(`restore ${(await remade(true, { restartPolicy: 'Never' })).id}`);
    expect([plan.steps, said(plan.cautions)]).toEqual([[], expect.stringContaining('Nothing is sure to make')]);
  });

  test('shows what goes with the new claim and its pods, and is held to that', async () => {
    const { name, id, empty, user } = await remade(true);
    const wal = await storage.claim(claimOn(name, 'wal', { ownerReferences: ownedBy(user) }), 'log');
    const plan = await plane.unstick.plan(`restore ${id}`);
    expect(plan.impact.data.map(({ claim }) => claim.name)).toEqual(['wal']);
    expect(said(plan.cautions)).toMatch(/also deletes PersistentVolumeClaim \S+wal.*is destroyed after 20/s);

    await storage.claim(claimOn(name, 'late', { ownerReferences: ownedBy(empty.claim) }), 'late');
    const { attempt } = await plane.unstick.run(approvalOf(plan, ['delete', 'force']));
    expect(attempt.outcome).toBe('blocked');
    await expectUntouched(plane, user);

    await plane.admin.patch(wal.claim, { metadata: { annotations: { 'unstick/protected': 'true' } } });
    expect(said((await plane.unstick.plan(`restore ${id}`)).refusals)).toContain('wal is protected');
  });
});

// These act on the whole cluster, so they take turns.
describe('what has expired', () => {
  test('is released, unless it is not safe to', async () => {
    const [plain, early, edited, asked, shared, ticked, later] = await Promise.all(
      [1, WEEK, 1, 1, 1, 1, 1].map(deleted),
    );
    const { content } = await storage.snapshot({ namespace: plain.name, name: 'nightly' }, 'order 0');
    await keeping(1).apply(`volumesnapshot nightly -n ${plain.name}`, ['delete']);
    await plane.admin.patch(edited.volume, { metadata: { labels: { hold: 'legal' } } });
    const asking = claimOn(asked.name, 'other');
    const twin = manifest(
      'v1',
      'PersistentVolume',
      { name: shared.name },
      { spec: { ...shared.volume.spec, claimRef: undefined, storageClassName: 'none' } },
    );
    await createAll(plane, { ...asking, spec: { ...asking.spec, volumeName: asked.volume.metadata.name } }, twin);
    const { id } = await entryOf(ticked.volume);
    await plane.unstick.using(async (cluster) => tickByIds(await surveyLeftovers(cluster), [id], 'alice'));

    const plan = await keeping().plan('leftovers kept');
    expect(plan.steps.map(({ needs }) => needs)).toEqual([['delete']]);
    expect(plan.impact.data.map(({ claim }) => claim.namespace).sort()).toEqual(
      [plain.name, plain.name, later.name].sort(),
    );
    expect(said(plan.cautions)).not.toMatch(/Not kept|--keep-data/);
    for (const why of ['has been edited', 'asks for it', 'stands for the same data'])
      expect(said(plan.notes)).toContain(why);
    expect((await terminal('leftovers')).stdout).toMatch(/expired 20.*unstick apply leftovers kept --delete`/s);

    await plane.unstick.apply(`restore ${later.id}`);
    expect((await keeping().run(approvalOf(plan, ['delete']))).attempt.outcome).toBe('done');
    await until(() => !storage.read(plain.volume) && !storage.read(content));
    await storage.settled();
    const spared = [early, edited, asked, shared, ticked, later];
    expect(spared.map(({ volume }) => storage.read(volume))).toEqual(spared.map(() => 'order 1'));
  });

  test('stays if somebody has applied Retain, or another volume spells its handle in another way', async () => {
    const [chosen, shared] = await Promise.all([1, 1].map(deleted));
    const { name } = chosen.volume.metadata;
    const retained = manifest(
      'v1',
      'PersistentVolume',
      { name },
      { spec: { persistentVolumeReclaimPolicy: 'Retain' } },
    );
    await plane.kubectl(['apply', '--server-side', '-f', '-'], JSON.stringify(retained));
    const { csi, claimRef: _, ...spec } = shared.volume.spec;
    const awsElasticBlockStore = { volumeID: `aws://zone/${csi.volumeHandle}` };
    const twin = { spec: { ...spec, storageClassName: 'none', awsElasticBlockStore } };
    await createAll(plane, manifest('v1', 'PersistentVolume', { name: shared.name }, twin));
    await until(async () => (await entryOf(shared.volume)).state !== 'kept');
    await until(async () => (await entryOf(chosen.volume)).state !== 'kept');
    expect([said((await entryOf(chosen.volume)).note), said((await entryOf(shared.volume)).note)]).toEqual([
      expect.stringContaining('has been edited'),
      expect.stringContaining('stands for the same data'),
    ]);
  });

  test('is not called safe by the plan that takes its claim', async () => {
    const { name, words, claim, volume } = await withData();
    const [owner] = await createAll(plane, configMap(name, 'app', { finalizers: [`${name}.example.test/hold`] }));
    await plane.admin.patch(claim, { metadata: { ownerReferences: ownedBy(owner) } });
    await keeping(1, { stuckAfter: WEEK }).apply(`configmap app -n ${name}`, ['delete'], untilItWaits());
    await until(async () => (await entryOf(volume)).state !== 'kept');
    const told = await until(async () =>
      /.*next release destroys it.*/s.exec(said((await plane.unstick.plan(words)).cautions)),
    );
    expect(told[0]).not.toMatch(/No volume's data|a restore brings it back/);
    await plane.unstick.apply('leftovers kept', ['delete']);
  });

  test('is released by a comment', async (context) => {
    const [{ volume }, world] = await Promise.all([deleted(1), conversation(plane, context)]);
    const plan = await world.say('alice', '/unstick leftovers kept');
    expect(offered(plan)).toBe(`/unstick approve ${idOf(plan)} --delete`);
    const report = await world.say('bob', offered(plan));
    expect([report.includes('What had expired is released'), report.includes('To undo')]).toEqual([true, false]);
    await until(() => !storage.read(volume));
  });

  test("is released by a scheduled scan, such as a preview's volume", async (context) => {
    const world = await withPreviews(plane, context, { cluster: { keepData: '1ms' } });
    const preview = await world.open();
    const { volume } = await storage.claim(claimOn(preview.name, 'data'), 'order 1');
    expect(await world.close(preview)).toEqual([expect.stringContaining(`${preview.name}/data (50Gi) is kept until`)]);
    expect([await preview.state(), world.incidents()]).toEqual(['gone', []]);

    async function scan(settings) {
      world.github.catchUp();
      const app = await loadApp(await world.deploy({ stuckAfter: '1h', ...settings }));
      expect(await scanAsApp({ ...app, log: pino({ level: 'silent' }) })).toBe(true);
    }
    await scan({ readOnly: true });
    await scan({ protected: [preview.name] });
    expect(await policyOf(plane, volume)).toBe('Retain, kept');
    await scan({});
    await until(() => !storage.read(volume));
  });
});
