import { type Stage, stageOf, stages } from '../../backup/saved/kinds.ts';
import { groupBy } from '../../collections.ts';
import { agree, named } from '../../engine/phrases.ts';
import type { Label, Operation } from '../../engine/plan/finding.ts';
import { type Milestone, restoring } from '../../engine/plan/order/milestones.ts';
import { crdOf, Namespaces, Volumes } from '../../kube/builtins.ts';
import { digest, stringifyExact } from '../../text/json.ts';
import { t } from '../../text/text.ts';
import { adopter, create } from './create.ts';
import { isDue, type RestoreScope, type Wanted } from './types.ts';
import { freeVolume } from './volumes.ts';

const labels = {
  create: (stage: Stage): Label => ({ key: `restore ${stage}`, say: (refs) => t`create ${named(refs)}` }),
  free: {
    key: 'free',
    say: (refs) => t`free the retained ${named(refs)} for ${agree(refs, 'its claim', 'their claims')}`,
  } satisfies Label,
  adopt: (key: string): Label => ({
    key,
    say: (refs) => t`tie ${named(refs)} to ${agree(refs, 'its', 'their')} owners`,
  }),
};

/**
 * What an object cannot do without. The other stages only come first, so that one object which fails does not keep the
 * rest of the application away.
 */
function prerequisites({ ref, volume }: Wanted, stage: Stage): Milestone[] {
  return [
    ...(ref.namespace ? [restoring.exists({ type: Namespaces, name: ref.namespace })] : []),
    restoring.exists(crdOf(ref.type)),
    ...(volume ? [restoring.exists({ type: Volumes, name: volume.name })] : []),
    ...(volume?.kind === 'waiting' ? [restoring.volumeFreed(ref)] : []),
    // A StatefulSet would make empty claims of the same names.
    ...(stage === 'workloads' ? [restoring.stage('claims', ref.namespace)] : []),
    ...(stage === 'webhooks' ? [restoring.stage('services'), restoring.stage('workloads')] : []),
  ];
}

/** The creations stage by stage. Owners are tied last, so that a Secret is there before the operator's object that owns it. */
export function restoreOperations({ index, wanted }: RestoreScope): Operation[] {
  const adopt = adopter();
  const byStage = groupBy(wanted.filter(isDue), ({ saved }) => stageOf(saved));
  const common = ({ saved, manifest }: Wanted) => ({
    needs: [],
    targets: [index],
    // An approval covers this content and no other.
    argument: digest(stringifyExact([saved, manifest])),
  });

  function freeing(one: Wanted): Operation[] {
    if (one.volume?.kind !== 'waiting') return [];
    const action = freeVolume(one.volume.item, one.ref);
    return [{ ...common(one), action, label: labels.free, provides: [restoring.volumeFreed(one.ref)] }];
  }
  const creation = (one: Wanted, stage: Stage): Operation => ({
    ...common(one),
    action: create(one),
    label: labels.create(stage),
    after: prerequisites(one, stage),
    provides: [restoring.exists(one.ref), restoring.stage(stage), restoring.stage(stage, one.ref.namespace)],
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
      ...some.flatMap((stage) => [
        ...objects(stage).flatMap(freeing),
        ...objects(stage).map((one) => creation(one, stage)),
      ]),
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
