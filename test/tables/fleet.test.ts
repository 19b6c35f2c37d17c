import { expect, test } from 'vitest';
import { scanInterval } from '../../src/config/values.ts';
import { coversHistory } from '../../src/records/history.ts';
import { aimed } from '../../src/render/choices.ts';
import { askFleet } from '../../src/scan/fleet.ts';
import { flatten } from '../../src/text/text.ts';

const answer = (name, uid, ...ids) => ({ cluster: { name, uid }, records: ids.map((id) => ({ id })) });

test.for([
  ['the first of two equal answers', [answer('a', '1', 'x'), answer('b', '1', 'x')], ['a']],
  ['the answer that has more', [answer('a', '1'), answer('b', '1', 'x'), answer('c', '1')], ['b']],
  ['both clones of one snapshot', [answer('a', '1', 'x'), answer('b', '1', 'y')], ['a', 'b']],
  ['two clusters that look alike', [answer('a', '1'), answer('b', '2')], ['a', 'b']],
])('a fleet keeps %s', async ([, answers, kept]) => {
  const names = answers.map(({ cluster }) => cluster.name);
  const { clusters, duplicates } = await askFleet(names, async (name) => answers[names.indexOf(name)], coversHistory);
  expect(clusters.map(({ cluster }) => cluster.name)).toEqual(kept);
  expect(duplicates).toEqual(names.filter((name) => !kept.includes(name)).map((name) => ({ name, sameAs: kept[0] })));
});

test('a bug that one cluster sets off hides no other', async () => {
  const ask = async (name) => (name === 'odd' ? Promise.reject(new TypeError('no items')) : answer(name, '1'));
  const { clusters, unreachable } = await askFleet(['odd', 'fine'], ask, coversHistory);
  expect(clusters).toEqual([answer('fine', '1')]);
  expect(flatten(unreachable[0].reason)).toContain('TypeError: no items');
});

test.for([
  ['kubectl logs pods/a', "kubectl --context 'a $& b' logs pods/a"],
  ["grep -v 'x' f | kubectl replace -f -", "grep -v 'x' f | kubectl --context 'a $& b' replace -f -"],
  ["kubectl get 'roles/it'\\''s | kubectl x'", "kubectl --context 'a $& b' get 'roles/it'\\''s | kubectl x'"],
  ['etcdctl del /registry/kubectl', 'etcdctl del /registry/kubectl'],
])('aiming %s', ([line, expected]) => {
  const aim = { unstick: [], kubectl: ['--context', 'a $& b'] };
  expect(aimed({ commands: [line] }, aim)).toEqual({ commands: [expected] });
});

test("the server's schedule is off, or from a minute to a week", () => {
  const read = (UNSTICK_SCAN_EVERY) => scanInterval({ UNSTICK_SCAN_EVERY });
  expect([undefined, ' ', '1m', ' 6H\r', '7d'].map(read)).toEqual([undefined, undefined, 60e3, 21_600e3, 604_800e3]);
  for (const bad of ['6', '0', '30s', '8d', '17 6 * * *']) expect(() => read(bad)).toThrow('from 1m to 7d');
});
