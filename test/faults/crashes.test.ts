import fc from 'fast-check';
import pLimit from 'p-limit';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { buildRunner, disturb, writesOfRun } from '../support/crash.ts';
import { playKubelet } from '../support/helm.ts';
import { sharedPlane } from '../support/scenario.ts';

const plane = sharedPlane();
let kubelet;
beforeAll(async () => {
  kubelet = playKubelet(plane);
  await buildRunner();
});
afterAll(() => kubelet.stop());

const sweep = process.env.UNSTICK_SWEEP === 'all';

test(
  'promises 2 to 6: a run that is stopped at any write reaches the same end when approved again',
  async () => {
    const writes = await writesOfRun(plane, kubelet);
    const all = writes.flatMap((write) => ['before', 'after', 'lost'].map((how) => ({ write, how })));
    const [some] = fc.sample(fc.shuffledSubarray(all, { minLength: 6, maxLength: 6 }), {
      seed: Number(process.env.UNSTICK_SEED ?? 1),
      numRuns: 1,
    });
    const results = await pLimit(3).map(sweep ? all : some, ({ write, how }) =>
      disturb(plane, kubelet, write, how).then(
        (reached) => ({ reached }),
        (error) => ({ failure: `${how} ${write}: ${error.message}` }),
      ),
    );
    const reached = results.filter((result) => result.reached).length;
    console.log(`${writes.length} writes, ${results.length} runs, ${reached} disturbed at their write`);
    expect(results.flatMap(({ failure }) => failure ?? [])).toEqual([]);
    expect(reached).toBeGreaterThan(results.length / 2);
  },
  sweep ? 3_600_000 : 400_000,
);
