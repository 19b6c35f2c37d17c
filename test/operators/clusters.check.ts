import { randomBytes, randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { decideFollowUp } from '../../src/engine/approval/follow-up.ts';
import { parseComment } from '../../src/syntax/comment.ts';
import { propose } from '../../src/targets/propose.ts';
import { approvalOf, engine, said, stepsOf } from '../support/engine.ts';
import { ownedBy } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { createAll, sharedPlane } from '../support/scenario.ts';
import { sharedArgo } from './support/argo-cd.ts';
import { doomedBy, goneSince, storedObjects } from './support/census.ts';
import { drawCluster, drawnKinds, sharedDefinitions, sharedKettle, sharedUrn } from './support/draw-cluster.ts';
import { createCluster, labelOf, playProvisioner, untilAtRest } from './support/live-cluster.ts';

const firstSeed = Number(process.env.UNSTICK_SEED ?? 1);
const seeds = Array.from({ length: process.env.UNSTICK_SWEEP === 'all' ? 200 : 12 }, (_, index) => firstSeed + index);

// At their default rate, the controllers would keep several clusters waiting for each other.
const plane = sharedPlane({ controllerFlags: ['--kube-api-qps=200', '--kube-api-burst=400'] });
const argo = sharedArgo(plane);
const stored = () => storedObjects(plane, drawnKinds);

/** What was there before any cluster, and what each has left. */
const mustStay = [];

beforeAll(async () => {
  await createAll(plane, sharedDefinitions);
  const owner = await plane.admin.create(sharedUrn('probe'));
  const dependent = await plane.admin.create(sharedKettle('default', 'probe'));
  await plane.admin.patch(dependent, { metadata: { ownerReferences: ownedBy(owner) } });
  // A garbage collector that starts afresh knows the new CRDs at once.
  await plane.stopControllers();
  plane.startControllers();
  await plane.admin.delete(owner);
  await until(async () => !(await plane.admin.get(dependent)));
  mustStay.push(...(await stored()));
  return playProvisioner(plane);
});

// This catches a deletion that came late, or that reached beyond its own cluster.
afterAll(async () => expect(goneSince(mustStay, await stored()), 'went, and was in no plan').toEqual([]));

function targetsOf({ apiVersion, kind, metadata: { name, namespace } }) {
  const group = apiVersion.includes('/') ? `.${apiVersion.split('/')[0]}` : '';
  return parseComment(`/unstick ${kind.toLowerCase()}s${group} ${name}${namespace ? ` -n ${namespace}` : ''}`).targets;
}

/** Approves with every flag but `--etcd`, and goes through follow-up plans as `--yes` does. Gives the last attempt. */
async function carryOut(unstick, plan) {
  const approvals = [approvalOf(plan, ['delete', 'force'])];
  for (;;) {
    const result = await unstick.run(approvals.at(-1), { timeout: 150_000 });
    const next = decideFollowUp(result, { by: '--yes', id: randomBytes(4).toString('hex'), earlier: approvals });
    if (next.kind === 'stop') return result;
    approvals.push({ ...next.terms, id: randomUUID() });
  }
}

/** The cluster and its plan, for the message of a failure. */
const storyOf = ({ nodes, targets, begun, guarded }, plan) =>
  [
    ...nodes.map(({ object, owners, isSynced }) =>
      [
        labelOf(object),
        ...owners.map((owner) => `owned by ${owner.metadata.name}`),
        ...(object.metadata.finalizers ?? []),
        object.spec?.persistentVolumeReclaimPolicy,
        isSynced && 'synced',
        object.metadata.annotations?.['argocd.argoproj.io/sync-options'],
        object === guarded && 'protected',
      ]
        .filter(Boolean)
        .join(', '),
    ),
    ...targets.map((target) => `Target: ${labelOf(target)}${target === begun ? ', being deleted' : ''}`),
    said([plan.cautions, plan.refusals]),
    ...stepsOf(plan),
  ].join('\n');

describe.concurrent('promise 11: what goes from etcd is what the plan named', () => {
  test.for(seeds)('seed %i: a random cluster', { timeout: 600_000 }, async (seed, { expect }) => {
    const cluster = drawCluster(seed);
    const { stem, app, begun, guarded } = cluster;
    const nodes = await createCluster(plane, argo, cluster);
    if (begun) {
      await plane.admin.delete(begun);
      await untilAtRest(plane, nodes);
    }
    const before = (await stored()).filter(({ label }) => label.includes(stem));
    // The deletion that has begun may have taken the other target.
    const targets = cluster.targets.filter((target) => before.some(({ label }) => label === labelOf(target)));

    // A live deletion gets all the time that it needs, so that a slow controller is not forced.
    const unstick = engine(plane, { stuckAfter: begun ? 0 : 300_000 });
    const plan = await unstick.using((opened) => propose(opened, targets.flatMap(targetsOf)));
    let story = storyOf({ ...cluster, targets }, plan);
    expect(targets, story).toContain(cluster.targets[0]);
    if (!guarded) expect([said(plan.refusals), plan.impact.complete], story).toEqual(['', true]);
    const { attempt, followUp } = await carryOut(unstick, plan);
    story += `\nThe run: ${attempt.outcome}\n${said([attempt.error, attempt.leftovers, followUp?.causes])}\n`;
    if (!plan.refusals.length) expect(attempt.outcome, story).toBe('done');

    const doomed = doomedBy(plan).filter((label) => !label.startsWith('Event '));
    const doubts = plan.cautions.map(said).filter((caution) => caution.includes('may stay'));
    const unsure = app?.unmarked && labelOf(app.unmarked);
    for (const doubt of doubts) expect(doubt, story).toContain(`may stay: ${unsure}.`);
    const sureOf = (labels) => labels.filter((label) => !doubts.length || label !== unsure);
    if (doubts.length) expect(doomed, story).toContain(unsure);
    if (plan.refusals.length && targets.length === 1) expect(doomed, story).toEqual([]);
    const isProtected = (label) => label === labelOf(guarded) || label.includes(` ${guarded.metadata.name}/`);
    if (guarded) expect(doomed.filter(isProtected), story).toEqual([]);
    await untilAtRest(plane, nodes);
    await vi.waitFor(async () => expect(sureOf(goneSince(before, await stored())), story).toEqual(sureOf(doomed)), {
      timeout: 20_000,
      interval: 1000,
    });
    mustStay.push(...before.filter(({ label }) => !doomed.includes(label)));
  });
});
