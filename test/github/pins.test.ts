import { expect, test } from 'vitest';
import { SignedPlan } from '../../src/engine/approval/types.ts';
import { newState } from '../../src/github/incident/events.ts';
import { incidentIn, withState } from '../../src/github/incident/state.ts';
import { pack, unpack } from '../../src/github/state.ts';
import { asRequest } from '../../src/syntax/words.ts';

const flags = { noHooks: true, keepHistory: false, unlock: false };
const typed = { kind: 'release', name: 'web', namespace: 'shop', ...flags };
const pinned = { ...typed, records: ['a'], failed: ['b'], owners: [{ type: 'pods', name: 'web', uid: 'd' }] };

test("the engine's notes on a target survive in a signed plan", () => {
  const ticket = { id: '7f3a9c21', clusterUid: 'c', targets: [pinned], steps: [] };
  const plan = { ticket, cluster: 'staging', requesters: [], postedAt: '', lifetime: 1, supersedes: [] };
  expect(unpack(pack(plan), SignedPlan)).toEqual(plan);
});

test("they are not read from an incident's hidden line, and never enter a request", () => {
  const body = withState('', { ...newState({ name: 'staging', uid: 'c' }), targets: [pinned] });
  expect(incidentIn({ body, labels: ['unstick:incident'] }).state.targets).toEqual([typed]);
  expect(asRequest(pinned)).toEqual(typed);
});
