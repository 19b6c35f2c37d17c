import { type Doubt, has, type Judgement, type Trace, type WithWorkload } from '../../../controllers/judge.ts';
import { atLeast, type Controller, type Workload } from '../../../controllers/types.ts';
import type { Tone } from '../../../controllers/waits/types.ts';
import { isCustom } from '../../../kube/builtins.ts';
import { type Item, type Ref, typeName } from '../../../kube/objects.ts';
import type { Advice } from '../../../syntax/stored-text.ts';
import { count, list, sh, type Text, t } from '../../../text/text.ts';
import { forKubectl, fullName, plural, qualified, tally, timeOfDay } from '../../phrases.ts';
import { giveRight } from './leads.ts';
import type { RepairOffer } from './repair.ts';

/** More reasons for the same answer only bury the first. */
const MOST = 3;

export function evidenceFor(
  { verdict, workloads, doubts, traces }: Judgement,
  controller: Controller,
  held: Ref,
): Text[] {
  const things = plural(held.type);
  if (verdict === 'gone') {
    const nobody = t`Nothing that may update ${things} here could be its controller.`;
    return [...traces.slice(0, MOST - 1).map((trace) => traceText(trace, things)), nobody];
  }
  if (!workloads.length) return doubts.slice(0, MOST).map((doubt) => doubtText(doubt, things));
  const names = workloads.map(({ workload }) => fullName(workload));
  return [
    ...(workloads.length > 1
      ? [t`${workloads.length} workloads are equally likely to be the controller: ${list(names)}.`]
      : []),
    ...workloads.slice(0, MOST).map((candidate) => {
      const { workload, lease, state, account } = candidate;
      const denied = state === 'without permission' ? t` ${fullName(account)} may not update ${things} here.` : [];
      const stale = lease && !lease.fresh && state === 'running';
      const silent = stale
        ? t` It last renewed ${fullName(lease)} at ${timeOfDay(lease.renewedAt)}, so it may hang.`
        : [];
      return t`${fullName(workload)} ${health(workload)}.${denied}${silent} It is taken for the controller because ${reasons(candidate, controller, things)}.`;
    }),
  ];
}

function health({ wanted, ready, trouble }: Workload): Text {
  if (!wanted) return t`is set to run no pods`;
  if (ready >= wanted) return t`has ${count(ready, 'ready pod')}`;
  const pods = ready ? t`${ready} of ${wanted} pods ready` : t`no ready pod`;
  return t`has ${pods}${trouble ? t` (${trouble})` : []}`;
}

function reasons(candidate: WithWorkload, { managers }: Controller, things: string): Text {
  const { role, lease, rights } = candidate;
  const [first = t`it may update ${things}`, second] = [
    has(candidate, 'catalogued') && t`unstick knows this operator by that name`,
    has(candidate, 'field manager', 'like field manager') && t`the finalizer was added by ${list(managers)}`,
    has(candidate, 'serves driver') && t`it serves the driver ${list(candidate.drivers ?? [])}`,
    lease?.fresh && t`it holds ${fullName(lease)}`,
    role &&
      atLeast(candidate, 'type') &&
      t`${fullName(role)} gives it rights on ${rights === 'status' ? t`the status or finalizers of ` : []}${things}`,
    has(candidate, 'wrote status') && t`it wrote the object's status`,
    has(candidate, 'owns domain') && t`it manages other types of the finalizer's domain`,
    has(candidate, 'named for kind', 'named as controller', 'named in finalizer') && t`its name fits`,
  ].filter((reason) => Array.isArray(reason));
  return second ? t`${first}, and ${second}` : first;
}

function doubtText(doubt: Doubt, things: string): Text {
  switch (doubt.kind) {
    case 'workloads': {
      const workloads = doubt.candidates.map(({ workload }) => workload);
      return t`${list(workloads.map(fullName))} could be the controller, and unstick can neither confirm that nor rule it out.`;
    }
    case 'account in use':
      return t`${fullName(doubt.account)} may update ${things}. No pod runs as it now, but it can be used through ${fullName(doubt.by)}.`;
    case 'outsider':
      return t`${doubt.name} may update ${things} through ${fullName(doubt.role)}, and may be a controller outside the cluster.`;
    case 'lease':
      return t`${fullName(doubt.lease)} is being renewed${doubt.lease.holder ? t` by ${doubt.lease.holder}` : []}, and no workload was found that holds it.`;
    case 'write':
      return t`${doubt.manager} wrote to the object at ${timeOfDay(doubt.at)}, after its deletion began.`;
    case 'outside':
      return t`This controller can run outside the cluster, where unstick cannot see it.`;
    case 'unread':
      return t`The controller may be hidden in what could not be read: ${list(doubt.what, 8)}.`;
  }
}

