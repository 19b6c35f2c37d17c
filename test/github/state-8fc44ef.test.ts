import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { incidentIn } from '../../src/github/incident/state.ts';
import { plansIn } from '../../src/github/plans/store.ts';
import { unseal } from '../../src/github/state.ts';

// What the release 8fc44ef left on GitHub. Every later release has to open it: never regenerate it.
const sample = JSON.parse(readFileSync(new URL('format-8fc44ef.json', import.meta.url), 'utf8'));

test('the comments of 8fc44ef still open', async () => {
  const comments = sample.comments.map((body) => ({ author: 1, ...unseal(sample.place, body) }));
  expect(comments.map(({ note }) => note?.kind)).toEqual(['plan', 'run']);
  const [{ ticket, incident }] = await plansIn({ comments: async () => comments });
  expect([incident, ticket.effects.length, ticket.targets[0].aggregated]).toEqual([2, 1, []]);
});

test('an incident of 8fc44ef still opens', () => {
  expect(incidentIn(sample.incident).state).toMatchObject({
    stage: 'resolved',
    targets: [{ name: 'payments', aggregated: [] }],
    causes: expect.arrayContaining([expect.objectContaining({ kind: 'finalizer', stuck: false })]),
  });
});
