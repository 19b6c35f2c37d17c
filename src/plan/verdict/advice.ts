import { isCustom } from '../../kubernetes/builtins.ts';
import { type Item, typeName } from '../../kubernetes/objects.ts';
import { atLeast, type Controller } from '../../model/controller.ts';
import type { Advice } from '../../model/text.ts';
import { sh } from '../../text/shell.ts';
import { list, type Text, t } from '../../text/text.ts';
import { forKubectl, fullName, qualified, tally } from '../phrases.ts';
import type { Judgement, WithWorkload } from './judge.ts';

const logs = ({ workload }: WithWorkload) => `kubectl logs ${forKubectl(workload)} --all-containers --tail=100`;
const describe = ({ workload }: WithWorkload) => `kubectl describe ${forKubectl(workload)}`;
const start = (candidate: WithWorkload) =>
  candidate.workload.type.kind === 'DaemonSet'
    ? describe(candidate)
    : `kubectl scale ${forKubectl(candidate.workload)} --replicas=1`;

/** The fix that lets the controller do its own cleanup, with all else that this would set off. */
export function adviceFor(
  { verdict, workloads }: Judgement,
  controller: Controller,
  items: [Item, ...Item[]],
): Advice | undefined {
  const meant = workloads.filter(({ state }) => state === verdict).slice(0, 3);
  const [first] = meant;
  if (!first) return undefined;
  const which = meant.flatMap(({ workload }, index) => (index ? t` or ${fullName(workload)}` : fullName(workload)));
  const why = t`so that the cleanup runs.${setsOff(controller, items)}`;
  switch (first.state) {
    case 'running':
      return { text: t`See why ${which} does not finish.`, commands: meant.map(logs) };
    case 'scaled to zero':
      return { text: t`Start ${which}, ${why}`, commands: meant.map(start) };
    case 'failing':
      return { text: t`Repair ${which}, ${why}`, commands: meant.flatMap((one) => [describe(one), logs(one)]) };
    case 'without permission':
      return workloads.length === 1 && isProven(first, items[0])
        ? {
            text: t`Give ${which} its permission back, ${why} The binding is cluster-wide because nothing can be created in a terminating namespace, so delete it and its role afterwards.`,
            commands: grant(first, items[0]),
          }
        : {
            text: t`Check in its logs whether ${which} is refused access. If so, restore the roles and bindings that it was installed with, ${why}`,
            commands: meant.map(logs),
          };
  }
}

function setsOff({ waiting }: Controller, items: Item[]): Text {
  if (!waiting) return t` Other deletions of this type may wait for it too.`;
  const own = new Set(items.map(({ uid }) => uid));
  const others = waiting.filter(({ uid }) => !own.has(uid));
  return others.length
    ? t` It will then also delete ${tally(others)} elsewhere: ${list(others.map(qualified), 10)}.`
    : t` No other deletion of this type waits for it.`;
}

/**
 * Anyone can choose a name, or grant rights in a namespace of their own. So rights are offered only to what is already
 * trusted with the type in other namespaces, and never on a built-in type such as Secrets.
 */
const isProven = (candidate: WithWorkload, { type }: Item) =>
  isCustom(type) &&
  atLeast(candidate, 'type') &&
  candidate.mayWriteIn.some((where) => where !== candidate.account.namespace);

function grant({ workload, account }: WithWorkload, { type }: Item): string[] {
  const name = `${workload.name}-cleanup`;
  const resources = `${typeName(type)},${typeName(type)}/status`;
  return [
    sh`kubectl create clusterrole ${name} --verb=get,list,watch,update,patch --resource=${resources}`,
    sh`kubectl create clusterrolebinding ${name} --clusterrole=${name} --serviceaccount=${`${account.namespace}:${account.name}`}`,
  ];
}
