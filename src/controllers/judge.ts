import { cachedOn, memoize } from '../collections.ts';
import type { Snapshot } from '../engine/snapshot.ts';
import { isCustom } from '../kube/builtins.ts';
import type { Item, Ref } from '../kube/objects.ts';
import { knownOperator } from './catalogue/lookup.ts';
import type { Operator } from './catalogue/types.ts';
import { storageDriverOf } from './drivers.ts';
import {
  atLeast,
  type Candidate,
  type Controller,
  controllerKey,
  hasControllerRole,
  type Lease,
  mayWrite,
  type Sign,
  type Verdict,
  WORKLOAD_STATES,
  type Workload,
} from './types.ts';

type State = (typeof WORKLOAD_STATES)[number];

export type WithWorkload = Candidate & { workload: Workload };

export interface Judgement {
  verdict: Verdict;
  /** The controller's workload, or those that are equally likely to be it. The verdict is about the first. */
  workloads: (WithWorkload & { state: State })[];
  /** Where no workload is named: what keeps the controller from being called gone, and what shows that it was removed. */
  doubts: Doubt[];
  traces: Trace[];
}

export type Doubt =
  | { kind: 'workloads'; candidates: WithWorkload[] }
  | { kind: 'account in use'; account: Ref; by: Ref }
  | { kind: 'outsider'; name: string; role: Ref }
  | { kind: 'lease'; lease: Lease }
  | { kind: 'write'; manager: string; at: number }
  | { kind: 'outside' }
  | { kind: 'unread'; what: string[] };

export type Trace =
  | { kind: 'unused account'; account: Ref }
  | { kind: 'unbound role'; role: Ref }
  | { kind: 'expired lease'; lease: Lease }
  | { kind: 'absent workload'; names: string[] };

const isDeployed = (candidate: Candidate): candidate is WithWorkload => candidate.workload !== undefined;

export const has = ({ signs }: Candidate, ...some: Sign[]): boolean => some.some((sign) => signs.includes(sign));

/** Whether anything but its rights connects a candidate with the finalizer. */
export const isRelated = ({ signs }: Candidate): boolean =>
  signs.some((sign) => sign !== 'side job' && sign !== 'maybe another');

type Test = (candidate: Candidate, held: Ref) => unknown;

/** What makes a candidate the controller, from the best evidence to the weakest. One in no tier is never named. */
const TIERS: Test[] = [
  (one) => has(one, 'delegate'),
  (one) => has(one, 'catalogued'),
  // Before the field manager, since a product's API server can add the finalizer that its controller removes.
  (one) => has(one, 'named for kind') && atLeast(one, 'type'),
  (one) => has(one, 'field manager'),
  (one) => has(one, 'like field manager', 'wrote status'),
  (one) => has(one, 'serves driver', 'named in finalizer'),
  (one, held) => hasControllerRole(one, held.type),
  (one) => one.lease?.fresh,
  (one) => has(one, 'owns domain'),
  (one) => has(one, 'named as controller', 'named for kind'),
  (one, held) => atLeast(one, 'type') && (isCustom(held.type) || isRelated(one)),
];

/** These only choose among candidates that are in the same tiers. */
const TIE_BREAKS: Test[] = [mayWrite, (one) => one.watchRole, isRelated, (one) => one.rights === 'status', isDeployed];

const isInTier = (one: Candidate, held: Ref) =>
  !has(one, 'side job', 'maybe another') && TIERS.some((tier) => tier(one, held));

/** The candidates in the highest tier that has any. Each later test narrows them, unless it would leave none. */
function likeliest(candidates: Candidate[], held: Ref): Candidate[] {
  const ranked = candidates.filter((one) => isInTier(one, held));
  // Anyone can choose a name, so one without permission does not displace a controller that evidently has it.
  const permitted = ranked.filter((one) => mayWrite(one, held));
  const isServed = permitted.some(
    (one) =>
      one.workload &&
      (hasControllerRole(one, held.type) || has(one, 'catalogued', 'field manager') || one.lease?.fresh),
  );
  let best = isServed ? permitted : ranked;
  for (const test of [...TIERS, ...TIE_BREAKS]) {
    const passed = best.filter((one) => test(one, held));
    if (passed.length) best = passed;
  }
  return best;
}

function stateOf(candidate: WithWorkload, held: Ref): State {
  if (!candidate.workload.wanted) return 'scaled to zero';
  // One that keeps crashing takes its Lease each time.
  const { ready, trouble } = candidate.workload;
  if (!ready && (!candidate.lease?.fresh || trouble === 'CrashLoopBackOff')) return 'failing';
  return mayWrite(candidate, held) ? 'running' : 'without permission';
}

