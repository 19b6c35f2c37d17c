import { deleteKey } from '../../actions/delete-key.ts';
import type { Consent } from '../../commands/consent.ts';
import { groups, unique } from '../../data/collections.ts';
import { allFinalizers, isContainer } from '../../kubernetes/builtins.ts';
import { keyOf } from '../../kubernetes/etcd-keys.ts';
import type { Ref } from '../../kubernetes/objects.ts';
import type { Advice } from '../../model/text.ts';
import { sh } from '../../text/shell.ts';
import { list, type Text, t } from '../../text/text.ts';
import type { Facts, Finding } from '../finding.ts';
import { type Operation, targetsOf } from '../operation.ts';
import { named } from '../phrases.ts';

export function keyDeletion(
  { ref, key, revision }: { ref: Ref; key: string; revision: string },
  target: number,
  needs: Consent[],
): Operation {
  return {
    action: deleteKey(ref, key, revision),
    label: {
      key: `etcd ${isContainer(ref)}`,
      say: (subjects) => t`save and delete the etcd key of ${named(subjects)}`,
    },
    needs: [...needs, 'etcd'],
    targets: [target],
    argument: [key, revision],
  };
}

const MOST_COMMANDS = 50;

/** The commands for a person who has the access that unstick lacks. */
export function etcdByHand({ etcd }: Facts, why: Text, keys: string[]): Advice {
  const lacking = etcd.state === 'failed' ? t`etcd cannot be used: ${etcd.reason}` : t`unstick has no access to etcd.`;
  return {
    text: t`${why} ${lacking} These commands save each value and then delete exactly its key. On a managed cluster only the provider can run them, and they do not apply to other datastores, such as the SQL of k3s.${keys.length > MOST_COMMANDS ? t` They cover the first ${MOST_COMMANDS} of ${keys.length} keys. Ask again for the rest.` : []}`,
    commands: keys.slice(0, MOST_COMMANDS).map((key) => {
      const file = `${key.slice(1).replace(/[^\w.-]/g, '_')}.json`;
      return sh`etcdctl get -w json -- ${key} > ${file} && etcdctl del -- ${key}`;
    }),
  };
}

/**
 * The last resort for an object whose approved API step met a server error that no cause explains. It is offered only
 * where the API steps alone would have ended the object, and at no lower risk, so it is never a way round a refusal.
 */
export function afterServerErrors(facts: Facts, operations: Operation[]): Finding[] {
  const failed = new Set(facts.scopes.flatMap(({ memory }) => memory.failed ?? []));
  for (const { item } of facts.intercepted) failed.delete(item.uid);
  const ending = operations.filter(
    ({ action, member }) =>
      member && failed.has(member.item.uid) && action.subject === member.item && action.wakesAfter === undefined,
  );
  const candidates = groups(ending, ({ member }) => member).flatMap((own) => {
    const { member } = own[0];
    const removed = own.flatMap(({ action }) => action.removes ?? []);
    const holding =
      member && allFinalizers(member.item, facts.bodies.get(member.item.uid)).some((name) => !removed.includes(name));
    const isParent = member?.scope.members.some(({ parent, role }) => parent === member && role !== 'dependent');
    const begun = member?.item.deletedAt !== undefined || own.some(({ action }) => action.verb === 'DELETE');
    return member && begun && !holding && !isParent ? [{ member, own, key: keyOf(facts.etcdPrefix, member.item) }] : [];
  });
  if (!candidates.length) return [];
  const members = candidates.map(({ member }) => member);
  const keys = candidates.map(({ key }) => key);
  const why = t`The API step for ${named(members.map(({ item }) => item))} failed with a server error that no cause explains.`;
  const usable = facts.etcd.state === 'verified';
  return [
    {
      targets: targetsOf(members),
      cause: { kind: 'etcd', key: 'server-error', summary: why },
      etcd: [
        usable
          ? { text: t`${why} It is tried again first. Keys: ${list(keys, 200)}`, commands: [] }
          : etcdByHand(facts, why, keys),
      ],
      operations: (usable ? candidates : []).map(({ member, own, key }) => ({
        // A key's revision is its object's resourceVersion.
        ...keyDeletion(
          { ref: member.item, key, revision: member.item.resourceVersion },
          member.scope.index,
          unique(own.flatMap(({ needs }) => needs)),
        ),
        member,
        after: [
          { kind: 'failed', items: [member.item] },
          ...(own[0].after ?? []).filter((one) => typeof one !== 'string'),
        ],
        optional: true,
      })),
    },
  ];
}
