import { type Stage, stageOf, stages } from '../../backup/saved/kinds.ts';
import { groupBy, unique } from '../../collections.ts';
import { agree, askFor, fullName, named } from '../../engine/phrases.ts';
import type { Diagnose, Facts, Finding, Label, Operation } from '../../engine/plan/finding.ts';
import { type Prerequisite, restoring } from '../../engine/plan/order/milestones.ts';
import { crdOf, Namespaces } from '../../kube/builtins.ts';
import { is } from '../../kube/objects.ts';
import type { RestoreTarget } from '../../syntax/target.ts';
import { digest, stringifyExact } from '../../text/json.ts';
import { list, sh, type Text, t } from '../../text/text.ts';
import type { TargetKind } from '../kind.ts';
import { adopter, create } from './create.ts';
import { restoreScope } from './inspect.ts';
import { losses, omissions, uninstalledReleases, warnings } from './report.ts';
import { isDue, isRestore, type RestoreScope, type Wanted } from './types.ts';
import { beforeClaim, lacksData } from './volumes.ts';

/** What a deletion took. It is over when everything that can come back exists, and is not being deleted. */
export const restoreKind: TargetKind<RestoreTarget, RestoreTarget, RestoreScope> = {
  resolve: async (_, asked) => [asked.file ? asked : { ...asked, name: asked.name.toLowerCase() }],
  inspect: restoreScope,
  stateOf({ wanted, unserved, imports }) {
    const isMissing = wanted.some((one) => isDue(one) || lacksData(one) || one.live?.deletedAt !== undefined);
    return isMissing || unserved.length || imports.some(({ replaced }) => replaced) ? 'missing' : 'restored';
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

const labels = {
  create: (stage: Stage): Label => ({ key: `restore ${stage}`, say: (refs) => t`create ${named(refs)}` }),
  adopt: (key: string): Label => ({
    key,
    say: (refs) => t`tie ${named(refs)} to ${agree(refs, 'its', 'their')} owners`,
  }),
};

/**
 * What an object cannot do without. The other stages only come first, so that one object which fails does not keep the
 * rest of the application away.
 */
function prerequisites(one: Wanted, stage: Stage): Prerequisite[] {
  const { ref } = one;
  return [
    ...(ref.namespace ? [restoring.exists({ type: Namespaces, name: ref.namespace })] : []),
    restoring.exists(crdOf(ref.type)),
    ...beforeClaim(one),
    // A StatefulSet would make empty claims of the same names.
    ...(stage === 'workloads' ? [restoring.stage('claims', ref.namespace)] : []),
    ...(stage === 'webhooks' ? [restoring.stage('services'), restoring.stage('workloads')] : []),
  ];
}

/** The creations stage by stage. Owners are tied last, so that a Secret is there before the operator's object that owns it. */
function restoreOperations({ index, wanted }: RestoreScope): Operation[] {
  const adopt = adopter();
  const byStage = groupBy(wanted.filter(isDue), ({ saved }) => stageOf(saved));
  const common = ({ saved, manifest }: Wanted) => ({
    needs: [],
    targets: [index],
    // An approval covers this content and no other.
    argument: digest(stringifyExact([saved, manifest])),
  });

  const creation = (one: Wanted, stage: Stage): Operation => ({
    ...common(one),
    action: create(one),
    label: labels.create(stage),
    after: prerequisites(one, stage),
    // Workloads have a claim even if its swap is not approved.
    provides: [
      restoring.exists(one.ref),
      ...(one.volume?.swap ? [] : [restoring.stage(stage), restoring.stage(stage, one.ref.namespace)]),
    ],
  });
  const adoption = (one: Wanted, key: string): Operation => ({
    ...common(one),
    action: adopt(one),
    label: labels.adopt(key),
    after: [one, ...one.owners].map(({ ref }) => restoring.exists(ref)),
  });
  function inOrder(some: Stage[], key: string): Operation[] {
    const objects = (stage: Stage): Wanted[] => byStage.get(stage) ?? [];
    return [
      ...some.flatMap((stage) => objects(stage).map((one) => creation(one, stage))),
      ...some.flatMap(objects).flatMap((one) => (one.owners.length ? adoption(one, key) : [])),
    ];
  }
  // A webhook whose pods are still starting would refuse the writes that follow it.
  return [
    ...inOrder(
      stages.filter((stage) => stage !== 'webhooks'),
      'owners',
    ),
    ...inOrder(['webhooks'], 'owners of webhooks'),
  ];
}