/** Whether the controller of a held object is there, and which workload it is. */
export function judge(controller: Controller, held: Ref, operator?: Operator, driver?: string): Judgement {
  const servesAnother = ({ drivers = [] }: Candidate) => driver && drivers.length > 0 && !drivers.includes(driver);
  const open = controller.candidates.filter((one) => (one.workload || mayWrite(one, held)) && !servesAnother(one));
  // The sidecar of the object's own driver is its controller, whatever rights another's has.
  const ofDriver = open.filter((one) => driver && has(one, 'serves driver') && isInTier(one, held));
  const best = likeliest(ofDriver.length ? ofDriver : open, held);
  const workloads = best
    .filter(isDeployed)
    .map((candidate) => ({ ...candidate, state: stateOf(candidate, held) }))
    .sort((a, b) => WORKLOAD_STATES.indexOf(a.state) - WORKLOAD_STATES.indexOf(b.state));
  const state = workloads[0]?.state;
  // The other two states rest on not having found a ready pod or a binding.
  if (state && (!controller.unread.length || state === 'running' || state === 'scaled to zero')) {
    return { verdict: state, workloads, doubts: [], traces: [] };
  }
  const traces = tracesOf(controller, best, operator);
  const doubts = doubtsOf(controller, open, held, traces.length > 0, operator);
  const renewed = doubts.filter((doubt) => doubt.kind === 'lease' && doubt.lease.certain);
  if (renewed.length && !traces.some(({ kind }) => kind === 'unused account')) {
    return { verdict: 'running', workloads: [], doubts: renewed, traces: [] };
  }
  return { verdict: doubts.length ? 'not visible' : 'gone', workloads: [], doubts, traces };
}

function tracesOf({ candidates, unboundRoles, leases }: Controller, best: Candidate[], operator?: Operator): Trace[] {
  // A deployment pipeline's account has no workload either, and may have the company's name.
  const wasItsAccount = (candidate: Candidate) =>
    atLeast(candidate, 'group') ||
    has(candidate, 'catalogued', 'field manager', 'like field manager', 'named as controller');
  const unused = best.filter((candidate) => !candidate.workload && wasItsAccount(candidate));
  const names = operator?.workloads ?? [];
  const isAbsent =
    names.length > 0 && !candidates.some((candidate) => candidate.workload && has(candidate, 'catalogued'));
  return [
    ...unused.map(({ account }): Trace => ({ kind: 'unused account', account })),
    ...unboundRoles.map((role): Trace => ({ kind: 'unbound role', role })),
    ...leases
      .filter(({ certain, fresh }) => certain && !fresh)
      .map((lease): Trace => ({ kind: 'expired lease', lease })),
    ...(isAbsent ? [{ kind: 'absent workload' as const, names }] : []),
  ];
}

function doubtsOf(
  controller: Controller,
  open: Candidate[],
  held: Ref,
  removed: boolean,
  operator?: Operator,
): Doubt[] {
  const { outsiders, leases, lastWrite, unread } = controller;
  const candidates = open.filter(isDeployed).filter((candidate) => {
    // The signs of a removal may be those of an earlier installation, so they do not outweigh a likely successor.
    const isLikely = isInTier(candidate, held) || isRelated(candidate) || hasControllerRole(candidate, held.type);
    if (isLikely && !has(candidate, 'side job')) return true;
    return !removed && (candidate.workload.wanted > 0 || atLeast(candidate, 'type'));
  });
  const doubts: (Doubt | false | undefined)[] = [
    unread.length > 0 && { kind: 'unread', what: unread },
    lastWrite && { kind: 'write', ...lastWrite },
    candidates.length > 0 && { kind: 'workloads', candidates },
    ...open.map(({ account, usedBy }) => usedBy && { kind: 'account in use' as const, account, by: usedBy }),
    ...outsiders.map((outsider) => mayWrite(outsider, held) && { kind: 'outsider' as const, ...outsider }),
    ...leases.map((lease) => lease.fresh && { kind: 'lease' as const, lease }),
    operator?.outside && { kind: 'outside' },
  ];
  return doubts.filter((doubt) => typeof doubt === 'object');
}

/** Only an object's namespace and storage driver bear on the judgement, and thousands of objects can share those. */
const judgements = cachedOn(({ controllers, catalogue }: Snapshot) =>
  memoize(
    (item: Item, finalizer: string, driver?: string) => {
      const controller = controllers.get(controllerKey(finalizer, item.type));
      return controller && judge(controller, item, knownOperator(catalogue, finalizer, item.type), driver);
    },
    (item, finalizer, driver) => `${controllerKey(finalizer, item.type)} ${item.namespace} ${driver}`,
  ),
);

/** Whether the controller of one finalizer of one object is there, and why, if the inspection looked for it. */
export const judgementFor = (facts: Snapshot, item: Item, finalizer: string) =>
  judgements(facts)(item, finalizer, storageDriverOf(item, facts.bodies.get(item.uid)));

export const verdictFor = (facts: Snapshot, item: Item, finalizer: string): Verdict | undefined =>
  judgementFor(facts, item, finalizer)?.verdict;

export const mayRun = (judgement?: Judgement): boolean =>
  judgement?.verdict === 'running' || judgement?.verdict === 'not visible';

/** It runs, or something shows that it does where unstick cannot see it. */
export const isAtWork = (judgement?: Judgement): boolean =>
  judgement?.verdict === 'running' ||
  (judgement?.verdict === 'not visible' &&
    judgement.doubts.some(({ kind }) => kind === 'write' || kind === 'lease' || kind === 'outsider'));
