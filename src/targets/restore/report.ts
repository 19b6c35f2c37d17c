import { controllerOf, itemOf, type Stage, stageOf } from '../../backup/saved/kinds.ts';
import { isToken, type LeftOut, leftOutAmong } from '../../backup/saved/left-out.ts';
import { groupBy, groups, unique } from '../../collections.ts';
import { cleanupOf } from '../../controllers/catalogue/lookup.ts';
import { releaseNameOf } from '../../controllers/helm/marks.ts';
import { fullName, named } from '../../engine/phrases.ts';
import type { Facts } from '../../engine/plan/finding.ts';
import {
  Claims,
  DaemonSets,
  Deployments,
  foreignFinalizers,
  Jobs,
  ServiceAccounts,
  Services,
  StatefulSets,
} from '../../kube/builtins.ts';
import { is, type Manifest, type Ref, refKey, toItem } from '../../kube/objects.ts';
import { standsForData } from '../../kube/storage.ts';
import type { Leftover } from '../../leftovers/types.ts';
import { dig, digList, digText } from '../../text/json.ts';
import { list, sh, type Text, t } from '../../text/text.ts';
import { isDue, type RestoreScope, type Wanted } from './types.ts';

/** One sentence about some objects, or none if there are none. */
const about = (some: { ref: Ref }[], say: (names: Text) => Text): Text[] =>
  some.length ? [say(named(some.map(({ ref }) => ref)))] : [];

/** What an approval sets going, and what may stop it. */
export function warnings({ wanted, deadWebhooks, saved, target }: RestoreScope): Text[] {
  const due = wanted.filter(isDue);
  const byStage = groupBy(due, ({ saved }) => stageOf(saved));
  const inStage = (stage: Stage): Wanted[] => byStage.get(stage) ?? [];
  const runs = inStage('workloads').filter(
    ({ saved }) => dig(saved, 'spec', 'replicas') !== 0 && !dig(saved, 'spec', 'suspend'),
  );
  const balancers = due.filter(({ ref, saved }) => is(ref, Services) && dig(saved, 'spec', 'type') === 'LoadBalancer');
  const wasBegun = wanted.some(({ saved }) => saved.metadata.deletionTimestamp);
  const reasonFor = leftOutAmong(saved.withdrawn);
  const withdrawn = saved.withdrawn
    .filter((object) => !reasonFor(object) && (!target.namespace || object.metadata.namespace === target.namespace))
    .map((object) => ({ ref: itemOf(object) }));
  return [
    ...about(
      withdrawn,
      (names) =>
        t`Not restored, since something else removed each before the deletion got to it: ${names}. ${sh`unstick backup ${saved.ids[0] ?? ''}`} has the manifests.`,
    ),
    ...(wasBegun ? [t`The deletion had begun before the backup was made. What had gone by then is not in it.`] : []),
    ...about(runs, (names) => t`This starts running ${names}.`),
    ...about(
      runs.filter(({ ref }) => is(ref, Jobs)),
      (names) => t`${names} had not finished, and will run from the beginning.`,
    ),
    ...about(inStage('custom'), (names) => t`Controllers will act on ${names} again.`),
    ...about(balancers, (names) => t`A load balancer is made for ${names}, perhaps with a new external address.`),
    ...about(inStage('webhooks'), (names) => t`Requests go through ${names} again.`),
    ...about(
      inStage('rollouts'),
      (names) => t`A rollout was under way or paused. It goes on from where it was, with ${names}.`,
    ),
    ...about(
      inStage('deployers'),
      (names) =>
        t`Argo CD or Flux takes up ${names} again, last of all. If it then finds a difference, such as a newer commit, it may deploy that and run its hooks.`,
    ),
    ...(deadWebhooks.length
      ? [
          t`The Service of the webhook ${list(deadWebhooks)} does not exist, so it may refuse some of these. Restore again once it answers.`,
        ]
      : []),
  ];
}

/** What is not created, and is no loss. */
export function omissions({ leftOut, saved, wanted, target, ownInKubeSystem }: RestoreScope): Text[] {
  const inSystem = wanted.filter(
    (one) => isDue(one) && one.ref.namespace === 'kube-system' && !ownInKubeSystem.includes(refKey(one.ref)),
  );
  const leftAs = (...reasons: LeftOut[]) => leftOut.filter(({ reason }) => reasons.includes(reason));
  const obstacles = saved.obstacles.map((object) => ({ ref: itemOf(object) })).filter(({ ref }) => !standsForData(ref));
  return [
    ...about(
      leftAs('finished', 'hook'),
      (names) => t`Finished work and hooks do not run again, so these are not created: ${names}.`,
    ),
    ...about(obstacles, (names) => t`Only in the deletion's way, and so not restored: ${names}.`),
    ...about(leftAs('remade'), (names) => t`Left to Kubernetes and the controllers to make again: ${names}.`),
    ...about(
      inSystem,
      (names) => t`${'kube-system'} would get ${names}. To restore another namespace by itself, add ${'-n NAMESPACE'}.`,
    ),
    ...(saved.ids.join() !== target.name ? [t`This uses what was saved by ${list(saved.ids, 10)}.`] : []),
  ];
}

/** A release whose uninstall had begun before the backup comes back marked so, and Helm refuses to upgrade that. */
export function uninstalledReleases({ wanted }: RestoreScope): Leftover[] {
  const records = wanted.flatMap(({ ref, saved }) =>
    saved.metadata.labels?.owner === 'helm' ? toItem(ref.type, saved) : [],
  );
  return records
    .filter((item) => releaseNameOf(item) && item.labels.status?.startsWith('uninstall'))
    .map(({ namespace = '', labels: { name = '', version = '', status = '' } }) => ({
      key: `restored release ${namespace}/${name}`,
      text: t`Helm release ${name} was ${status} when it was saved. Before the next upgrade, make it deployed again:`,
      commands: [sh`helm rollback ${name} ${version} -n ${namespace} --no-hooks`],
      followUp: true,
    }));
}

