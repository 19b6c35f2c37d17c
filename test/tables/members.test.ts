import { expect, test } from 'vitest';
import { graphOf, takes, targetVertex, waitsFor } from '../../src/engine/graph/graph.ts';
import { membersOf } from '../../src/engine/graph/queries.ts';
import { emptyScope } from '../../src/engine/scope.ts';
import { ConfigMaps } from '../../src/kube/builtins.ts';
import { targetOf } from '../../src/syntax/target.ts';
import { LONG_AGO, object } from '../support/snapshots.ts';

const [a, b, c, d] = ['a', 'b', 'c', 'd'].map((name) => object(ConfigMaps, name));
const marked = object(ConfigMaps, 'marked', { deletedAt: LONG_AGO });
const orphaning = object(ConfigMaps, 'orphaning', { finalizers: ['orphan'] });
const waiting = object(ConfigMaps, 'waiting', { finalizers: ['foregroundDeletion'] });
const shared = (from, to, other) => takes(from, [to], 'dependent').map((edge) => ({ ...edge, onlyWith: [other.uid] }));
const blocks = (from, to) => waitsFor(from, [to], { as: 'blocker', finalizer: 'drain', isFollowed: true });

function rolesIn(targets, edges) {
  const scopes = targets.map((item, index) => emptyScope(index, targetOf(item), ['object']));
  const named = scopes.flatMap((scope) => takes(targetVertex(scope), [targets[scope.index]], 'target'));
  return membersOf(graphOf([...named, ...edges]), scopes).map((members) =>
    members
      .slice(1)
      .map(({ item, role }) => `${item.name} ${role}`)
      .sort()
      .join(', '),
  );
}

test.for([
  ['an owner that stays spares a dependent', [a], [shared(a, c, b)], ['']],
  [
    'owners under two targets do not',
    [a, b],
    [shared(a, c, b), takes(c, [d], 'dependent')],
    ['c dependent, d dependent', ''],
  ],
  ['content comes before pruning', [a], [takes(a, [b], 'pruned'), takes(a, [b], 'content')], ['b content']],
  [
    'what goes with the pruned is pruned',
    [a],
    [takes(a, [b], 'pruned'), takes(b, [c], 'dependent')],
    ['b pruned, c pruned'],
  ],
  [
    'data is data under anything',
    [a],
    [takes(a, [b], 'pruned'), takes(b, [c], 'reclaimed')],
    ['b pruned, c reclaimed'],
  ],
  ['a blocker that would not go anyway', [a], [blocks(a, b), takes(b, [c], 'dependent')], ['b blocker, c dependent']],
  [
    'and one that would',
    [a],
    [takes(a, [b], 'pruned'), blocks(a, b), takes(b, [c], 'dependent')],
    ['b awaited, c dependent'],
  ],
  ['the blockers of the pruned are not waited for', [a], [takes(a, [b], 'pruned'), blocks(b, c)], ['b pruned']],
  [
    'a released deletion takes only what is live',
    [a],
    [takes(a, [b], 'released'), takes(b, [c, marked], 'pruned')],
    ['b released, c released'],
  ],
  [
    'the collector obeys orphan',
    [a],
    [takes(a, [orphaning], 'dependent'), takes(orphaning, [c], 'dependent')],
    ['orphaning dependent'],
  ],
  [
    'a deployer does not',
    [a],
    [takes(a, [orphaning], 'pruned'), takes(orphaning, [c], 'dependent')],
    ['c pruned, orphaning pruned'],
  ],
  [
    'nor does a foreground deletion',
    [waiting],
    [takes(waiting, [orphaning], 'dependent'), takes(orphaning, [c], 'dependent')],
    ['c dependent, orphaning dependent'],
  ],
  ['a circle ends', [a], [takes(a, [b], 'dependent'), takes(b, [a], 'dependent')], ['b dependent']],
])('%s, in whichever order the edges were found', ([, targets, edges, expected]) => {
  expect(rolesIn(targets, edges.flat())).toEqual(expected);
  expect(rolesIn(targets, edges.flat().reverse())).toEqual(expected);
});
