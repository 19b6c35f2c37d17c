import { unblockOwner } from '../../actions/unblock-owner.ts';
import type { Member } from '../../model/scope.ts';
import { t } from '../../text/text.ts';
import type { Diagnose, Finding } from '../finding.ts';
import { type Label, on } from '../operation.ts';
import { named } from '../phrases.ts';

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
  const findings: Finding[] = [];
  const visited = new Set<Member>();

  function visit(member: Member, path: Member[]): void {
    if (visited.has(member)) return;
    visited.add(member);
    for (const { uid, blockOwnerDeletion } of member.item.owners) {
      const owner = blockOwnerDeletion ? byUid.get(uid) : undefined;
      if (!owner) continue;
      const trail = [...path, member];
      if (!trail.includes(owner)) {
        visit(owner, trail);
        continue;
      }
      const items = trail.slice(trail.indexOf(owner)).map(({ item }) => item);
      findings.push({
        targets: [member.scope.index],
        cause: {
          kind: 'cycle',
          key: `cycle ${uid}`,
          summary: t`${named(items)} own each other, and each waits for the next to go.`,
        },
        operations: [
          {
            ...on(member),
            action: unblockOwner(member.item, uid),
            label,
            needs: [],
            argument: uid,
          },
        ],
      });
    }
  }
  // In a fixed order, so that every inspection picks the same edge.
  for (const uid of [...byUid.keys()].sort()) visit(byUid.get(uid) as Member, []);
  return findings;
};
