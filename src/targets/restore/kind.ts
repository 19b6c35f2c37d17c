import { unique } from '../../collections.ts';
import { askFor, fullName, named } from '../../engine/phrases.ts';
import type { Diagnose, Facts, Finding } from '../../engine/plan/finding.ts';
import { Namespaces } from '../../kube/builtins.ts';
import { is } from '../../kube/objects.ts';
import type { RestoreTarget } from '../../syntax/target.ts';
import { sh } from '../../text/shell.ts';
import { list, type Text, t } from '../../text/text.ts';
import type { TargetKind } from '../kind.ts';
import { restoreScope } from './inspect.ts';
import { restoreOperations } from './operations.ts';
import { losses, omissions, uninstalledReleases, warnings } from './report.ts';
import { isDue, isRestore, type RestoreScope } from './types.ts';

/** What a deletion took. It is over when everything that can come back exists, and is not being deleted. */
export const restoreKind: TargetKind<RestoreTarget, RestoreTarget, RestoreScope> = {
  resolve: async (_, asked) => [asked.file ? asked : { ...asked, name: asked.name.toLowerCase() }],
  inspect: restoreScope,
  stateOf({ wanted, unserved }) {
    const isMissing = wanted.some((one) => isDue(one) || one.live?.deletedAt !== undefined);
    return isMissing || unserved.length ? 'missing' : 'restored';
  },
};

/** Brings back what a deletion took. */
export const restore: Diagnose = (facts) =>
  facts.scopes.filter(isRestore).flatMap((scope): Finding[] => {
    const targets = [scope.index];
    const refusal = refusalOf(facts, scope);
    if (refusal) return [{ targets, refusal }];
    const lost = losses(facts, scope);
    const operations = restoreOperations(scope);
    const leftAlone = scope.leftAlone.length
      ? [t`Left alone, since each exists already: ${named(scope.leftAlone)}.`]
      : [];
    return [
      {
        targets,
        operations,
        cautions: [...lost, ...(operations.length ? warnings(scope) : [])],
        notes: omissions(scope),
        leftovers: operations.length ? uninstalledReleases(scope) : [],
      },
      {
        targets,
        leftovers: leftAlone.map((text) => ({
          key: `left alone ${scope.target.name}`,
          text,
          commands: [],
          followUp: false,
        })),
      },
    ];
  });

/** Why nothing may be created yet. A restore that is known to fail halfway does not begin. */
function refusalOf({ namespaces }: Facts, { wanted, unserved, saved }: RestoreScope): Text | undefined {
  const homes = unique(wanted.flatMap(({ ref }) => ref.namespace ?? []));
  const going = [
    ...homes.flatMap((name) => namespaces.get(name) ?? []),
    ...wanted.flatMap(({ live }) => live ?? []),
  ].find(({ deletedAt }) => deletedAt !== undefined);
  if (going)
    return t`${fullName(going)} is still Terminating. Restore once it has gone. To finish its deletion: ${askFor(going)}`;

  const types = unique(unserved.flatMap(({ object, later }) => (later ? [] : `${object.kind} ${object.apiVersion}`)));
  if (types.length) {
    return t`The cluster does not serve ${list(types, 5)} any more. Install or repair what served it, and restore again. To edit the manifests instead: ${sh`unstick backup ${saved.ids[0] ?? ''}`}`;
  }

  const returning = new Set(wanted.flatMap(({ ref }) => (is(ref, Namespaces) ? ref.name : [])));
  const lost = homes.find((name) => !namespaces.has(name) && !returning.has(name));
  return lost
    ? t`Namespace ${lost} does not exist, and was not part of this deletion. Restore the deletion that took it first, or create it: ${sh`kubectl create namespace ${lost}`}`
    : undefined;
}
