import { groupBy, memoize, unique } from '../../../collections.ts';
import type { Item } from '../../../kube/objects.ts';
import { list, type Text, t } from '../../../text/text.ts';
import { awaitedBy } from '../../graph/queries.ts';
import { agree, distinct, fullName } from '../../phrases.ts';
import type { Member } from '../../scope.ts';
import { lineage } from '../../scope.ts';
import type { Facts } from '../finding.ts';
import { type Milestone, milestone } from '../order/milestones.ts';

/** Who uses the objects that guards hold. */
export function guardsIn({ graph, catalogue, doomed, provisional }: Facts) {
  const members = memoize(() => groupBy(doomed, ({ item }) => item.uid));

  function usersOf(finalizer: string, item: Item) {
    const users = awaitedBy(graph, item, 'guard', finalizer);
    const unread = graph
      .from(item, 'may wait for')
      .flatMap((edge) => (edge.finalizer === finalizer ? edge.unread : []));
    return {
      staying: users.filter(({ uid }) => !members().has(uid)),
      going: users.flatMap(({ uid }) => members().get(uid) ?? []),
      unread,
    };
  }

  /** Whether one member can only go once another has begun to, or waits for it through guards of its own. */
  function dependsOn(user: Member, used: Item, seen = new Set<string>()): boolean {
    if (lineage(user).some(({ item }) => item.uid === used.uid)) return true;
    if (seen.has(user.item.uid)) return false;
    seen.add(user.item.uid);
    return user.item.finalizers.some((name) =>
      usersOf(name, user.item).going.some((next) => dependsOn(next, used, seen)),
    );
  }

  /** The users that go with the plan do not count, so they have to be gone first. Owners and circles cannot be. */
  const goFirst = (finalizer: string, member: Member): Member[] =>
    usersOf(finalizer, member.item).going.filter(
      (user) => !dependsOn(user, member.item) && !lineage(member).includes(user),
    );

  return {
    /** Taking the finalizer off needs `--force`, whatever became of its controller. */
    inUse(finalizer: string, item: Item): boolean {
      const { staying, unread } = usersOf(finalizer, item);
      return staying.length > 0 || unread.length > 0 || catalogue.unread !== undefined;
    },

    goFirst,

    /** If a user's deletion is not approved, there is no point in waiting for it. */
    requires: (finalizer: string, member: Member): Milestone[] =>
      unique(
        goFirst(finalizer, member).flatMap((user) => [
          milestone.begun(user.scope.index),
          ...lineage(user).map(({ item }) => milestone.deleted(item)),
        ]),
      ),

    /** Sentences to add to the cause, each after a space. */
    explain(finalizer: string, items: Item[]): Text {
      const all = items.map((item) => usersOf(finalizer, item));
      const staying = distinct(all.flatMap((users) => users.staying));
      const unread = unique(all.flatMap((users) => users.unread));
      const it = agree(items, 'it', 'them');
      return [
        ...(staying.length
          ? t` ${list(staying.map(fullName))} still ${agree(staying, 'uses', 'use')} ${it}, and the finalizer is there to wait for that.`
          : []),
        ...(unread.length ? t` Something may still use ${it}: ${list(unread)} cannot be read.` : []),
        // It is the least of what a provisional plan lacks, and the evidence names it.
        ...(catalogue.unread && !provisional ? t` ${catalogue.unread}` : []),
      ];
    },
  };
}
