import { groupBy } from '../../data/collections.ts';
import { dig } from '../../data/dig.ts';
import { releaseNameOf } from '../../helm/marks.ts';
import { Jobs, Services } from '../../kubernetes/builtins.ts';
import { is, toItem } from '../../kubernetes/objects.ts';
import type { Leftover } from '../../model/leftover.ts';
import { sh } from '../../text/shell.ts';
import { list, type Text, t } from '../../text/text.ts';
import { isDue, type RestoreScope, type Wanted } from '../restore.ts';
import { itemOf } from '../saved/kinds.ts';
import { type LeftOut, leftOutAmong } from '../saved/left-out.ts';
import { type Stage, stageOf } from '../saved/stages.ts';
import { about } from './about.ts';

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
    ...about(
      inStage('webhooks'),
      (names) => t`Requests go through ${names} again, and may fail until the pods behind are ready.`,
    ),
    ...(deadWebhooks.length
      ? [
          t`The Service of the webhook ${list(deadWebhooks)} does not exist, so it may refuse some of these. Restore again once it answers.`,
        ]
      : []),
  ];
}

/** What is not created, and is no loss. */
export function omissions({ leftOut, saved, wanted, target }: RestoreScope): Text[] {
  const inSystem = wanted.filter((one) => isDue(one) && one.ref.namespace === 'kube-system');
  const leftAs = (...reasons: LeftOut[]) => leftOut.filter(({ reason }) => reasons.includes(reason));
  const obstacles = saved.obstacles.map((object) => ({ ref: itemOf(object) }));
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
  const records = wanted
    .map(({ ref, saved }) => toItem(ref.type, saved))
    .filter(({ labels }) => labels.owner === 'helm');
  return records
    .filter((item) => releaseNameOf(item) && item.labels.status?.startsWith('uninstall'))
    .map(({ namespace = '', labels: { name = '', version = '', status = '' } }) => ({
      key: `restored release ${namespace}/${name}`,
      text: t`Helm release ${name} was ${status} when it was saved. Before the next upgrade, make it deployed again:`,
      commands: [sh`helm rollback ${name} ${version} -n ${namespace} --no-hooks`],
      followUp: true,
    }));
}
