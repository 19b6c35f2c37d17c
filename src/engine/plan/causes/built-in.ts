import { groups, memoize } from '../../../collections.ts';
import { builtInFinalizers, JOB_TRACKING, VOLUME_CLEANUP } from '../../../kube/builtins.ts';
import { storageOf } from '../../../kube/storage.ts';
import { digText } from '../../../text/json.ts';
import { excerpt } from '../../../text/redact.ts';
import { t, words } from '../../../text/text.ts';
import { nudge, removeFinalizer, unblockOwner } from '../../actions/finalizers.ts';
import { agree, fullName, named } from '../../phrases.ts';
import { isBegun, type Member } from '../../scope.ts';
import { type Diagnose, type Facts, type Finding, type Label, type Operation, on, targetsOf } from '../finding.ts';
import { marked } from '../order/milestones.ts';

const waking: Label = {
  key: 'nudge',
  say: (subjects) => t`have Kubernetes look at ${named(subjects)} again, with an annotation`,
};
const untrack: Label = {
  key: 'untrack',
  say: (subjects) => t`remove ${JOB_TRACKING} from ${named(subjects)}`,
};

/** Kubernetes' own finalizers. Other causes remove what they wait for; their controllers then need waking. */
export const builtIn: Diagnose = (facts) => {
  const holds = facts.doomed.flatMap((member) =>
    member.item.finalizers.filter((name) => builtInFinalizers.has(name)).map((name) => ({ member, name })),
  );
  return groups(holds, ({ name }) => name).flatMap((same): Finding[] => {
    const { name } = same[0];
    const members = same.map(({ member }) => member);
    const deleting = members.filter(({ item }) => item.deletedAt !== undefined);
    const items = deleting.map(({ item }) => item);
    const outermost = deleting.some(({ role }) => role === 'target');
    const summary = t`${named(items)} ${agree(items, 'is', 'are')} held by ${name}, which waits for ${words(builtInFinalizers.get(name) ?? '')}.`;
    // In a chain of foreground deletions, Kubernetes can only go on at the far end.
    const behind = new Set(name === 'foregroundDeletion' ? deleting.map(({ parent }) => parent?.item.uid) : []);
    const operations = members
      .filter(({ item, scope }) => isBegun(scope) && !scope.memory.failed?.includes(item.uid) && !behind.has(item.uid))
      .map(
        (member): Operation => ({
          ...on(member),
          action: nudge(member.item),
          label: waking,
          needs: [],
          optional: true,
          after: [marked(member.item)],
        }),
      );
    return [
      { targets: targetsOf(members), operations, waits: outermost ? [t`Kubernetes to clear ${name}`] : [] },
      ...(deleting.length
        ? [{ targets: targetsOf(deleting), cause: { kind: 'built-in' as const, key: `finalizer ${name}`, summary } }]
        : []),
      ...(name === JOB_TRACKING ? abandoned(facts, deleting) : []),
      ...(name === VOLUME_CLEANUP ? undeletableStorage(facts, deleting) : []),
    ];
  });
};

/** The Job controller can lose track of a pod. While a webhook stands in its way, it has not had its turn. */
function abandoned(facts: Facts, deleting: Member[]): Finding[] {
  const members = deleting.filter((member) => facts.isOverdue(member.item.deletedAt) && !facts.intercepted.has(member));
  const operations = members.map(
    (member): Operation => ({
      ...on(member),
      action: removeFinalizer(member.item, JOB_TRACKING),
      label: untrack,
      needs: ['force'],
      argument: JOB_TRACKING,
      patience: 15_000,
      overridesController: true,
    }),
  );
  return [{ targets: targetsOf(members), operations }];
}

const giveUp: Label = {
  key: 'undeletable storage',
  say: (subjects) => t`remove ${VOLUME_CLEANUP} from ${named(subjects)}, leaving the storage`,
};

/** Kubernetes keeps a volume whose storage it has failed to delete. Until it has failed, it is left to try. */
function undeletableStorage({ bodies, isOverdue }: Facts, marked: Member[]): Finding[] {
  return marked.flatMap((member): Finding[] => {
    const { item } = member;
    const status = (field: string) => digText(bodies.get(item.uid), 'status', field);
    if (status('phase') !== 'Failed' || !isOverdue(item.deletedAt)) return [];
    const action = removeFinalizer(item, VOLUME_CLEANUP);
    const text = t`${fullName(item)}: Kubernetes could not delete its storage (${excerpt(status('message') ?? 'no reason given')}), so its data stays. The manifest in the backup says where.`;
    const details = { volume: item.name, ...storageOf(bodies.get(item.uid)) };
    return [
      {
        targets: targetsOf([member]),
        operations: [
          {
            ...on(member),
            action,
            label: giveUp,
            needs: ['force'],
            argument: VOLUME_CLEANUP,
            skips: { leak: t`the volume's storage` },
            overridesController: true,
          },
        ],
        leftovers: [{ key: `cleanup ${VOLUME_CLEANUP} ${item.name}`, text, commands: [], followUp: true, details }],
      },
    ];
  });
}

const label: Label = {
  key: 'cycle',
  say: (subjects) => t`stop ${named(subjects)} from blocking its owner's deletion`,
};

/** Objects in foreground deletion that wait for each other. One edge is enough to break. */
export const cycle: Diagnose = ({ doomed }) => {
  const waiting = doomed.filter(
    ({ item }) => item.deletedAt !== undefined && item.finalizers.includes('foregroundDeletion'),
  );
  const byUid = new Map(waiting.map((member) => [member.item.uid, member]));
  return closingEdges(byUid).map(({ member, uid, circle }) => ({
    targets: [member.scope.index],
    cause: {
      kind: 'cycle',
      key: `cycle ${uid}`,
      summary: t`${named(circle.map(({ item }) => item))} own each other, and each waits for the next to go.`,
    },
    operations: [{ ...on(member), action: unblockOwner(member.item, uid), label, needs: [], argument: uid }],
  }));
};

/** Each reference from a `member` to an owner's `uid` that closes a circle. Owners can be too deep for recursion. */
function closingEdges(byUid: Map<string, Member>) {
  const edges: { member: Member; uid: string; circle: Member[] }[] = [];
  const unfollowed = memoize(({ item }: Member) => item.owners.filter(({ blockOwnerDeletion }) => blockOwnerDeletion));
  const done = new Set<Member>();
  // In a fixed order, so that every inspection picks the same edge.
  for (const first of [...byUid.keys()].sort()) {
    const trail = [byUid.get(first) as Member];
    const entered = new Set(trail);
    for (let member = trail.at(-1); member; member = trail.at(-1)) {
      const uid = unfollowed(member).shift()?.uid;
      if (uid === undefined) {
        done.add(member);
        trail.pop();
        continue;
      }
      const owner = byUid.get(uid);
      if (!owner || done.has(owner)) continue;
      if (entered.has(owner)) edges.push({ member, uid, circle: trail.slice(trail.indexOf(owner)) });
      else trail.push(owner);
      entered.add(owner);
    }
  }
  return edges;
}
