import { groups, unique, uniqueBy } from '../../collections.ts';
import type { Rules } from '../../config/rules.ts';
import { minorVersion, Namespaces } from '../../kube/builtins.ts';
import { type Item, is, refKey } from '../../kube/objects.ts';
import { forbiddenIn } from '../../kube/refusals.ts';
import { type Leftover, reportable } from '../../leftovers/types.ts';
import { targetOf } from '../../syntax/target.ts';
import { flatten, list, type Text, t } from '../../text/text.ts';
import { agree, named } from '../phrases.ts';
import { isFinished, leavesUnknown, type Member, mustGo, type Scope, withMemory } from '../scope.ts';
import type { Snapshot } from '../snapshot.ts';
import { afterServerErrors } from './causes/etcd.ts';
import { causes } from './causes/index.ts';
import { keptIn } from './causes/keep.ts';
import { describeSurvivors, lingering } from './causes/left-behind.ts';
import { unexplained } from './causes/unexplained.ts';
import { costOf } from './effects/cautions.ts';
import { type Effects, effectsOf } from './effects/effects.ts';
import { impactOf, reachOf } from './effects/impact.ts';
import { withinLimit } from './effects/namespace-limit.ts';
import { protectedThings, withForceInKubeSystem } from './effects/protection.ts';
import { heldUpIn } from './finalizers/standing.ts';
import type { Diagnose, Facts, Finding, Operation } from './finding.ts';
import { toFacts } from './finding.ts';
import { inventory } from './inventory.ts';
import { type Batch, type Node, toBatches, toSteps } from './order/graph.ts';
import { milestone } from './order/milestones.ts';
import { teardownOf } from './teardown/teardown.ts';
import type { Plan, TargetStatus } from './types.ts';
import { type LastRun, whatCanRun } from './what-can-run.ts';

/** A plan, and what it takes to carry it out. */
export interface Planned {
  plan: Plan;
  /** The operations of each of the plan's steps. */
  batches: Batch[];
  /** Targets that will not finish by waiting. */
  blocked: Set<number>;
  /** Milliseconds until the plan changes by time alone. */
  changesIn: number;
  /** For each target, the objects whose going would end the wait for it. */
  awaited: Item[][];
  /** The finalizers, by `turnKey`, whose controllers wait for something that the steps clear away. */
  heldUp: string[];
  /** What has outlived its target, and may go at any moment. */
  lingering: Item[];
  /** What is left behind if these operations run, and what is left behind regardless. */
  leftoversOf(operations: Operation[]): Leftover[];
  effectsOn(targets: number[]): Effects[];
  /** The live Namespace, CRD or owner without whose deletion nothing would delete this member. */
  goesWith(member: Member): Item | undefined;
}

/**
 * Works out causes, steps and leftovers. `own` are the causes that the kinds of target bring. `borrowed` are the
 * exemptions and temporary edits that the present run has in place: they hide their own causes from the snapshot, and a
 * follow-up plan will need them again.
 */
