import { memoize } from '../../../collections.ts';
import { foreignFinalizers, Namespaces } from '../../../kube/builtins.ts';
import { is, typeName } from '../../../kube/objects.ts';
import { contentFailure, saysTooLarge } from '../../../kube/refusals.ts';
import { t, words } from '../../../text/text.ts';
import { removeFinalizer } from '../../actions/finalizers.ts';
import { forKubectl, fullName, named } from '../../phrases.ts';
import type { Member } from '../../scope.ts';
import { lineage } from '../../scope.ts';
import { skippedCleanup } from '../finalizers/skipped-cleanup.ts';
import type { Diagnose, Facts, Finding, Operation } from '../finding.ts';
import { milestone } from '../order/milestones.ts';

/** What etcd takes in one request by default, and about how much of that the key and the deletion's mark need. */
const ETCD_LIMIT = 1.5 * 2 ** 20;
const HEADROOM = 400;

const sizeOf = ({ bodies }: Facts, { item }: Member) => Number(bodies.get(item.uid)?.bytes ?? 0);

/** The members that etcd has no room to mark as deleted. Its errors name no object, and its limit can be changed. */
export function tooLargeToMark(facts: Facts): Member[] {
  const measured = facts.doomed.filter((member) => sizeOf(facts, member) > 0);
  const largest = memoize((namespace: Member) =>
    facts.inside(namespace).reduce((most, member) => Math.max(most, sizeOf(facts, member)), 0),
  );
  return measured.filter((member) => {
    const size = sizeOf(facts, member);
    if (member.scope.memory.oversized?.includes(member.item.uid)) return true;
    if (size > ETCD_LIMIT - HEADROOM && size <= ETCD_LIMIT) return true;
    const namespace = lineage(member).find(({ item }) => is(item, Namespaces));
    const isReported = namespace && saysTooLarge(contentFailure(facts.bodies.get(namespace.item.uid)) ?? '');
    // The report can be older than the going of the object that it was about.
    return isReported && size > ETCD_LIMIT / 2 && size > largest(namespace) - HEADROOM;
  });
}

/** An object without finalizers is deleted outright, which takes no room. */
export const oversized: Diagnose = (facts) =>
  tooLargeToMark(facts).flatMap((member): Finding[] => {
    const { item, scope } = member;
    const size = words(`${(sizeOf(facts, member) / 2 ** 20).toFixed(2)} MiB`);
    const finding: Finding = {
      targets: [scope.index],
      cause: {
        kind: 'oversized',
        key: `oversized ${typeName(item.type)}`,
        summary: t`${fullName(item)} is too large (${size}) for etcd to mark it as deleted, so its cleanup cannot begin.`,
        advice: {
          text: t`Make it smaller, for example by trimming a list in its status. Then it is deleted as usual, with its cleanup.`,
          commands: [`kubectl edit ${forKubectl(item)}`],
        },
      },
    };
    const cleared = milestone.noFinalizers(item);
    const delays = [{ item, after: [cleared] }];
    if (foreignFinalizers(item).length < item.finalizers.length)
      return [{ ...finding, delays, withholds: [cleared], blocks: true }];
    const removals = item.finalizers.map((name): Finding => {
      // It names no member, whose deletion it would have to come after.
      const operation: Operation = {
        targets: [scope.index],
        action: removeFinalizer(item, name),
        argument: [name, undefined],
        label: {
          key: `oversized ${name}`,
          say: (subjects) => t`remove ${name} from ${named(subjects)} before it is deleted`,
        },
        needs: ['force'],
        overridesController: true,
        prepares: true,
        provides: [cleared],
      };
      return { targets: [scope.index], operations: [operation], leftovers: skippedCleanup(facts, name, [item]) };
    });
    return [{ ...finding, delays }, ...removals];
  });
