import { randomBytes, randomUUID } from 'node:crypto';
import { userInfo } from 'node:os';
import { type Approval, ticketFor } from '../model/approval.ts';
import { consentFlags } from '../model/command/table.ts';
import type { TerminalCommand } from '../model/command.ts';
import type { Plan } from '../model/plan.ts';
import { Problem } from '../model/problem.ts';
import type { Attempt } from '../model/record.ts';
import type { RunResult } from '../model/run.ts';
import { count, t } from '../model/text.ts';
import { stepNumbers } from '../render/choices.ts';
import { type Document, paragraph } from '../render/document.ts';
import { planView } from '../render/plan.ts';
import { resultView } from '../render/run.ts';
import type { Cluster } from '../workflow/cluster.ts';
import { followUpApproval, unattendedFollowUp } from '../workflow/follow-up.ts';
import { whoAmI } from '../workflow/identity.ts';
import { propose } from '../workflow/propose.ts';
import { run } from '../workflow/run.ts';
import { canAsk, confirm } from './confirm.ts';
import { interruptible } from './interrupt.ts';
import { exitCode, print } from './output.ts';
import { liveProgress } from './progress.ts';
import { suggestions } from './spelling.ts';

type Apply = Extract<TerminalCommand, { kind: 'apply' }>;

interface Round {
  plan: Plan;
  approval: Approval;
}

const DEFAULT_TIMEOUT = 10 * 60_000;

const newId = () => randomBytes(4).toString('hex');

export async function apply(cluster: Cluster, command: Apply): Promise<number> {
  const suggest = suggestions(command);
  const offer = {
    command: `${suggest.apply(command.targets)}${command.yes || !canAsk() ? ' --yes' : ''}`,
    allow: consentFlags,
    lead: t`Run this`,
  };
  const layout = command.details ? 'full' : 'brief';
  let shown = false;
  function show(document: Document) {
    if (shown) process.stdout.write('\n');
    shown = true;
    print(document, suggest);
  }

  const [plan, user] = await Promise.all([
    propose(cluster, command.targets, { defaultNamespace: cluster.namespace ?? 'default' }),
    whoAmI(cluster),
  ]);
  const first = { plan, approval: approvalOf(plan, command, user ?? userInfo().username) };
  const mayRun = command.yes || canAsk();
  if (isFinished(plan) || !hasWork(first) || !mayRun) {
    show(planView(plan, { layout, next: offer }));
    if (isFinished(plan)) return exitCode.ok;
    show(
      paragraph(
        t`Nothing was changed.${hasWork(first) ? t` There is no terminal to ask in, and ${'--yes'} was not given.` : []}`,
      ),
    );
    return exitCode.unfinished;
  }

  // Time spent reading a plan does not count.
  let timeLeft = command.timeout ?? DEFAULT_TIMEOUT;
  const approvals: [Approval, ...Approval[]] = [first.approval];
  for (let round: Round = first; ; ) {
    const { id } = round.approval.ticket;
    show(planView(round.plan, { id, layout }));
    if (!command.yes && !(await confirm(question(round)))) {
      show(paragraph(round === first ? t`Nothing was changed.` : t`Nothing more was changed.`));
      return exitCode.unfinished;
    }
    const started = Date.now();
    const result = await runShowingProgress(cluster, round.approval, timeLeft);
    timeLeft -= Date.now() - started;

    const attempt = result.kind === 'cancelled' ? undefined : result.attempt;
    const followUp = result.kind === 'ran' ? result.followUp : undefined;
    const stopped = attempt?.outcome === 'interrupted' || !followUp;
    show(resultView(result, { again: stopped ? offer : undefined, backup: suggest.backup(id), unfolded: true }));
    if (attempt?.outcome === 'done') return exitCode.ok;
    if (attempt && followUp && !stopped) {
      const next =
        timeLeft > 0 && attempt.outcome === 'blocked' && nextRound(approvals, attempt, followUp, command.yes);
      if (next) {
        round = next;
        approvals.push(next.approval);
        continue;
      }
      show(planView(followUp, { layout, byline: t`what remains`, next: offer }));
    }
    return attempt?.outcome === 'failed' ? exitCode.error : exitCode.unfinished;
  }
}

function approvalOf(plan: Plan, { consent, skip }: Apply, user: string): Approval {
  const unknown = skip.filter((number) => !plan.steps.some((step) => step.number === number));
  if (unknown.length) {
    const size = count(plan.steps.length, 'step');
    throw new Problem(
      t`Cannot skip ${stepNumbers(unknown)}: the plan has ${size}. ${'unstick plan'} lists them.`,
      'usage',
    );
  }
  const people = { requestedBy: [user], approvedBy: [user] };
  return { id: randomUUID(), ticket: ticketFor(newId(), plan), consent, skip, source: 'terminal', ...people };
}

function nextRound(earlier: [Approval, ...Approval[]], last: Attempt, plan: Plan, yes: boolean): Round | undefined {
  const approval = yes ? unattendedFollowUp(earlier, last, plan, newId()) : followUpApproval(earlier, plan, newId());
  return approval && plan.steps.length && hasWork({ plan, approval }) ? { plan, approval } : undefined;
}

function approvedSteps({ plan, approval: { consent, skip } }: Round): number[] {
  return plan.steps
    .filter(({ number, needs }) => !skip.includes(number) && needs.every((flag) => consent.includes(flag)))
    .map(({ number }) => number);
}

/** Optional steps alone are not worth a run while others lack consent. */
function hasWork(round: Round): boolean {
  const { steps, waits } = round.plan;
  const approved = approvedSteps(round);
  const needed = steps.filter(({ optional }) => !optional);
  return needed.length ? needed.some(({ number }) => approved.includes(number)) : approved.length + waits.length > 0;
}

const isFinished = ({ targets, steps }: Plan): boolean =>
  !steps.length &&
  targets.every(({ state, unverified }) => !/^(live|deleting|stranded)$/.test(state) && !unverified.length);

function question(round: Round) {
  const { steps, cluster } = round.plan;
  const approved = approvedSteps(round);
  if (!approved.length) return t`Wait and verify on ${cluster.name}?`;
  return t`Run ${approved.length < steps.length ? t`only ` : []}${stepNumbers(approved)} on ${cluster.name}?`;
}

async function runShowingProgress(cluster: Cluster, approval: Approval, timeout: number): Promise<RunResult> {
  const progress = liveProgress();
  try {
    return await interruptible((signal) => run(cluster, approval, { timeout, signal, onProgress: progress.update }));
  } finally {
    progress.stop();
  }
}
