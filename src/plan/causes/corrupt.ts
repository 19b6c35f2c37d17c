import { Crds, Namespaces } from '../../kubernetes/builtins.ts';
import { is, typeName } from '../../kubernetes/objects.ts';
import type { CorruptValue } from '../../model/reading.ts';
import { isBegun, type Scope } from '../../model/scope.ts';
import { listOf, t } from '../../text/text.ts';
import type { Diagnose, Facts, Finding } from '../finding.ts';
import { deletion, type Label } from '../operation.ts';
import { gone } from '../order/milestones.ts';
import { agree, named, tally } from '../phrases.ts';
import { etcdByHand, keyDeletion } from './etcd.ts';

const emptying: Label = {
  key: 'empty',
  say: (subjects) => t`delete its content: ${tally(subjects)}`,
};

/** Values that the API server can neither read nor delete. No API route exists. */
export const corrupt: Diagnose = (facts) =>
  facts.scopes.flatMap((scope) => [...knownKeys(facts, scope), ...unknownKeys(facts, scope)]);

function knownKeys(facts: Facts, scope: Scope): Finding[] {
  const [first] = scope.corrupt;
  if (!first) return [];
  const refs = scope.corrupt.map(({ ref }) => ref);
  const begun = isBegun(scope);
  const content = scope.members.filter(({ role }) => role === 'content');
  const isTarget = ({ ref }: CorruptValue) => ref.name === scope.target.name && (is(ref, Namespaces) || is(ref, Crds));
  const operations = scope.corrupt.flatMap((value) => {
    if (!value.revision) return [];
    const needs = begun
      ? []
      : value.ref.type.namespaced || is(value.ref, Namespaces)
        ? (['delete'] as const)
        : (['delete', 'force'] as const);
    const key = keyDeletion({ ...value, revision: value.revision }, scope.index, [...needs]);
    if (!isTarget(value)) return [key];
    // Nothing else will empty a namespace or CRD that Kubernetes cannot read.
    const rest = content
      .filter(({ item }) => item.deletedAt === undefined)
      .map((member) => deletion(member, { label: emptying, needs: key.needs }));
    return [...rest, { ...key, after: [gone(content.map(({ item }) => item))] }];
  });
  const why = t`The API server cannot decode or decrypt ${named(refs)}, so it can neither read nor delete ${agree(refs, 'it', 'them')}.`;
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
      cautions: begun
        ? []
        : [
            t`Nobody is known to have begun this deletion. ${named(refs)} cannot be read, so its annotations and dependents are unknown.`,
          ],
      operations,
      blocks: !operations.length,
      etcd: [
        operations.length
          ? {
              text: t`${why} Keys: ${listOf(scope.corrupt, ({ key }) => key, 200)}`,
              commands: [],
            }
          : etcdByHand(
              facts,
              why,
              scope.corrupt.map(({ key }) => key),
            ),
      ],
    },
  ];
}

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
