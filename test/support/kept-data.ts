import { expect } from 'vitest';
import { parseComment } from '../../src/syntax/comment.ts';
import { propose } from '../../src/targets/propose.ts';
import { approvalOf, engine } from './engine.ts';
import { configMap, ownedBy } from './manifests.ts';
import { until } from './processes.ts';
import { createAll, inNamespace } from './scenario.ts';
import { claimOn, policyOf } from './storage.ts';

/**
 * For the fault sweep: one plan over three owners, each of a claim and a snapshot. It deletes `going` and keeps its data,
 * restores `back`, and releases what has expired of `old`. `back` has a second claim, which has been made again.
 */
export async function keptData(plane, storage) {
  const [name] = await inNamespace(plane);
  const unstick = engine(plane, { keepData: 86_400_000 });
  async function owner(app, claims = [app]) {
    const ownerReferences = ownedBy((await createAll(plane, configMap(name, app)))[0]);
    const [snapshot, ...volumes] = await Promise.all([
      storage.snapshot({ namespace: name, name: app, ownerReferences }, app),
      ...claims.map((claim) => storage.claim(claimOn(name, claim, { ownerReferences }), claim)),
    ]);
    return { ...snapshot, volumes, data: [snapshot.content, ...volumes.map(({ volume }) => volume)] };
  }
  const [going, back, old] = await Promise.all([owner('going'), owner('back', ['back', 'remade']), owner('old')]);
  const { record } = await unstick.apply(`configmap back -n ${name}`, ['delete']);
  await engine(plane, { keepData: 1 }).apply(`configmap old -n ${name}`, ['delete']);
  // The plan has to find what Kubernetes releases a moment after each deletion.
  for (const { volumes, snapshot } of [back, old]) {
    await until(async () => !(await plane.admin.get(snapshot)));
    for (const { volume } of volumes)
      await until(async () => (await plane.admin.get(volume)).status.phase === 'Released');
  }
  const empty = await storage.claim(claimOn(name, 'remade'), 'new');

  const requests = [`configmap going -n ${name}`, `restore ${record.id}`, 'leftovers kept'].flatMap(
    (words) => parseComment(`/unstick ${words}`).targets,
  );
  const approval = approvalOf(await unstick.using((cluster) => propose(cluster, requests)), ['delete']);
  const precious = [...going.data, ...back.data, empty.volume];
  const texts = ['going', 'going', 'back', 'back', 'remade', 'new'];
  const anonymous = (path) =>
    [...precious, ...old.data]
      .reduce((text, { metadata }, at) => text.replace(metadata.name, `DATA${at}`), path)
      .replaceAll(back.snapshot.metadata.uid, 'SNAPSHOT')
      .replaceAll(name, 'NS')
      .replaceAll(approval.ticket.id, 'PLAN');

  async function expectSafe() {
    await storage.settled();
    expect(precious.map(storage.read)).toEqual(texts);
  }

  async function expectFinished({ attempt }) {
    expect(attempt.outcome, JSON.stringify(attempt)).toBe('done');
    const restored = [
      await storage.contentOf(back.snapshot),
      ...(await Promise.all(back.volumes.map(({ claim }) => storage.volumeOf(claim)))),
    ];
    await until(() => !old.data.some(storage.read));
    await expectSafe();
    expect(restored.map(storage.read)).toEqual(['back', 'back', 'remade']);
    const policies = (all) => Promise.all(all.map((data) => policyOf(plane, data)));
    expect(await policies(restored)).toEqual(Array(3).fill('Delete'));
    expect(await policies([...going.data, empty.volume])).toEqual(Array(3).fill('Retain, kept'));
    // The record is what lists them, and what lets them be released.
    expect(attempt.leftovers.filter(({ key }) => key.startsWith('kept '))).toHaveLength(3);
  }
  return { unstick, approval, anonymous, expectSafe, expectFinished };
}
