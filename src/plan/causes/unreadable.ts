import { Crds, Namespaces } from '../../model/builtins.ts';
import { groups, unique } from '../../model/collections.ts';
import { is } from '../../model/objects.ts';
import type { Scope } from '../../model/snapshot.ts';
import { count, list, t } from '../../model/text.ts';
import type { Diagnose, Finding } from '../finding.ts';
import { isFinished } from '../status.ts';
import { token } from '../tokens.ts';

/** Types that could not be listed. What they hold is unknown, never empty. */
export const unreadable: Diagnose = ({ scopes }) => {
  const entries = scopes.flatMap((scope) => scope.unreadable.map((entry) => ({ ...entry, scope })));
  return groups(entries, ({ reason, content }) => `${reason} ${content}`).flatMap((same): Finding[] => {
    const { reason, content, message } = same[0];
    const types = unique(same.map(({ type }) => type));
    const affected = unique(same.map(({ scope }) => scope));
    const what = t`${count(types.length, 'type')} cannot be listed (${list(types)})`;
    // A namespace's own controller cannot reach an unavailable or unserved type either, so none of that is destroyed.
    const destroyedUnseen = reason === 'forbidden' || (content && reason !== 'unavailable' && reason !== 'unserved');
    // Recreating a namespace or CRD to empty it begins a deletion as well.
    const isLive = ({ since, root, release }: Scope) =>
      since === undefined ? (root ?? release) !== undefined : since === 0 && content && root?.deletedAt === undefined;
    const containers = (content && reason !== 'unserved' ? affected : [])
      .flatMap(({ members }) => members.map(({ item }) => item))
      .filter((item) => is(item, Crds) || (destroyedUnseen && is(item, Namespaces)));
    const refused = destroyedUnseen ? affected.filter((scope) => isLive(scope) && !isFinished(scope)) : [];
    const releases = content ? affected.filter(({ release }) => release) : [];
    const hasOwnCause = ['unserved', 'storage'].includes(reason) || (reason === 'unavailable' && !releases.length);
    const next = reason === 'forbidden' ? t` ${'unstick init'} prints the RBAC that unstick needs.` : [];
    return [
      {
        targets: affected.map(({ index }) => index),
        withholds: containers.map((ref) => token.write({ verb: 'DELETE', ref })),
        blocks: content && reason === 'conversion',
        notes: content ? [] : [t`${what}, so dependents of those types are not shown: ${message}`],
        cause:
          content && !hasOwnCause
            ? {
                kind: 'unreadable',
                key: `unreadable ${types[0]}`,
                summary: t`${what}, so what they hold is unknown: ${message}${next}`,
                evidence: types.length > 3 ? [t`Unreadable: ${list(types, 300)}`] : [],
              }
            : undefined,
      },
      ...refused.map(({ index }) => ({
        targets: [index],
        refusal: t`${what}, so what this deletion destroys can be neither shown nor backed up.${next}`,
      })),
      ...releases.map(({ index }) => ({
        targets: [index],
        blocks: reason !== 'unserved',
        withholds: [token.uninstalled(index)],
      })),
    ];
  });
};
