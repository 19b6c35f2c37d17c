import { digestOf } from '../../backup/packed.ts';
import { itemOf, type Stage, stageOf, stages } from '../../backup/saved/kinds.ts';
import { groupBy, memoize, unique, uniqueBy } from '../../collections.ts';
import { isTiller, markedFor, releaseNameOf } from '../../controllers/helm/marks.ts';
import { agree, askFor, fullName, named } from '../../engine/phrases.ts';
import type { Diagnose, Facts, Finding, Label, Operation } from '../../engine/plan/finding.ts';
import { type Prerequisite, restoring } from '../../engine/plan/order/milestones.ts';
import { ApiServices, crdOf, Namespaces } from '../../kube/builtins.ts';
import { is, refKey } from '../../kube/objects.ts';
import type { RestoreTarget } from '../../syntax/target.ts';
import { list, sh, type Text, t } from '../../text/text.ts';
import type { TargetKind } from '../kind.ts';
import { adopter, create } from './create.ts';
import { restoreScope } from './inspect.ts';
import { losses, omissions, uninstalledReleases, unmutatedPods, warnings } from './report.ts';
import { awaitServer } from './serving.ts';
import { isDue, isRestore, type Needs, type RestoreScope, type Server, type Wanted } from './types.ts';
import { beforeClaim, lacksData } from './volumes.ts';

/** What a deletion took. It is over when everything that can come back exists, and is not being deleted. */
export const restoreKind: TargetKind<RestoreTarget, RestoreTarget, RestoreScope> = {
  resolve: async (_, asked) => [asked.file ? asked : { ...asked, name: asked.name.toLowerCase() }],
  inspect: restoreScope,
  ownInKubeSystem: ({ wanted }) => ownInKubeSystem(wanted).map(({ ref }) => refKey(ref)),
  stateOf({ wanted, unserved, imports }) {
    const isMissing = wanted.some((one) => isDue(one) || lacksData(one) || one.live?.deletedAt !== undefined);
    return isMissing || unserved.length || imports.some(({ replaced }) => replaced) ? 'missing' : 'restored';
  },
};

/** Tiller's records, and what a release that lives elsewhere had there. An uninstall may take those, so they may return. */
function ownInKubeSystem(wanted: Wanted[]): Wanted[] {
  const there = wanted.filter(({ ref }) => ref.namespace === 'kube-system');
  const own = new Set(
    there.filter(({ saved }) => {
      const item = itemOf(saved);
      return (isTiller(item) && releaseNameOf(item)) || (markedFor(item)?.namespace ?? 'kube-system') !== 'kube-system';
    }),
  );
  const dependents = groupBy(there, ({ saved }) => saved.metadata.ownerReferences?.[0]?.uid ?? '');
  for (const { saved } of own) for (const one of dependents.get(saved.metadata.uid ?? 'none') ?? []) own.add(one);
  return [...own];
}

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
        leftovers: operations.length ? [...uninstalledReleases(scope), ...unmutatedPods(scope)] : [],
      },
      ...heldBack(scope),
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

/** What would make requests fail as soon as it existed is not created, and neither is a deployer that would create it. */
function heldBack({ index, needs, saved }: RestoreScope): Finding[] {
  return [...needs].flatMap(([{ ref }, { lack }]): Finding[] => {
    if (!lack) return [];
    const summary = t`${fullName(ref)} is not restored: without ${lack}, it would make requests fail.`;
    const text = t`Bring that back, and restore again. To create it regardless, take its manifest from:`;
    const advice = { text, commands: [sh`unstick backup ${saved.ids[0] ?? ''}`] };
    const kind = is(ref, ApiServices) ? 'apiservice' : ref.type.kind.endsWith('Binding') ? 'policy' : 'webhook';
    const cause = { kind, key: `${kind} ${ref.name}`, summary, advice } as const;
    return [{ targets: [index], cause, blocks: true, withholds: [restoring.exists(ref)] }];
  });
}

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
  create: memoize((stage: Stage): Label => ({ key: `restore ${stage}`, say: (refs) => t`create ${named(refs)}` })),
  adopt: memoize(
    (key: string): Label => ({
      key,
      say: (refs) => t`tie ${named(refs)} to ${agree(refs, 'its', 'their')} owners`,
    }),
  ),
};