function traceText(trace: Trace, things: string): Text {
  switch (trace.kind) {
    case 'unused account':
      return t`${fullName(trace.account)} may still update ${things}, but no controller runs as it.`;
    case 'unbound role':
      return t`${fullName(trace.role)} was written for its controller, and is bound to nobody.`;
    case 'expired lease':
      return t`${fullName(trace.lease)} was last renewed at ${timeOfDay(trace.lease.renewedAt)}.`;
    case 'absent workload':
      return t`Its workload, ${list(trace.names)}, was not found.`;
  }
}

const logs = ({ workload }: WithWorkload) => `kubectl logs ${forKubectl(workload)} --all-containers --tail=100`;

/** A controller that lacks something says so in its log, until that is back. */
export const withLog = (advice: Advice, { verdict, workloads }: Judgement): Advice =>
  verdict === 'running' && workloads[0]
    ? {
        text: t`${advice.text} The controller's log then shows whether it goes on.`,
        commands: [...advice.commands, logs(workloads[0])],
      }
    : advice;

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
  { repair, tone }: { repair?: RepairOffer; tone?: Tone },
): (Advice & { isCure?: boolean }) | undefined {
  const meant = workloads.filter(({ state }) => state === verdict).slice(0, 3);
  const [first] = meant;
  if (!first) return undefined;
  const which = meant.flatMap(({ workload }, index) => (index ? t` or ${fullName(workload)}` : fullName(workload)));
  const why = t`so that the cleanup runs.${setsOff(controller, items)}`;
  const isStep = !!repair && 'finding' in repair;
  const byHand = !!repair && 'whyNot' in repair && whyNoStep(repair);
  switch (first.state) {
    case 'running':
      if (tone === 'skips') {
        const text = t`${which} logs that it leaves this alone, so waiting will not help, and a restart is unlikely to. Change what makes it do so, or else remove the finalizer.`;
        return { text, commands: meant.map(logs) };
      }
      if (tone) {
        const text = t`Deal with what ${which} reports, and it finishes by itself.`;
        return { text, commands: meant.map(logs), isCure: true };
      }
      if (isStep) {
        const text = t`Restart ${which}, which reports nothing current and may have lost track of this. ${'--repair'} does that. To read its log first:`;
        return { text, commands: meant.map(logs) };
      }
      return byHand && first.workload.type.group === 'apps'
        ? {
            text: t`See why ${which} does not finish. A restart may cure it.${byHand}`,
            commands: [logs(first), `kubectl rollout restart ${forKubectl(first.workload)}`],
            isCure: true,
          }
        : { text: t`See why ${which} does not finish.`, commands: meant.map(logs) };
    case 'scaled to zero':
      if (byHand === undefined) return undefined;
      return isStep
        ? {
            text: t`Start ${which}, so that the cleanup runs. ${'--repair'} does that, and scales it back. By hand:`,
            commands: meant.map(start),
          }
        : { text: t`Start ${which}, ${why}${byHand || []}`, commands: meant.map(start), isCure: true };
    case 'failing':
      if (tone === 'crash') {
        const text = t`${which} crashes as it takes up this object, and so serves nobody. Upgrade it or correct the object. Otherwise remove the finalizer, and it can run again.`;
        return { text, commands: meant.map((one) => `${logs(one)} --previous`) };
      }
      return {
        text: t`Repair ${which}, ${why}`,
        commands: meant.flatMap((one) => [describe(one), logs(one)]),
        isCure: true,
      };
    case 'without permission':
      return {
        ...restoreRights(which, why, meant, workloads.length === 1 ? first : undefined, items[0]),
        isCure: true,
      };
  }
}

/** A sentence after a space. Undefined where a person could not do it either. */
function whyNoStep({ whyNot, isSentence, isHopeless }: Extract<RepairOffer, { whyNot: Text }>): Text | undefined {
  if (isHopeless) return undefined;
  return isSentence ? t` unstick does not do that: ${whyNot}` : t` unstick does not do that, since ${whyNot}.`;
}

function restoreRights(
  which: Text,
  why: Text,
  meant: WithWorkload[],
  only: WithWorkload | undefined,
  held: Item,
): Advice {
  if (only && isProven(only, held)) {
    return {
      text: t`Give ${which} its permission back, ${why} The binding is cluster-wide because nothing can be created in a terminating namespace, so delete it and its role afterwards.`,
      commands: grant(only, held),
    };
  }
  if (only?.watchRole)
    return giveRight(only.account, t`${'patch'} and ${'update'} ${typeName(held.type)}`, only.watchRole);
  return {
    text: t`Check in its logs whether ${which} is refused access. If so, restore the roles and bindings that it was installed with, ${why}`,
    commands: meant.map(logs),
  };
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