export function planWith(
  own: Diagnose[],
  snapshot: Snapshot,
  rules: Rules,
  borrowed: Operation[],
  lastRun?: LastRun,
): Planned {
  const facts = toFacts(snapshot, rules);
  const diagnosed = [...own, ...causes].flatMap((diagnose) => diagnose(facts)).filter(({ targets }) => targets.length);
  // A controller that was started, and is overdue all the same, is not worth starting again.
  const overdue = diagnosed.flatMap(({ operations = [] }) =>
    operations.filter((one) => lastRun && one.overridesController),
  );
  const stillBorrowed = borrowed.filter(
    ({ targets, resumes }) =>
      targets.some((index) => facts.scopes[index] && !isFinished(facts.scopes[index])) &&
      !(resumes && overdue.some(({ member }) => resumes.has(member?.item.uid ?? ''))),
  );
  const offered = [...diagnosed.flatMap(({ operations = [] }) => operations), ...stillBorrowed].map((operation) =>
    withForceInKubeSystem(facts, operation),
  );
  const fallbacks = afterServerErrors(facts, offered);
  offered.push(...fallbacks.flatMap(({ operations = [] }) => operations));
  const limited = withinLimit(facts, offered);
  const findings = [
    ...diagnosed,
    ...fallbacks,
    ...unexplained(facts, [...diagnosed, ...fallbacks]),
    ...protectedThings(facts, offered),
    ...limited.findings,
  ];

  const { possible, refused, blocked, isBlocked, hasHope, failures } = whatCanRun(
    facts,
    limited.operations,
    findings,
    lastRun,
  );
  findings.unshift(...failures);
  const ordered = toBatches(possible);

  const open = findings.filter(({ targets }) => !targets.every((index) => refused.has(index)));
  function leftoversOf(run: Operation[]): Leftover[] {
    const actions = new Set(run.map(({ action }) => action));
    const caused = open.filter(({ operations }) => operations?.some(({ action }) => actions.has(action)));
    // A deletion that was not begun leaves nothing, although a cleanup may have run ahead of it.
    const unreached = new Set(possible.flatMap(({ action, provides }) => (actions.has(action) ? [] : provides)));
    const isUnbegun = (target: number) => unreached.has(milestone.begun(target));
    const regardless = open.filter(({ operations, targets }) => !operations?.length && !targets.every(isUnbegun));
    return uniqueBy(
      [...caused, ...regardless].flatMap(({ leftovers = [] }) => leftovers),
      ({ key }) => key,
    );
  }
  const texts = (from: Finding[], pick: (finding: Finding) => Text[] | undefined) =>
    uniqueBy(
      from.flatMap((finding) => pick(finding) ?? []),
      flatten,
    );
  const unfinished = facts.scopes.filter((scope) => !isFinished(scope) && !refused.has(scope.index));
  const effectsWith = (nodes: Node[]) =>
    unique([
      ...effectsOf(facts, { targets: unfinished.map(({ index }) => index) }),
      ...nodes.flatMap(({ effects }) => effects),
    ]);
  const shown = effectsWith(possible);
  // Reach is for automatic approval, which never repairs.
  const automatic = possible.filter(({ resumes }) => !resumes);
  const kept = keptIn(facts).filter(({ scope }) => !refused.has(scope.index));
  const caveats = texts(open, ({ cautions }) => cautions);
  const toldCauses = findings.flatMap(({ cause, targets }) => (cause ? [{ evidence: [], ...cause, targets }] : []));
  return {
    plan: {
      cluster: snapshot.cluster,
      at: new Date(snapshot.now).toISOString(),
      targets: snapshot.scopes.map(statusOf),
      cautions: [...costOf(facts, unfinished, possible), ...caveats],
      caveats,
      isBlocked,
      effects: unique(shown.flatMap(({ fingerprints }) => fingerprints)),
      impact: impactOf(facts, shown, kept, !refused.size && !facts.provisional),
      reach: reachOf(facts, automatic, effectsWith(automatic)),
      causes: groups(toldCauses, ({ summary }) => flatten(summary)).map((same) => ({
        ...same[0],
        targets: same.flatMap(({ targets }) => targets),
      })),
      steps: toSteps(ordered),
      waits: texts(open.filter(hasHope), ({ waits }) => waits),
      refusals: texts([...findings.slice(failures.length), ...failures], ({ refusal }) => refusal && [refusal]),
      leftovers: reportable(leftoversOf(possible)),
      notes: [...inspectionNotes(facts, borrowed), ...texts(findings, ({ notes }) => notes)],
      inventory: inventory(facts, findings),
      unread: unreadBy(facts.scopes),
      provisional: facts.provisional,
    },
    batches: ordered,
    blocked,
    changesIn:
      findings.reduce((soonest, { changesAt = Infinity }) => Math.min(soonest, changesAt), Infinity) - facts.now,
    awaited: facts.scopes.map(awaited),
    heldUp: heldUpIn(facts),
    lingering: facts.scopes.flatMap(lingering),
    leftoversOf,
    effectsOn: (targets) => effectsOf(facts, { targets }),
    goesWith(member) {
      const { goesEarly, leaderOf } = teardownOf(facts);
      const leader = member.item.deletedAt === undefined && !goesEarly(member) ? leaderOf(member) : undefined;
      return leader === member ? undefined : leader?.item;
    },
  };
}

/** The limits of an inspection. */
function inspectionNotes(facts: Facts, borrowed: Operation[]): Text[] {
  const { admission, etcd, cluster } = facts;
  // The present run puts back its own before anybody reads this.
  const own = new Set(borrowed.map(({ action }) => refKey(action.subject)));
  const onLoan = admission.onLoan.filter((item) => !own.has(refKey(item)));
  return [
    minorVersion(cluster) < 17 && t`Kubernetes ${cluster.version} is older than any that unstick is tested on.`,
    ...admissionNotes(facts),
    onLoan.length &&
      t`${named(onLoan)} ${agree(onLoan, 'carries', 'carry')} an exemption. If the run that made it has died, the next run or ${'unstick doctor --fix'} removes it.`,
    etcd.state === 'failed' && t`etcd was not checked: ${etcd.reason}`,
  ].filter((note) => Array.isArray(note));
}

function admissionNotes({ admission: { notProbed, unread }, provisional }: Facts): Text[] {
  if (provisional && unread.length) return [t`Webhooks and policies could not be read, and one may be in the way too.`];
  return [
    ...(notProbed ? [t`Admission was not probed where these credentials may not write: ${notProbed}`] : []),
    ...(unread.length ? [t`Admission was not fully checked: ${list(unread)} cannot be listed.`] : []),
  ];
}

/** As many as fit in a command. */
const MOST_ORPHANS = 20;

function statusOf(scope: Scope): TargetStatus {
  const { title, state, deletion, unreadable, members } = scope;
  const left = members.filter((member) => mustGo(member) && !member.parent);
  const isOrphaned = state === 'stranded' && left.length > 0 && left.every(({ role }) => role === 'dependent');
  return {
    target: withMemory(scope),
    title,
    state,
    since: deletion.state === 'asked' ? new Date(deletion.at).toISOString() : undefined,
    unverified: unique(unreadable.filter(leavesUnknown).map(({ type }) => type)),
    orphans: isOrphaned ? left.slice(0, MOST_ORPHANS).map(({ item }) => targetOf(item)) : undefined,
    survivors: describeSurvivors(scope),
  };
}

/** A namespace stands for its content. */
function awaited(scope: Scope): Item[] {
  const members = isFinished(scope) ? [] : scope.members.filter((member) => mustGo(member) && member.role !== 'record');
  return members.filter(({ parent }) => !parent || !is(parent.item, Namespaces)).map(({ item }) => item);
}

function unreadBy(scopes: Scope[]): Plan['unread'] {
  const gaps = scopes.flatMap(({ unreadable }) => unreadable);
  const reads = gaps.map(({ type, reason, message }) => ({ type, reason, namespace: forbiddenIn(message) }));
  return uniqueBy(reads, ({ type, namespace }) => `${type} ${namespace}`);
}
