import { randomBytes, randomUUID } from 'node:crypto';
import { decideFollowUp } from '../approval/follow-up.ts';
import { approvedSteps, unknownSteps } from '../approval/steps.ts';
import { ticketFor } from '../approval/ticket.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { consentFlags } from '../commands/table.ts';
import type { TargetRequest } from '../commands/target.ts';
import type { TerminalCommand } from '../commands/terminal.ts';
import { usage } from '../commands/usage.ts';
import type { Approval, Terms } from '../model/approval.ts';
import type { Plan } from '../model/plan.ts';
import type { RunRecord } from '../model/record.ts';
import { type Offer, stepNumbers } from '../render/choices.ts';
import { code, type Document, paragraph, section } from '../render/document.ts';
import type { Applied } from '../render/json/run.ts';
import { planView } from '../render/plan.ts';
import { resultView } from '../render/run.ts';
import { run } from '../run/run.ts';
import { advisesAFile } from '../run/store/backup/room.ts';
import { expected, Problem } from '../text/problem.ts';
import { count, type Text, t } from '../text/text.ts';
import { canAsk, confirm } from './confirm.ts';
import { interruptible } from './interrupt.ts';
import { narrate, warn } from './output.ts';
import { liveProgress } from './progress.ts';
import { followUpRequests, stillThere } from './remaining.ts';
import { suggestions } from './suggestions.ts';

export type ApplyCommand = Extract<TerminalCommand, { kind: 'apply' }>;

type RunOptions = NonNullable<Parameters<typeof run>[2]>;

const DEFAULT_TIMEOUT = 10 * 60_000;

export const layoutOf = ({ details }: ApplyCommand) => (details ? 'full' : 'brief');

export const offerFor = (command: ApplyCommand, targets: TargetRequest[]): Offer => ({
  command: `${suggestions(command).apply(targets)}${command.yes || !canAsk(command.output) ? ' --yes' : ''}`,
  allow: consentFlags,
  lead: t`Run this`,
});

/** Shows each plan, asks, and runs it, until the targets are gone or nothing more may be done. */
export async function runRounds(
  cluster: Cluster,
  command: ApplyCommand,
  first: Offered,
  { backupFile, inspected }: Pick<RunOptions, 'backupFile' | 'inspected'>,
) {
  const suggest = suggestions(command);
  const layout = layoutOf(command);
  const show = (document: Document) => narrate(command.output, document, suggest, '\n');
  const runs: RunRecord[] = [];
  const followUps: Plan[] = [];
  const earlier: Terms[] = [];
  const end = (outcome: Applied['outcome'], error?: Text) => ({ outcome, error, runs, followUps });

  let offered = first;
  // Time spent reading a plan does not count.
  let timeLeft = command.timeout ?? DEFAULT_TIMEOUT;
  for (;;) {
    const { id } = offered.terms.ticket;
    show(planView(offered.plan, { id, layout }));
    if (!command.yes && !(await confirm(question(offered), command.output))) {
      show(paragraph(runs.length ? t`Nothing more was changed.` : t`Nothing was changed.`));
      return end('unconfirmed');
    }
    // What happened while the question stood counts, however quick the answer was.
    const isCurrent = offered === first && command.yes;
    const options = { timeout: timeLeft, backupFile, inspected: isCurrent ? inspected : undefined };
    const ran = await runInView(cluster, { ...offered.terms, id: randomUUID() }, options).catch(expected);
    if (ran instanceof Problem) {
      if (!runs.length) throw ran;
      // An error by itself would hide from a script what the earlier runs changed.
      warn(t`unstick: ${ran.text}`, suggest);
      return end(ran.kind === 'unreadable' ? 'blocked' : 'failed', ran.text);
    }
    const { result, stopped, took } = ran;
    runs.push(result.record);
    earlier.push(offered.terms);
    timeLeft -= took;
    const kept = backupFile?.path ?? id;
    const told = { backup: suggest.backup(kept), restore: suggest.restore(kept), unfolded: true };
    if (result.kind !== 'ran' || result.attempt.outcome === 'done') {
      show(resultView(result, told));
      return end(result.kind === 'ran' ? 'done' : 'interrupted');
    }

    const { attempt, followUp } = result;
    if (followUp) followUps.push(followUp);
    // The same command would be refused again.
    const again = advisesAFile(attempt.error) ? { ...command, backupTo: `unstick-${id}.backup` } : command;
    const remaining = stillThere(command.targets, attempt);
    const next = decideFollowUp(result, { by: command.yes ? '--yes' : 'prompt', id: newId(), earlier });
    // The next apply numbers its steps anew, so the same --skip could run the very step that was refused.
    const repeatable = !followUp && !command.skip.length;
    show(resultView(result, { ...told, again: repeatable ? offerFor(again, remaining) : undefined }));
    if (next.kind === 'continue' && !stopped && timeLeft > 0) {
      offered = next;
      continue;
    }
    if (followUp) {
      const offer = offerFor(again, followUpRequests(remaining, followUp));
      show(planView(followUp, { layout, byline: t`what remains`, next: offer }));
    } else if (!repeatable) {
      const advice = paragraph(t`To continue, plan again and skip by the new step numbers:`);
      show(section('Next', [...advice, ...code([suggest.plan(remaining)])]));
    }
    return end(attempt.outcome === 'running' ? 'interrupted' : attempt.outcome, attempt.error);
  }
}

async function runInView(cluster: Cluster, approval: Approval, options: RunOptions) {
  const progress = liveProgress();
  const started = Date.now();
  try {
    return await interruptible(async (signal) => {
      const result = await run(cluster, approval, { ...options, signal, onProgress: progress.update });
      return { result, stopped: signal.aborted, took: Date.now() - started };
    });
  } finally {
    progress.stop();
  }
}

/** One plan of an `apply`, with the approval that its flags amount to. */
export interface Offered {
  plan: Plan;
  terms: Terms;
}

const newId = () => randomBytes(4).toString('hex');

export function firstOffer(plan: Plan, { consent, skip }: Pick<Terms, 'consent' | 'skip'>, user: string): Offered {
  const unknown = unknownSteps(plan.steps, skip);
  if (unknown.length) {
    const size = count(plan.steps.length, 'step');
    throw usage(t`Cannot skip ${stepNumbers(unknown)}: the plan has ${size}. ${'unstick plan'} lists them.`);
  }
  const people = { requestedBy: [user], approvedBy: [user], source: 'terminal' };
  return { plan, terms: { ticket: ticketFor(newId(), plan), consent, skip, ...people } };
}

function question({ plan: { steps, cluster }, terms }: Offered): Text {
  const approved = approvedSteps(steps, terms.consent, terms.skip).map(({ number }) => number);
  if (!approved.length) return t`Wait and verify on ${cluster.name}?`;
  return t`Run ${approved.length < steps.length ? t`only ` : []}${stepNumbers(approved)} on ${cluster.name}?`;
}
