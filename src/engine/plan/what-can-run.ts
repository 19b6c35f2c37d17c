import { groups, unique } from '../../collections.ts';
import { typeName } from '../../kube/objects.ts';
import { type Text, t } from '../../text/text.ts';
import { withoutDependants } from '../approval/steps.ts';
import { membersOf } from '../graph/queries.ts';
import type { Facts, Finding, Operation } from './finding.ts';
import { checkOrder, type Node, toGraph } from './order/graph.ts';

/**
 * The graph of the offered operations, less those of refused targets, those that have just failed, and those that would
 * be in vain. `failures` are the findings about those.
 */
export function whatCanRun(facts: Facts, offered: Operation[], findings: Finding[], lastRun?: LastRun) {
  for (const entangled: Finding[] = []; ; ) {
    const result = despite(facts, offered, [...findings, ...entangled], lastRun);
    const more = entangledWith(facts, result.refused);
    if (!more.length) return { ...result, failures: [...result.failures, ...entangled] };
    entangled.push(...more);
  }
}

/** A target that counts on a refused one to take a dependent's other owner would never finish as it is shown. */
function entangledWith({ graph, scopes }: Facts, refused: Set<number>): Finding[] {
  const open = scopes.filter(({ index }) => !refused.has(index));
  if (!refused.size || !open.length) return [];
  const [together, alone] = [membersOf(graph, scopes), membersOf(graph, open)];
  return open.flatMap(({ index, title }, at) =>
    alone[at]?.length === together[index]?.length
      ? []
      : {
          targets: [index],
          refusal: t`${title} stays too, since it shares a dependent with a refused target. Ask for it alone.`,
        },
  );
}

function despite(facts: Facts, offered: Operation[], findings: Finding[], lastRun?: LastRun) {
  const refused = new Set(findings.flatMap(({ refusal, targets }) => (refusal ? targets : [])));
  const isRefused = ({ targets }: Operation) => targets.some((index) => refused.has(index));
  const nodes = toGraph(
    facts,
    offered.filter((operation) => !isRefused(operation)),
    findings,
  );
  // What has to outlast something of a refused target stays too.
  const provided = new Set(nodes.flatMap(({ provides }) => provides));
  const lost = offered.filter(isRefused).flatMap(({ provides = [] }) => provides.filter((name) => !provided.has(name)));
  const unhindered = new Set(withoutDependants(nodes, () => false, lost));
  const hindered = nodes.flatMap((node) => (unhindered.has(node) || node.optional ? [] : node.targets));
  const failed = deadEnds(nodes, lastRun);
  const withheld = findings.flatMap(({ withholds = [] }) => withholds);
  const viable = withoutDependants([...unhindered], (node) => failed.nodes.has(node), withheld);
  checkOrder(viable);
  const blocking = [...failed.findings, ...findings].filter(({ blocks }) => blocks);
  const blocked = new Set([...refused, ...hindered, ...blocking.flatMap(({ targets }) => targets)]);
  const isBlocked = refused.size + hindered.length > 0 || blocking.some(({ blocks }) => blocks === true);
  const hopeless = hopelessTargets(viable, blocked, failed.nodes);
  const hasHope = ({ targets }: { targets: number[] }) => !targets.every((index) => hopeless.has(index));
  const possible = viable.filter(hasHope);
  const served = new Set(possible.flatMap(({ targets }) => targets));
  const idle = unique(hindered).filter((index) => !served.has(index));
  const stays = idle.map((index) => ({
    targets: [index],
    refusal: t`${facts.scopes[index]?.title ?? []} stays too, since its steps would have to wait for a refused target.`,
  }));
  const failures = [...failed.findings, ...stays];
  return { possible, refused: new Set([...refused, ...idle]), blocked, isBlocked, hasHope, failures };
}

/** What the run before a follow-up plan tried, and the errors that another try would meet again. By fingerprint. */
export interface LastRun {
  tried: Set<string>;
  errors: Map<string, Text>;
}

/** The operations that have just failed, and for which the plan has nothing new to try first or instead. */
function deadEnds(nodes: Node[], lastRun?: LastRun): { nodes: Set<Node>; findings: Finding[] } {
  if (!lastRun?.errors.size) return { nodes: new Set(), findings: [] };
  const { tried, errors } = lastRun;
  const untried = nodes.filter(({ fingerprint, action }) => !tried.has(fingerprint) && action.wakesAfter === undefined);
  const cleared = new Set(untried.flatMap(({ provides }) => provides));
  const withFallback = new Set(
    untried.flatMap(({ conditions }) => conditions.flatMap(({ kind, items }) => (kind === 'failed' ? items : []))),
  );
  const isHelped = ({ requires, member }: Node) =>
    requires.some((name) => cleared.has(name)) || (!!member && withFallback.has(member.item));
  const failed = nodes.filter((node) => errors.has(node.fingerprint) && !isHelped(node));
  const findings = groups(failed, ({ label }) => label.key).map((same): Finding => {
    const [{ label, action, fingerprint }] = same;
    const step = label.say(same.map((node) => node.action.subject));
    return {
      targets: unique(same.flatMap(({ targets }) => targets)),
      cause: {
        kind: 'step-failed',
        key: `step-failed ${action.kind} ${typeName(action.subject.type)}`,
        summary: t`The step to ${step} has just failed, and is not offered again until you ask anew. ${errors.get(fingerprint) ?? []}`,
      },
      blocks: true,
    };
  });
  return { nodes: new Set(failed), findings };
}

/**
 * The blocked targets for which a run would change nothing that lasts. They get no steps and no waits, and so no
 * command. An exemption alone may let Kubernetes go on, but not past a step that has failed.
 */
function hopelessTargets(nodes: Node[], blocked: Set<number>, failed: Set<Node>): Set<number> {
  const haveFailed = new Set([...failed].flatMap(({ targets }) => targets));
  const haveWork = new Set(
    nodes.flatMap(({ optional, action, targets }) =>
      optional ? [] : targets.filter((target) => !(action.borrows && haveFailed.has(target))),
    ),
  );
  return new Set([...blocked].filter((target) => !haveWork.has(target)));
}
