import { Events, Pods } from '../model/builtins.ts';
import { digText, is } from '../model/objects.ts';
import type { Member } from '../model/snapshot.ts';
import { count, list, type Text, t } from '../model/text.ts';
import { type Case, type Operation, on } from './finding.ts';
import { distinct } from './phrases.ts';
import { token } from './tokens.ts';

/** Deletes a member. The approval covers the volumes that go with it, and no others. */
export const deletion = (
  facts: Case,
  member: Member,
  rest: Pick<Operation, 'label' | 'needs'> & Partial<Operation>,
): Operation => ({
  ...on(member),
  action: { kind: 'delete', item: member.item },
  argument: facts
    .volumesUnder(member)
    .map(({ uid }) => uid)
    .sort(),
  ...rest,
  provides: [
    ...(member.role === 'content' || member.role === 'record' ? [] : [token.deleted(member.item)]),
    ...(rest.provides ?? []),
  ],
});

/** What beginning a deletion costs. */
export function cautionFor(facts: Case, what: Text, members: Member[]): Text {
  const items = distinct(members.map(({ item }) => item).filter((item) => !is(item, Events)));
  const running = items.filter(
    (item) => is(item, Pods) && digText(facts.bodies.get(item.uid), 'status', 'phase') === 'Running',
  );
  const managed = members.filter(({ role }) => role === 'pruned');
  const volumes = distinct(members.flatMap((member) => (member.parent ? [] : facts.volumesUnder(member))));
  return t`Nobody has begun to delete ${what}. This destroys ${count(items.length, 'object')}${managed.length ? t` (${managed.length} through GitOps pruning)` : []} and stops ${count(running.length, 'running pod')}. ${
    volumes.length
      ? t`The data on ${count(volumes.length, 'volume')} is destroyed: ${list(
          volumes.map(({ name }) => name),
          50,
        )}.`
      : t`No volume's data is destroyed.`
  } A backup holds manifests only.`;
}
