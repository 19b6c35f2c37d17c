import { groupBy, unique } from '../../../collections.ts';
import { Nodes, Pods, podHasFinished } from '../../../kube/builtins.ts';
import { is } from '../../../kube/objects.ts';
import type { Leftover } from '../../../leftovers/types.ts';
import { digText } from '../../../text/json.ts';
import { t } from '../../../text/text.ts';
import { remove } from '../../actions/delete.ts';
import { agree, forKubectl, named, timeOfDay } from '../../phrases.ts';
import type { Member } from '../../scope.ts';
import type { Diagnose, Facts, Finding } from '../finding.ts';
import { type Label, type Operation, on, targetsOf } from '../finding.ts';
import { marked } from '../order/milestones.ts';

const label: Label = {
  key: 'force pods',
  say: (pods) => t`force-delete ${named(pods)}`,
  risk: (pods) => t`Force-deletes ${named(pods)}, which may go on running. Make sure first that it has stopped.`,
};

/** A pod goes only when its kubelet confirms that it has stopped. */
export const pod: Diagnose = (facts) => {
  const nodeOf = ({ item }: Member) => digText(facts.bodies.get(item.uid), 'spec', 'nodeName') ?? '';
  function situation(member: Member) {
    const { deletedAt, graceEndsAt = 0, uid } = member.item;
    if (!nodeOf(member) || podHasFinished(facts.bodies.get(uid)) || (deletedAt && deletedAt === graceEndsAt))
      return undefined;
    const node = facts.nodes.get(nodeOf(member));
    if (node === 'unreachable' || node === 'missing') return 'node';
    if (deletedAt === undefined) return undefined;
    return graceEndsAt > facts.now ? 'grace' : 'kubelet';
  }
  const pods = groupBy(
    facts.doomed.filter(({ item }) => is(item, Pods)),
    situation,
  );
  return [
    ...[...groupBy(pods.get('node') ?? [], nodeOf)].map(([node, members]) => onLostNode(facts, node, members)),
    ...(pods.has('grace') ? [inGrace(facts, pods.get('grace') ?? [])] : []),
    ...[...groupBy(pods.get('kubelet') ?? [], nodeOf)].map(([node, members]) => unconfirmed(facts, node, members)),
  ];
};

/** A kubelet gets this long after the grace period, on top of `stuckAfter`, to kill the containers and report. */
const KILL_TIME = 30_000;

const force = (member: Member, rest: Pick<Operation, 'optional' | 'overridesController'> = {}): Operation => ({
  ...on(member),
  action: remove(member.item, { withoutGrace: true }),
  label,
  needs: ['force'],
  argument: 'without grace',
  after: [marked(member.item)],
  ...rest,
});

const mayStillRun = (pods: Member[]) =>
  t`A force-deleted pod may still be running, and a replacement then runs beside it. Be sure that ${named(pods.map(({ item }) => item))} can take that.`;

function onLostNode({ nodes }: Facts, node: string, members: Member[]): Finding {
  const items = members.map(({ item }) => item);
  const missing = nodes.get(node) === 'missing';
  return {
    targets: targetsOf(members),
    cause: {
      kind: 'node',
      key: `node ${node}`,
      summary: t`${named(items)} ${agree(items, 'is', 'are')} on node ${node}, which ${missing ? t`no longer exists` : t`is unreachable`} and cannot confirm a stop.`,
      advice: missing
        ? undefined
        : {
            text: t`Bring the node back, or confirm that the machine is off.`,
            commands: [`kubectl describe ${forKubectl({ type: Nodes, name: node })}`],
          },
    },
    cautions: [t`Confirm that the machine ${node} is off. ${mayStillRun(members)}`],
    operations: members.map((member) => force(member)),
  };
}

function inGrace(facts: Facts, members: Member[]): Finding {
  const items = members.map(({ item }) => item);
  const end = Math.max(...unique(items.map(({ graceEndsAt = 0 }) => graceEndsAt)));
  const overdue = members.filter(({ item }) => facts.isOverdue(item.deletedAt));
  return {
    targets: targetsOf(members),
    cause: {
      kind: 'grace-period',
      key: 'grace-period',
      summary: t`${named(items)} ${agree(items, 'is', 'are')} slow, not stuck: the grace period ends at ${timeOfDay(end)}.`,
    },
    cautions: overdue.length ? [mayStillRun(overdue)] : [],
    operations: overdue.map((member) => force(member, { optional: true, overridesController: true })),
    waits: [t`${named(items)} to stop, until ${timeOfDay(end)}`],
    changesAt: end,
  };
}

const leftOn = (node: string, pods: Member[]): Leftover => ({
  key: `kubelet ${node}`,
  text: t`Node ${node} may keep the containers, mounts and devices of ${named(pods.map(({ item }) => item))}. Check it, and restart its kubelet or the machine if it does.`,
  commands: [`kubectl describe ${forKubectl({ type: Nodes, name: node })}`],
  followUp: true,
});

function unconfirmed(facts: Facts, node: string, members: Member[]): Finding {
  const items = members.map(({ item }) => item);
  const killedBy = ({ item }: Member) => (item.graceEndsAt ?? 0) + KILL_TIME;
  const overdue = members.filter((member) => facts.isOverdue(killedBy(member)));
  const warnings = unique(items.flatMap(({ uid }) => facts.complaints.get(uid) ?? []).map(({ message }) => message));
  const recent = members.filter((member) => !overdue.includes(member));
  return {
    targets: targetsOf(members),
    cause: {
      kind: 'node',
      key: `node ${node}`,
      summary: t`The grace period of ${named(items)} is over, and the kubelet on ${node} has not confirmed a stop.`,
      evidence: warnings.slice(0, 3).map((message) => t`An event reports: ${message}`),
      advice: {
        text: t`The node is not known to be down, so its containers may still run. Look at its kubelet and container runtime.`,
        commands: items.slice(0, 3).map((item) => `kubectl describe ${forKubectl(item)}`),
      },
    },
    cautions: overdue.length ? [mayStillRun(overdue)] : [],
    operations: overdue.map((member) => force(member, { overridesController: true })),
    leftovers: overdue.length ? [leftOn(node, overdue)] : [],
    waits: recent.length ? [t`the kubelet on ${node}`] : [],
    changesAt: Math.min(...recent.map((member) => killedBy(member) + facts.rules.stuckAfter)),
  };
}
