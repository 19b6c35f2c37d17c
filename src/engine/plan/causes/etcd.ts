import { groups, unique } from '../../../collections.ts';
import { allFinalizers, isContainer } from '../../../kube/builtins.ts';
import { keyOf } from '../../../kube/etcd-keys.ts';
import { type Ref, typeName } from '../../../kube/objects.ts';
import { type CorruptValue, isRemovable } from '../../../kube/reading.ts';
import type { Consent } from '../../../syntax/consent.ts';
import type { Advice } from '../../../syntax/stored-text.ts';
import { list, sh, type Text, t } from '../../../text/text.ts';
import { deleteKey, deleteUndecodable } from '../../actions/delete.ts';
import { agree, named, tally } from '../../phrases.ts';
import { isBegun, type Scope } from '../../scope.ts';
import {
  consentToBegin,
  type Diagnose,
  deletion,
  type Facts,
  type Finding,
  type Label,
  type Operation,
  targetsOf,
} from '../finding.ts';
import { gone, milestone } from '../order/milestones.ts';

function keyDeletion(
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
function etcdByHand({ etcd }: Facts, why: Text, keys: string[]): Advice {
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

const emptying: Label = {
  key: 'empty',
  say: (subjects) => t`delete its content: ${tally(subjects)}`,
};

/** Values that the API server can neither read nor delete in the usual way. */
export const corrupt: Diagnose = (facts) =>
  facts.scopes.flatMap((scope) => [...knownKeys(facts, scope), ...unknownKeys(facts, scope)]);

function knownKeys(facts: Facts, scope: Scope): Finding[] {
  const [first] = scope.corrupt;
  if (!first) return [];
  const refs = scope.corrupt.map(({ ref }) => ref);
  const keys = scope.corrupt.map(({ key }) => key);
  const begun = isBegun(scope);
  const content = scope.members.filter(({ role }) => role === 'content');
  const isTarget = ({ ref }: CorruptValue) => ref.name === scope.target.name && isContainer(ref);
  const operations = scope.corrupt.flatMap((value): Operation[] => {
    if (!isRemovable(value)) return [];
    const needs = begun ? [] : consentToBegin(value.ref);
    if (!value.revision) return [throughApi(value, scope.index, needs)];
    const key = keyDeletion({ ...value, revision: value.revision }, scope.index, needs);
    if (!isTarget(value)) return [key];
    // Nothing else will empty a namespace or CRD that Kubernetes cannot read.
    const rest = content
      .filter(({ item }) => item.deletedAt === undefined)
      .map((member) => deletion(member, { label: emptying, needs: key.needs }));
    return [...rest, { ...key, after: [gone(content.map(({ item }) => item))] }];
  });
  const why = t`The API server cannot decode or decrypt ${named(refs)}, so Kubernetes can neither read nor delete ${agree(refs, 'it', 'them')}.`;
  const unsaved = scope.corrupt.flatMap((value) => (isRemovable(value) && !value.revision ? value.ref : []));
  const unasked = t`Nobody is known to have begun this deletion. ${named(refs)} cannot be read, so its annotations and dependents are unknown.`;
  const lost = t`The stored value of ${named(unsaved)} cannot be saved, because unstick has no access to etcd. It is lost for good. Others of its type cannot be listed until then, so any that go with the target are not shown here, and may go without a backup.`;
  return [
    {
      targets: [scope.index],
      cause: {
        kind: 'etcd',
        key: `undecodable ${typeName(first.ref.type)}`,
        summary: t`${why}${operations.length ? [] : t` That takes access to etcd: see the etcd fallback.`}`,
        evidence: [t`It says: ${first.message}`],
        advice: {
          text: t`If an encryption key was removed, put it back in the EncryptionConfiguration: then nothing is lost.`,
          commands: [],
        },
      },
      cautions: [...(begun ? [] : [unasked]), ...(unsaved.length ? [lost] : [])],
      operations,
      blocks: !operations.length,
      etcd: [
        operations.length ? { text: t`${why} Keys: ${list(keys, 200)}`, commands: [] } : etcdByHand(facts, why, keys),
      ],
    },
  ];
}

/** One such value hides all the others of its type, so the target's other steps wait for a fresh inspection. */
const throughApi = ({ ref }: CorruptValue, target: number, needs: Consent[]): Operation => ({
  action: deleteUndecodable(ref),
  label: {
    key: 'undecodable',
    say: (subjects) => t`have the API server delete the undecodable ${named(subjects)}, with no backup`,
  },
  needs: [...needs, 'etcd'],
  targets: [target],
  prepares: true,
  provides: [milestone.readable(target)],
});

/** Not every decoding error names its key. */
function unknownKeys(facts: Facts, scope: Scope): Finding[] {
  const entries = scope.unreadable.filter(({ reason, affects }) => reason === 'storage' && affects === 'content');
  return (scope.corrupt.length ? [] : entries).map(({ type, message }) => ({
    targets: [scope.index],
    cause: {
      kind: 'etcd',
      key: `undecodable ${type}`,
      summary: t`A stored value of ${type} cannot be decoded: ${message}. ${facts.etcd.state === 'verified' ? t`Make that object the target.` : t`Give unstick access to etcd, and it finds the key.`}`,
    },
    blocks: true,
  }));
}
