import fc from 'fast-check';
import pLimit from 'p-limit';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { buildRunner, compound, disturb, writesOfRun } from '../support/crash.ts';
import { playKubelet } from '../support/helm.ts';
import { keptData } from '../support/kept-data.ts';
import { sharedPlane } from '../support/scenario.ts';
import { playStorage } from '../support/storage.ts';

const plane = sharedPlane();
let kubelet;
let storage;
beforeAll(async () => {
  kubelet = playKubelet(plane);
  [storage] = await Promise.all([playStorage(plane), buildRunner()]);
});
afterAll(() => Promise.all([kubelet.stop(), storage.stop()]));

const sweep = process.env.UNSTICK_SWEEP === 'all';

const limit = sweep ? 3_600_000 : 400_000;

/** Disturbs every write of a scenario in a sweep, and otherwise a sample of those that `matter`. */
async function disturbEach(scenario, { sample, atOnce, matter = /./ }) {
  const writes = await writesOfRun(plane, scenario);
  const all = writes.flatMap((write) => ['before', 'after', 'lost'].map((how) => ({ write, how })));
  const candidates = all.filter(({ write }) => matter.test(write));
  const [some] = fc.sample(fc.shuffledSubarray(candidates, { minLength: sample, maxLength: sample }), {
    seed: Number(process.env.UNSTICK_SEED ?? 1),
    numRuns: 1,
  });
  const results = await pLimit(atOnce).map(sweep ? all : some, ({ write, how }) =>
    disturb(plane, scenario, write, how).then(
      (reached) => ({ reached }),
      (error) => ({ failure: `${how} ${write}: ${error.message}` }),
    ),
  );
  const reached = results.filter((result) => result.reached).length;
  console.log(`${writes.length} writes, ${results.length} runs, ${reached} disturbed at their write`);
  expect(results.flatMap(({ failure }) => failure ?? [])).toEqual([]);
  expect(reached).toBeGreaterThan(results.length / 2);
}

test(
  'promises 2 to 6: a run that is stopped at any write reaches the same end when approved again',
  () => disturbEach(() => compound(plane, kubelet), { sample: 6, atOnce: 3 }),
  limit,
);

// A release takes whatever has expired in the cluster, so these runs take turns.
test(
  'no disk is lost when a run that keeps, restores and releases data is stopped at any write',
  () => disturbEach(() => keptData(plane, storage), { sample: 1, atOnce: 1, matter: /volume.* #1$/ }),
  limit,
);
