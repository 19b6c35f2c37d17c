import { randomBytes, randomUUID } from 'node:crypto';
import { advisesAFile } from '../backup/size.ts';
import { unique } from '../collections.ts';
import { decideFollowUp } from '../engine/approval/follow-up.ts';
import { approvedSteps, ticketFor, unknownSteps } from '../engine/approval/steps.ts';
import type { Approval, Terms } from '../engine/approval/types.ts';
import { isVerified, type Plan } from '../engine/plan/types.ts';
import { run } from '../engine/run/run.ts';
import type { Cluster } from '../kube/api/cluster.ts';
import type { Attempt, RunRecord } from '../records/types.ts';
import { type Offer, stepNumbers } from '../render/choices.ts';
import { code, type Document, paragraph, section } from '../render/document.ts';
import type { Applied } from '../render/json/plan.ts';
import { planView } from '../render/plan.ts';
import { resultView } from '../render/run.ts';
import { historyMatcher } from '../syntax/history.ts';
import { spells } from '../syntax/names.ts';
import { consentFlags, usage } from '../syntax/table.ts';
import type { TargetRequest } from '../syntax/target.ts';
import type { TerminalCommand } from '../syntax/terminal.ts';
import { asRequest, readTargetWords } from '../syntax/words.ts';
import { count, expected, Problem, type Text, t } from '../text/text.ts';
import { exitCode, narrate, warn } from './output.ts';
import { canAsk, confirm, liveProgress } from './prompts.ts';
import { suggestions } from './suggestions.ts';

export type ApplyCommand = Extract<TerminalCommand, { kind: 'apply' }>;

type RunOptions = NonNullable<Parameters<typeof run>[2]>;

const DEFAULT_TIMEOUT = 10 * 60_000;

export const layoutOf = ({ details }: ApplyCommand) => (details ? 'full' : 'brief');

export const offerFor = (command: ApplyCommand, targets: TargetRequest[]): Offer => ({
  command: `${suggestions(command).apply(targets)}${command.yes || !canAsk(command.output) ? ' --yes' : ''}`,
  allow: consentFlags,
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
    const options = { timeout: timeLeft, backupFile, inspected: offered === first ? inspected : undefined };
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

const signals = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** While the work lasts, a signal asks it to stop cleanly, and a later one ends the process at once. */
async function interruptible<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  let askedAt = 0;
  function onSignal() {
    if (!controller.signal.aborted) {
      askedAt = Date.now();
      process.stderr.write('\n');
      warn(t`Stopping, and putting back whatever was borrowed. Ctrl-C again quits at once.`);
      controller.abort();
    } else if (Date.now() - askedAt > 1000) {
      // One Ctrl-C can arrive twice: from the terminal, and from a wrapper such as npx that passes it on.
      warn(t`Quit. ${'unstick doctor --fix'} puts back anything that is still borrowed.`);
      process.exit(exitCode.unfinished);
    }
  }
  for (const signal of signals) process.on(signal, onSignal);
  try {
    return await work(controller.signal);
  } finally {
    for (const signal of signals) process.off(signal, onSignal);
  }
}

// The targets of the command that continues an `apply` which did not finish.

/** The requests without the names that have gone: asking for one again would be refused, or aim at its successor. */
export function stillThere(requests: TargetRequest[], { targets }: Pick<Attempt, 'targets'>): TargetRequest[] {
  const types = unique(targets.map(({ words }) => readTargetWords(words).type));
  const open = targets.filter(({ outcome }) => outcome === 'remains' || outcome === 'unverified');
  const rest = requests.flatMap((request): TargetRequest[] => {
    if (request.kind === 'selected') return [request];
    const asksFor = historyMatcher({ target: [request] }, (spelled) => types.find((type) => spells(spelled, type)));
    const names = open.flatMap(({ words }) => (asksFor([words], []) ? [readTargetWords(words).name] : []));
    if (!names.length) return [];
    return [request.kind === 'named' ? { ...request, names: unique(names) } : request];
  });
  return rest.length ? rest : requests;
}

/** What to ask for to get a follow-up plan again. One command has one namespace, so it may not name all orphans. */
function followUpRequests(remaining: TargetRequest[], { targets }: Plan): TargetRequest[] {
  const open = targets.filter((target) => !isVerified(target));
  const orphans = open.flatMap((target) => target.orphans ?? []);
  if (!orphans.length) return remaining;
  const all = [...open.flatMap(({ target, orphans }) => (orphans ? [] : target)), ...orphans];
  const namespace = all.find((target) => target.namespace)?.namespace;
  return all
    .filter((target) => !target.namespace || target.namespace === namespace)
    .map((target) => ({ ...asRequest(target), namespace }));
}