/**
 * What an object cannot do without. The other stages only come first, so that one object which fails does not keep the
 * rest of the application away.
 */
function prerequisites(one: Wanted, stage: Stage, needs?: Needs): Prerequisite[] {
  const { ref } = one;
  return [
    ...(ref.namespace ? [restoring.exists({ type: Namespaces, name: ref.namespace })] : []),
    restoring.exists(crdOf(ref.type)),
    ...beforeClaim(one),
    // A StatefulSet would make empty claims of the same names.
    ...(stage === 'workloads' || stage === 'rollouts' ? [restoring.stage('claims', ref.namespace)] : []),
    ...(stage === 'webhooks' ? [restoring.stage('services'), restoring.stage('workloads')] : []),
    ...(needs?.objects.map(restoring.exists) ?? []),
    ...(needs?.servers.map(({ service }) => restoring.serving(service)) ?? []),
  ];
}

/** The creations stage by stage. Owners are tied last, so that a Secret is there before the operator's object that owns it. */
function restoreOperations({ index, wanted, needs }: RestoreScope): Operation[] {
  const adopt = adopter();
  const due = wanted.filter((one) => isDue(one) && !needs.get(one)?.lack);
  function stageFor(one: Wanted): Stage {
    const stage = stageOf(one.saved);
    return stage === 'custom' && needs.get(one)?.servers.length ? 'served' : stage;
  }
  const byStage = groupBy(due, stageFor);
  const targets = [index];
  // An approval covers this content and no other.
  const common = ({ saved, manifest }: Wanted) => ({
    needs: [],
    targets,
    argument: [digestOf(saved), digestOf(manifest)],
  });

  const creation = (one: Wanted, stage: Stage): Operation => ({
    action: create(one),
    label: labels.create(stage),
    ...common(one),
    after: prerequisites(one, stage, needs.get(one)),
    // Workloads have a claim even if its swap is not approved.
    provides: [
      restoring.exists(one.ref),
      ...(one.volume?.swap ? [] : [restoring.stage(stage), restoring.stage(stage, one.ref.namespace)]),
    ],
  });
  const adoption = (one: Wanted, key: string): Operation => ({
    action: adopt(one),
    label: labels.adopt(key),
    ...common(one),
    after: [one, ...one.owners].map(({ ref }) => restoring.exists(ref)),
  });
  const waiting = ({ service, selector }: Server): Operation => ({
    action: awaitServer({ service, selector }),
    label: { key: `await ${refKey(service)}`, say: () => t`wait for a ready pod behind ${fullName(service)}` },
    needs: [],
    targets,
    after: [restoring.exists(service), restoring.stage('workloads', service.namespace)],
    provides: [restoring.serving(service)],
  });

  const objects = (stage: Stage): Wanted[] => byStage.get(stage) ?? [];
  const creations = (stage: Stage) => [
    ...uniqueBy(
      objects(stage).flatMap((one) => needs.get(one)?.servers ?? []),
      ({ service }) => refKey(service),
    ).map(waiting),
    ...objects(stage).map((one) => creation(one, stage)),
  ];
  // The late stages may wait, or refuse writes, so all that can be tied is tied before each of them.
  const late = stages.slice(stages.indexOf('served'));
  const lateness = new Map(late.flatMap((stage, at) => objects(stage).map(({ ref }) => [refKey(ref), at + 1])));
  const ties = groupBy(
    due.filter(({ owners }) => owners.length),
    (one) => Math.max(...[one, ...one.owners].map(({ ref }) => lateness.get(refKey(ref)) ?? 0)),
  );
  return [stages.filter((stage) => !late.includes(stage)), ...late.map((stage) => [stage])].flatMap((some, turn) => [
    ...some.flatMap(creations),
    ...(ties.get(turn) ?? []).map((one) => adoption(one, `owners ${turn}`)),
  ]);
}
