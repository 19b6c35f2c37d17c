import { groups, unique } from '../collections.ts';
import { knownOperator } from '../controllers/catalogue/lookup.ts';
import { judge } from '../controllers/judge.ts';
import { agree, askFor, forKubectl, fullName, named } from '../engine/phrases.ts';
import { objectName } from '../engine/plan/types.ts';
import type { UnavailableApi } from '../engine/snapshot.ts';
import { count, list, sh, type Text, t } from '../text/text.ts';
import type { Breakage, DeadConversion, DeadWebhook, Hazard, Outage } from './types.ts';

/** What will make the next deletion hang, with what reaches furthest first. */
export const hazardsIn = (breakage: Breakage): Hazard[] => [
  ...breakage.apis.map(deadApi),
  ...groups(breakage.webhooks, ({ webhook }) => `${webhook.item.uid} ${webhook.backend}`).map(deadWebhooks),
  ...breakage.conversions.map(deadConversion),
  ...abandoned(breakage),
];

function deadApi({ item, service, dead, message }: UnavailableApi): Hazard {
  const state = dead ? t`is dead (Service ${service} does not exist)` : t`is unavailable (${message})`;
  return {
    kind: 'apiservice',
    key: `apiservice ${item.name}`,
    summary: t`${fullName(item)} ${state}. No namespace can finish deleting while it is.`,
    objects: [objectName(item)],
    advice: {
      text: t`${dead ? t`Restore` : t`Repair the server behind`} Service ${service}, or remove the APIService: ${askFor(item)}`,
      commands: dead ? [] : [`kubectl describe ${forKubectl(item)}`],
    },
  };
}

/** Why a webhook cannot be called, what would mend that, and where to start looking. */
function explain(outage: Outage): { why: Text; repair: Text; commands: string[] } {
  if (outage.kind === 'failing')
    return { why: t`${outage.message}`, repair: t`Repair its server or certificate`, commands: [] };
  const service = fullName(outage.service);
  if (outage.kind === 'no service')
    return { why: t`${service} does not exist`, repair: t`Restore ${service}`, commands: [] };
  const commands = [`kubectl describe ${forKubectl(outage.service)}`];
  return { why: t`${service} has no ready pod`, repair: t`Start the pods of ${service}`, commands };
}

/** One configuration's webhooks that call one backend. */
function deadWebhooks(same: [DeadWebhook, ...DeadWebhook[]]): Hazard {
  const [{ webhook, outage, hasLiveSibling }] = same;
  const { why, repair, commands } = explain(outage);
  const names = same.map((one) => one.webhook.name);
  // With the UID it is refused by any other cluster, where a configuration of the same name may be healthy.
  const patch = JSON.stringify({
    metadata: { uid: webhook.item.uid },
    webhooks: names.map((name) => ({ name, $patch: 'delete' })),
  });
  const takeOut = `kubectl patch ${forKubectl(webhook.item)} ${sh`--type=strategic -p ${patch}`}`;
  const subject =
    names.length > 1
      ? t`The webhooks ${list(names)} are dead and fail`
      : t`The webhook ${webhook.name} is dead and fails`;
  return {
    kind: 'webhook',
    key: `webhook ${webhook.name}`,
    summary: t`${subject} closed: ${why}.`,
    objects: [objectName(webhook.item)],
    advice: hasLiveSibling
      ? {
          text: t`${repair}, or take out what is dead and keep the other webhooks of ${fullName(webhook.item)}.`,
          commands: [...commands, takeOut],
        }
      : { text: t`${repair}, or remove its configuration: ${askFor(webhook.item)}`, commands },
  };
}

function deadConversion({ crd, outage }: DeadConversion): Hazard {
  const { why, repair, commands } = explain(outage);
  return {
    kind: 'conversion',
    key: `conversion ${crd.name}`,
    summary: t`The conversion webhook of ${crd.name} is dead: ${why}. Kubernetes cannot delete objects that it cannot convert.`,
    objects: [objectName(crd)],
    advice: {
      text: t`${repair}. If the type is no longer wanted, plan to delete it with all its objects: ${askFor(crd)}`,
      commands,
    },
  };
}

/** Live objects with a finalizer whose controller is proved gone, by the same verdict as in a plan. */
function abandoned({ finalized, catalogue }: Breakage): Hazard[] {
  const holds = finalized.flatMap(({ finalizer, items, controller }) => {
    const operator = knownOperator(catalogue, finalizer, items[0].type);
    // Each namespace can have a controller of its own.
    return groups(items, ({ namespace }) => namespace)
      .filter(([first]) => judge(controller, first, operator).verdict === 'gone')
      .flat()
      .map((item) => ({ finalizer, item }));
  });
  return groups(holds, ({ finalizer }) => finalizer).map((same): Hazard => {
    const [{ finalizer, item }] = same;
    const items = same.map((one) => one.item);
    const subject = items.length > 1 ? named(items) : fullName(item);
    return {
      kind: 'finalizer',
      key: `finalizer ${finalizer}`,
      summary: t`${subject} ${agree(items, 'is live and has', 'are live and have')} the finalizer ${finalizer}, whose controller is gone.`,
      objects: items.map(objectName),
      advice: {
        text: t`Install the controller again, or plan the deletion of what is no longer wanted${items.length > 1 ? t`, for example` : []}: ${askFor(item)}`,
        commands: [],
      },
    };
  });
}

/** What the search for hazards could not tell. */
export function hazardNotes({ untried, finalized }: Breakage): Text[] {
  const unjudged = unique(
    finalized.filter(({ controller }) => controller.unread.length).map(({ finalizer }) => finalizer),
  );
  return [
    ...(untried.length
      ? [
          t`These credentials may not make a dry run, so whether ${count(untried.length, 'webhook')} would answer is unknown: ${list(untried)}.`,
        ]
      : []),
    ...(unjudged.length
      ? [t`Too little could be read to tell whether the controllers of ${list(unjudged)} are gone.`]
      : []),
  ];
}
