import fc from 'fast-check';
import { expect, test } from 'vitest';
import { defaultRules } from '../../src/config/rules.ts';
import { withoutDependants } from '../../src/engine/approval/steps.ts';
import { decide } from '../../src/engine/run/decide.ts';
import { ConfigMaps } from '../../src/kube/builtins.ts';
import { plan } from '../../src/targets/kinds.ts';
import { kindsOf, stepsOf } from '../support/engine.ts';
import { LONG_AGO, NOW, object, planFor, snapshot, target } from '../support/snapshots.ts';
import { resultsOf } from './simulate.ts';
import { approve, DRAIN, liveNamespace } from './situations.ts';

/** ConfigMaps, each of which owns the next. */
const chainOf = (length, fieldsOf) =>
  Array.from({ length }, (_, index) => {
    const owners = index ? [{ uid: `ConfigMap link-${index - 1}`, blockOwnerDeletion: true }] : [];
    return object(ConfigMaps, `link-${index}`, { owners, ...fieldsOf(index) });
  });

/** The plan for the first of them. */
function planChain(length, fieldsOf, running = []) {
  const links = chainOf(length, fieldsOf);
  const made = snapshot({ targets: [target({ ...links[0], content: links.slice(1) })], running });
  const { members } = made.scopes[0];
  for (const [index, member] of members.entries()) {
    if (index) Object.assign(member, { role: 'dependent', parent: members[index - 1] });
  }
  return plan(made, defaultRules);
}

const foreground = { deletedAt: LONG_AGO, finalizers: ['foregroundDeletion'] };
const treeLines = (nodes) => nodes.flatMap(({ label, children }) => [label, ...treeLines(children)]);

test('a foreground chain too deep for recursion has a short plan, which shows its far end', () => {
  const { plan, batches } = planChain(20_000, (index) =>
    index === 19_999 ? { deletedAt: LONG_AGO, finalizers: [DRAIN] } : foreground,
  );
  expect(batches.flat().map(({ action }) => `${action.kind} ${action.subject.name}`)).toEqual([
    'remove-finalizer link-19999',
    'nudge link-19998',
  ]);
  expect(treeLines(plan.inventory.tree).slice(7)).toEqual([
    'ConfigMap link-7 (deleting, held by foregroundDeletion)',
    '19991 ConfigMaps (further down, deleting, held by foregroundDeletion)',
    `ConfigMap link-19999 (further down, deleting, held by ${DRAIN})`,
  ]);
});

test('a circle of 1,000 owners is broken at one edge', () => {
  const closing = { owners: [{ uid: 'ConfigMap link-999', blockOwnerDeletion: true }] };
  const { plan, batches } = planChain(1000, (index) => ({ ...foreground, ...(index ? {} : closing) }));
  expect(kindsOf(plan)).toContain('cycle');
  expect(batches.flat().filter(({ optional }) => !optional)).toHaveLength(1);
});

test('where every link is held, one step has them all, and a run looks only at the next', () => {
  const planned = planChain(1000, (index) => ({ finalizers: [DRAIN], deletedAt: index ? undefined : LONG_AGO }));
  expect(stepsOf(planned.plan)).toEqual([`remove ${DRAIN} from 1,000 ConfigMaps`]);
  const nodes = planned.batches.flat();
  expect(Math.max(...nodes.map(({ dependsOn }) => dependsOn.length))).toBeLessThan(10);
  const done = nodes
    .slice(0, 10)
    .map((node) => ({ kind: 'performed', at: NOW, node, result: { outcome: 'changed' }, milliseconds: 1 }));
  const results = resultsOf([{ kind: 'inspected', at: NOW, unfinished: 1 }, ...done]);
  const { kind, conditions } = decide(planned, approve(planned, []), results, NOW, Infinity);
  expect([kind, ...conditions.flatMap(({ items }) => items.map(({ name }) => name))]).toEqual(['check', 'link-10']);
});

test('a link does not depend on the step for an owner that its controller may still release', () => {
  const finalizersOf = (index) => (index === 1 ? ['example.test/alive'] : [DRAIN]);
  const { plan } = planChain(
    3,
    (index) => ({ finalizers: finalizersOf(index), deletedAt: index < 2 ? LONG_AGO : undefined }),
    ['example.test/alive'],
  );
  expect(plan.steps.map(({ needs, after }) => [needs, after])).toEqual([
    [[], []],
    [['force'], []],
  ]);
});

test("a namespace's chain with a cleanup at its end goes from the top down, in a few steps", () => {
  const links = chainOf(300, (index) => ({ finalizers: index === 299 ? [DRAIN] : [] }));
  const { plan, batches } = planFor({ targets: [liveNamespace(...links)], running: [DRAIN] });
  expect(plan.steps.length).toBeLessThan(12);
  const awaited = batches
    .flat()
    .slice(1, 300)
    .map(({ conditions }) => conditions.flatMap(({ items }) => items.map(({ name }) => name)).join());
  expect(awaited).toEqual(Array.from({ length: 299 }, (_, index) => `link-${index}`));
});

test('what is left out takes with it exactly what depends on it, however indirectly', () => {
  const names = fc.array(fc.nat(12), { maxLength: 3 });
  const node = fc.record({ provides: names, dependsOn: names, out: fc.nat(5).map((roll) => roll === 0) });
  fc.assert(
    fc.property(fc.array(node, { maxLength: 15 }), (nodes) => {
      let dropped = nodes.filter(({ out }) => out);
      for (const _ of nodes) {
        const lost = dropped.flatMap(({ provides }) => provides);
        dropped = nodes.filter(({ out, dependsOn }) => out || dependsOn.some((name) => lost.includes(name)));
      }
      expect(withoutDependants(nodes, ({ out }) => out)).toEqual(nodes.filter((one) => !dropped.includes(one)));
    }),
    { seed: 1 },
  );
});