/** A sidecar, say, is added only when a pod is created. */
export const unmutatedPods = ({ unmutated }: RestoreScope): Leftover[] =>
  unmutated.flatMap(({ webhook, workloads }) =>
    groups(workloads, ({ namespace }) => namespace).map((same) => {
      const { namespace = '' } = same[0];
      const names = same.map(({ type, name }) => sh`${`${type.kind.toLowerCase()}/${name}`}`).join(' ');
      return {
        key: `unmutated ${webhook.name} ${namespace}`,
        text: t`The first pods of ${named(same)} start before ${fullName(webhook)} is back, and lack what it adds. Once it is back, replace them:`,
        commands: [`kubectl rollout restart ${names} ${sh`-n ${namespace}`}`],
        followUp: true,
      };
    }),
  );

/** Whether some of a workload's pods were not of its latest template. Kubernetes' own types leave out a count of 0. */
function wasRollingOut({ ref, saved }: Wanted): boolean {
  const { status } = saved;
  const all = dig(status, 'currentNumberScheduled') ?? dig(status, 'replicas');
  const updated = dig(status, 'updatedNumberScheduled') ?? dig(status, 'updatedReplicas');
  return Number(updated ?? (is(ref, StatefulSets) || is(ref, DaemonSets) ? 0 : all)) < Number(all);
}

const imagesIn = (spec: unknown) => digList(spec, 'containers').flatMap((one) => digText(one, 'image') ?? []);

/** Only a Deployment takes up pods of an earlier template. */
function rolloutsCutShort(due: Wanted[], all: Manifest[]): Text[] {
  const byOwner = groupBy(all, controllerOf);
  const under = ({ metadata }: Manifest): Manifest[] => (metadata.uid && byOwner.get(metadata.uid)) || [];
  return due
    .filter((one) => under(one.saved).length > 0 && !is(one.ref, Deployments) && wasRollingOut(one))
    .map(({ ref, saved }) => {
      const latest = imagesIn(dig(saved, 'spec', 'template', 'spec'));
      const pods = under(saved).flatMap((one) => [one, ...under(one)]);
      const earlier = unique(pods.flatMap(({ spec }) => imagesIn(spec))).filter((image) => !latest.includes(image));
      const lost = earlier.length ? t`, and none runs ${list(earlier)} any more` : [];
      return t`${fullName(ref)} was in the middle of a rollout. All its pods start from its latest template${lost}.`;
    });
}

const emptyBecause = {
  destroyed: t`the old volume was destroyed`,
  doomed: t`the old volume is being destroyed. If it still exists, set its reclaim policy to ${'Retain'} and ask again`,
  taken: t`another claim has the old volume now`,
};

/** What cannot come back as it was. */
export function losses({ catalogue }: Facts, { wanted, leftOut, unserved, saved }: RestoreScope): Text[] {
  const due = wanted.filter(isDue);
  const leftAs = (reason: LeftOut) => leftOut.filter((one) => one.reason === reason);
  const hadCleanup = ({ ref, saved: object }: Wanted) => {
    if (!object.metadata.finalizers) return false;
    const item = toItem(ref.type, object);
    return foreignFinalizers(item).some((name) => cleanupOf(catalogue, name, item, object).kind !== 'nothing');
  };
  // A claim has its own sentence.
  const claimed = new Set(wanted.map(({ ref, saved }) => is(ref, Claims) && digText(saved, 'spec', 'volumeName')));
  const destroyed = leftAs('destroyed').filter(({ ref }) => !claimed.has(ref.name));
  const moved = due.filter(({ taken }) => taken?.length);
  const waiting = unserved.map(({ object }) => ({ ref: itemOf(object) }));
  return [
    ...saved.gaps.map((gap) => t`Part of this deletion may be missing. ${gap}`),
    ...Object.entries(emptyBecause).flatMap(([kind, reason]) =>
      about(
        due.filter(({ volume }) => volume?.kind === kind),
        (names) => t`No data comes back with ${names}: ${reason}.`,
      ),
    ),
    ...about(destroyed, (names) => t`${names} cannot come back: the reclaim policy destroyed the data.`),
    ...about(
      leftAs('snapshot'),
      (names) =>
        t`${names} cannot come back: only a snapshot whose content was kept or retained is imported, and no group snapshot.`,
    ),
    ...about(
      due.filter(hadCleanup),
      (names) =>
        t`Cleanups may have run for ${names}. What a controller deleted elsewhere does not come back, and a restored status may still name it.`,
    ),
    ...about(
      [...leftAs('token'), ...due.filter(({ ref, saved }) => is(ref, ServiceAccounts) || isToken(saved))],
      (names) => t`Old tokens stay invalid, and Kubernetes issues new ones, for ${names}.`,
    ),
    ...about(
      moved,
      (names) =>
        t`Other Services have ${list(
          moved.flatMap(({ taken = [] }) => taken),
          5,
        )} now, so there will be new addresses for ${names}.`,
    ),
    ...rolloutsCutShort(due, saved.deleted),
    ...about(waiting, (names) => t`${names} can only be created once the APIService answers. Restore again then.`),
    ...(saved.rawKeys.length
      ? [
          t`Raw etcd values are not written back: ${list(saved.rawKeys)}. ${'unstick backup ID'} prints the command for each.`,
        ]
      : []),
  ];
}
