import { knownOperator } from '../catalogue/lookup.ts';
import { ClusterRoles } from '../model/builtins.ts';
import type { Operator } from '../model/catalogue.ts';
import { unique } from '../model/collections.ts';
import { type Controller, controllerKey, type Workload } from '../model/controller.ts';
import { type Item, is, typeName } from '../model/objects.ts';
import type { Advice } from '../model/plan.ts';
import { sh } from '../model/shell.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { list, type Text, t } from '../model/text.ts';
import { forKubectl, fullName, qualified, tally } from './phrases.ts';

export type Verdict = 'gone' | 'scaled to zero' | 'failing' | 'without permission' | 'running' | 'not visible';

const permitted = ({ mayWriteIn }: Workload, item: Item) =>
  mayWriteIn.includes('*') || mayWriteIn.includes(item.namespace ?? '*');

export const managersOf = (item: Item, finalizer: string): string[] =>
  item.writers.filter(({ finalizers }) => finalizers.includes(finalizer)).map(({ manager }) => manager);

export const wroteSinceDeletion = (item: Item, finalizer: string): boolean =>
  item.writers.some(
    ({ manager, at }) => at > (item.deletedAt ?? Infinity) && managersOf(item, finalizer).includes(manager),
  );

/** Whether the controller of a finalizer is there. `active`: its manager has written since a deletion. */
export function verdictOn(controller: Controller, item: Item, active: boolean, operator?: Operator): Verdict {
  const { workloads, leases, outsiders, unread } = controller;
  const ready = workloads.filter((workload) => workload.ready > 0);
  if (ready.some((workload) => permitted(workload, item) || unread.length)) return 'running';
  if (ready.length) return 'without permission';
  if (leases.length) return 'running';
  if (workloads.length) return workloads.some(({ wanted }) => wanted > 0) ? 'failing' : 'scaled to zero';
  const outside = operator?.outside;
  return unread.length || outsiders.length || active || outside ? 'not visible' : 'gone';
}

/** The verdict on one finalizer of one object, if the inspection looked for its controller. */
export function verdictFor({ controllers, catalogue }: Snapshot, item: Item, finalizer: string): Verdict | undefined {
  const controller = controllers.get(controllerKey(finalizer, item.type));
  return (
    controller &&
    verdictOn(controller, item, wroteSinceDeletion(item, finalizer), knownOperator(catalogue, finalizer, item.type))
  );
}

export function evidenceFor(
  controller: Controller,
  finalizer: string,
  items: [Item, ...Item[]],
  active: boolean,
  operator?: Operator,
): Text[] {
  const { workloads, leases, outsiders, roles, unread } = controller;
  const { type } = items[0];
  const managers = unique(items.flatMap((item) => managersOf(item, finalizer)));
  const lines = [
    managers.length &&
      t`The finalizer was written by ${list(managers)}, which has ${active ? t`written` : t`not written`} since the deletion.`,
    ...workloads.map(
      (workload) =>
        t`${fullName(workload)} is tied to it by ${workload.tiedBy === 'RBAC' ? t`the RBAC of ${workload.account}` : t`name`}: ${workload.ready} of ${workload.wanted} pods ready${workload.trouble ? t` (${workload.trouble})` : []}${permitted(workload, items[0]) ? [] : t`, and it may not update ${typeName(type)} here`}.`,
    ),
    leases.length && t`Lease ${list(leases.map(qualified))} is being renewed.`,
    outsiders.length && t`${list(outsiders)} has a controller's rights on the type, and may run outside the cluster.`,
    operator?.outside && t`This controller often runs outside the cluster.`,
    !workloads.length &&
      !leases.length &&
      !unread.length &&
      t`No workload or fresh Lease is tied to it by RBAC or by name.`,
    !workloads.length &&
      roles.length &&
      t`${list(roles.map(fullName))} is written for it, but no workload holds that permission.`,
    unread.length && t`Could not be read: ${list(unread, 8)}.`,
  ];
  return lines.filter((line) => Array.isArray(line));
}

/** The fix that lets the controller do its own cleanup, with all else that this would set off. */
export function adviceFor(verdict: Verdict, controller: Controller, items: [Item, ...Item[]]): Advice | undefined {
  const workload = controller.workloads.toSorted((a, b) => b.ready - a.ready || b.wanted - a.wanted)[0];
  if (!workload) return undefined;
  const own = new Set(items.map(({ uid }) => uid));
  const others = controller.waiting.filter(({ uid }) => !own.has(uid));
  const setsOff = others.length
    ? t` It will then also delete ${tally(others)} elsewhere: ${list(others.map(qualified), 10)}.`
    : t` No other deletion of this type waits for it.`;
  const logs = `kubectl logs ${forKubectl(workload)} --all-containers --tail=100`;
  switch (verdict) {
    case 'scaled to zero':
      return {
        text: t`Start ${fullName(workload)}, so that the cleanup runs.${setsOff}`,
        commands: [
          workload.type.kind === 'DaemonSet'
            ? `kubectl describe ${forKubectl(workload)}`
            : `kubectl scale ${forKubectl(workload)} --replicas=1`,
        ],
      };
    case 'failing':
      return {
        text: t`Repair ${fullName(workload)}, so that the cleanup runs.${setsOff}`,
        commands: [`kubectl describe ${forKubectl(workload)}`, logs],
      };
    case 'without permission': {
      const binding = `${workload.name}-cleanup`;
      const role = controller.roles.find((candidate) => is(candidate, ClusterRoles))?.name;
      const account = `${workload.namespace}:${workload.account}`;
      return {
        text: t`Give ${fullName(workload)} its permission back, so that the cleanup runs, and delete the binding afterwards. It is cluster-wide because nothing can be created in a terminating namespace.${setsOff}`,
        commands: [
          ...(role
            ? []
            : [
                sh`kubectl create clusterrole ${binding} --verb=get,list,watch,update,patch --resource=${typeName(items[0].type)}`,
              ]),
          sh`kubectl create clusterrolebinding ${binding} --clusterrole=${role ?? binding} --serviceaccount=${account}`,
        ],
      };
    }
    case 'running':
      return { text: t`See why ${fullName(workload)} does not finish.`, commands: [logs] };
    case 'gone':
    case 'not visible':
      return undefined;
  }
}
