import fc from 'fast-check';
import { expect, test } from 'vitest';
import { approvedSteps } from '../../src/engine/approval/steps.ts';
import { ConfigMaps, Namespaces } from '../../src/kube/builtins.ts';
import { LONG_AGO, NOW, object, planFor, release, target } from '../support/snapshots.ts';
import { holds, simulate } from './simulate.ts';
import { approve, DRAIN, fluxRelease, Kettles } from './situations.ts';

const deletedAt = fc.constantFrom(undefined, NOW, LONG_AGO);
const thing = fc.record({
  type: fc.constantFrom(Kettles, ConfigMaps),
  finalizers: fc.subarray([DRAIN, 'example.com/descale']),
  deletedAt,
});
const shape = fc.record({
  kind: fc.constantFrom('object', 'namespace', 'release', 'flux'),
  things: fc.array(thing, { minLength: 1, maxLength: 3 }),
  deletedAt,
});

function targetsOf({ kind, things, deletedAt }, index) {
  const name = `${kind}-${index}`;
  const namespace = kind === 'namespace' ? name : 'shop';
  const objects = things.map(({ type, ...fields }, nth) => object(type, `${name}-${nth}`, { ...fields, namespace }));
  if (kind === 'object') return [target(objects[0])];
  if (kind === 'namespace') return [target(object(Namespaces, name, { content: objects, deletedAt }))];
  if (kind === 'flux') return fluxRelease(name);
  return [release(name, objects, { status: deletedAt ? 'uninstalling' : 'deployed' })];
}

const runs = fc.record({
  shapes: fc.array(shape, { minLength: 1, maxLength: 3 }),
  running: fc.subarray([DRAIN]),
  webhook: fc.constantFrom(undefined, 'dead', 'denies', 'slow'),
  consent: fc.oneof(fc.subarray(['delete', 'force']), fc.constant(['delete', 'force'])),
  skip: fc.array(fc.integer({ min: 1, max: 8 }), { maxLength: 2 }),
  failures: fc.array(fc.constantFrom(undefined, undefined, undefined, 'admission', 'server'), { maxLength: 6 }),
});

test('a run ends, and performs only approved operations whose prerequisites are met', () => {
  const seen = new Set();
  const property = fc.property(runs, ({ shapes, running, webhook, consent, skip, failures }) => {
    const situation = { targets: shapes.flatMap(targetsOf), running, webhook };
    const shown = planFor(situation);
    const steps = approvedSteps(shown.plan.steps, consent, skip);
    const approved = steps.flatMap(({ changes }) => changes.map(({ fingerprint }) => fingerprint));

    function onPerform({ node, planned, events, stateOf }) {
      seen.add(node.action.kind);
      expect(approved).toContain(node.fingerprint);
      expect(consent).toEqual(expect.arrayContaining(node.needs));
      for (const condition of node.conditions) expect(holds(condition, stateOf)).toBe(true);
      const succeeded = events.filter(({ result }) => result && result.outcome !== 'failed');
      const providers = planned.batches
        .flat()
        .filter(({ provides }) => provides.some((one) => node.requires.includes(one)));
      for (const { fingerprint } of providers)
        expect(succeeded.map((event) => event.node.fingerprint)).toContain(fingerprint);
    }
    seen.add(simulate(situation, approve(shown, consent, skip), { failures, onPerform }).outcome);
  });
  fc.assert(property, { seed: 1, numRuns: 400 });
  // Runs that all did nothing would pass too.
  const variety = ['done', 'blocked', 'timed-out', 'delete', 'exempt', 'nudge', 'remove-finalizer', 'set-status'];
  expect([...seen]).toEqual(expect.arrayContaining(variety));
});
