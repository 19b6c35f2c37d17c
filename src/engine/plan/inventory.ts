import { groupBy, groups, unique, uniqueBy } from '../../collections.ts';
import { verdictFor } from '../../controllers/judge.ts';
import { controllerKey } from '../../controllers/types.ts';
import { allFinalizers, builtInFinalizers, Events } from '../../kube/builtins.ts';
import { is, typeName } from '../../kube/objects.ts';
import { list, t, words } from '../../text/text.ts';
import { plural } from '../phrases.ts';
import { firstInLineage, type Member } from '../scope.ts';
import { mayBeSpared } from '../snapshot.ts';
import type { Facts, Finding } from './finding.ts';
import type { Inventory, TreeNode } from './types.ts';

const roles: Partial<Record<Member['role'], string>> = {
  reclaimed: 'data destroyed',
  pruned: 'pruned',
  attached: 'goes with it',
  composed: 'deleted by its controller',
  released: 'goes on afterwards',
  displaced: 'in the way',
  holder: 'holds it',
  caller: 'calls its Service',
  awaited: 'waited for',
  blocker: 'waited for',
};

/** Whatever lies deeper in the tree is counted together, so that a long chain of owners takes a few lines. */
const DEEPEST = 8;

export function inventory(facts: Facts, findings: Finding[]): Inventory {
  // What only a repair touches is no part of a target, and its caution names it.
  const repairs = unique(facts.graph.edges.flatMap((edge) => (edge.relation === 'awaits repair' ? edge.repair : [])));
  const touched = new Set(
    repairs.flatMap((one) => ('pods' in one ? [...one.pods, ...one.pending] : [])).map(({ uid }) => uid),
  );
  const repairAbove = firstInLineage(({ item, role }) => role === 'displaced' && touched.has(item.uid));
  const members = uniqueBy(
    facts.scopes.flatMap((scope) => scope.members).filter((member) => !repairAbove(member)),
    ({ item }) => item.uid,
  );
  const children = groupBy(
    members.filter(({ item }) => !is(item, Events)),
    ({ parent }) => parent,
  );
  const childrenOf = (member?: Member): Member[] => children.get(member) ?? [];
  const finalizersOf = ({ item }: Member) => allFinalizers(item, facts.bodies.get(item.uid));

  function allBelow(parents: Member[]): Member[] {
    const below = new Set(parents.flatMap(childrenOf));
    for (const member of below) for (const child of childrenOf(member)) below.add(child);
    return [...below];
  }

  function under(parents: Member[], depth: number): TreeNode[] {
    if (depth < DEEPEST) return branch(parents.flatMap(childrenOf), depth + 1);
    return depth === DEEPEST ? branch(allBelow(parents), depth + 1) : [];
  }

  function branch(siblings: Member[], depth: number): TreeNode[] {
    const remarks = (member: Member) =>
      [
        depth > DEEPEST && 'further down',
        member.item.deletedAt !== undefined && 'deleting',
        member.role === 'reclaimed' && mayBeSpared(facts, member.item) ? 'data may be destroyed' : roles[member.role],
        finalizersOf(member).length > 0 && `held by ${finalizersOf(member).join(', ')}`,
      ]
        .filter(Boolean)
        .join(', ');
    return groups(siblings, (member) => `${typeName(member.item.type)} ${remarks(member)}`)
      .sort((a, b) => finalizersOf(b[0]).length - finalizersOf(a[0]).length)
      .map((same) => {
        const { type } = same[0].item;
        const what =
          same.length > 2
            ? `${same.length} ${plural(type)}`
            : `${type.kind} ${same.map(({ item }) => item.name).join(', ')}`;
        const remark = remarks(same[0]);
        return {
          label: remark ? `${what} (${remark})` : what,
          children: under(same, depth),
        };
      });
  }

  const holds = members.flatMap((member) => finalizersOf(member).map((name) => ({ name, item: member.item })));
  const etcd = findings.flatMap((finding) => finding.etcd ?? []);
  const noEtcd = facts.provisional
    ? t`None is known to be needed.`
    : t`None is needed: the API can do everything in this plan.`;
  return {
    tree: branch(childrenOf(undefined), 1),
    resources: groups(members, ({ item }) => `${typeName(item.type)} ${item.namespace}`).map((same) => ({
      kind: same[0].item.type.kind,
      namespace: same[0].item.namespace,
      names: same.map(({ item }) => item.name),
    })),
    finalizers: groups(holds, ({ name, item }) => controllerKey(name, item.type)).map((same) => {
      const { name, item } = same[0];
      const verdicts = unique(same.flatMap((hold) => verdictFor(facts, hold.item, name) ?? []));
      const builtIn = builtInFinalizers.get(name);
      return {
        name,
        kind: item.type.kind,
        count: same.length,
        controller: builtIn ? t`Kubernetes; waits for ${words(builtIn)}` : list(verdicts.map(words)),
        verdicts,
      };
    }),
    releases: findings.flatMap((finding) => finding.releases ?? []),
    etcd: etcd.length ? etcd : [{ text: noEtcd, commands: [] }],
  };
}
