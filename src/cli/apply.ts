import { userInfo } from 'node:os';
import { resolve } from 'node:path';
import { withBackupSize } from '../backup/size.ts';
import { checkBackupFile } from '../backup/to-file.ts';
import { hasWork, isRunnable } from '../engine/approval/steps.ts';
import { isVerified } from '../engine/plan/types.ts';
import { handOver } from '../engine/run/look.ts';
import type { Cluster } from '../kube/api/cluster.ts';
import { whoAmI } from '../kube/api/cluster.ts';
import { paragraph } from '../render/document.ts';
import { sayWith } from '../render/json/common.ts';
import { type Applied, applyJson } from '../render/json/plan.ts';
import { planView } from '../render/plan.ts';
import { examine } from '../targets/propose.ts';
import { t } from '../text/text.ts';
import { exitCode, narrate, printJson, withKubectlFlags } from './output.ts';
import { canAsk } from './prompts.ts';
import { type ApplyCommand, firstOffer, layoutOf, type Offered, offerFor, runRounds } from './rounds.ts';
import { commentFor, namespaceOf, suggestions } from './suggestions.ts';

/** Carries out `apply` or `restore`, and gives the exit code. */
export async function apply(cluster: Cluster, command: ApplyCommand): Promise<number> {
  const applied = await planAndRun(cluster, command);
  const suggest = suggestions(command);
  if (command.output === 'json') printJson(withKubectlFlags(applyJson(applied, sayWith(suggest)), suggest));
  if (applied.outcome === 'done') return exitCode.ok;
  return applied.outcome === 'failed' ? exitCode.error : exitCode.unfinished;
}

async function planAndRun(cluster: Cluster, command: ApplyCommand): Promise<Applied> {
  const { targets, output, restoring } = command;
  const backupFile = command.backupTo ? { path: resolve(command.backupTo), saved: new Map() } : undefined;
  // Nothing runs on a cluster that cannot be identified, and no file can be said to be another cluster's.
  if (backupFile && cluster.uid) await checkBackupFile(backupFile.path, cluster);

  const { offered, outcome, inspected } = await firstPlan(cluster, command);
  const { plan } = offered;
  const comment = commentFor(targets, namespaceOf(plan), command.keepData);
  const request = { kind: restoring ? ('restore' as const) : ('apply' as const), plan, comment };
  if (!outcome) {
    return { ...request, ...(await runRounds(cluster, command, offered, { backupFile, inspected })) };
  }
  const view = planView(plan, { layout: layoutOf(command), next: offerFor(command, targets), comment });
  const why = outcome === 'unconfirmed' ? t` There is no terminal to ask in, and ${'--yes'} was not given.` : [];
  narrate(output, view, suggestions(command));
  if (outcome !== 'done') narrate(output, paragraph(t`Nothing was changed.${why}`), {}, '\n');
  return { ...request, outcome, followUps: [], runs: [] };
}

async function firstPlan(cluster: Cluster, command: ApplyCommand) {
  const { targets, restoring, yes, backupTo } = command;
  const defaultNamespace = cluster.namespace ?? 'default';
  const [examined, user] = await Promise.all([
    examine(cluster, targets, { defaultNamespace, restoring, personal: true }),
    whoAmI(cluster),
  ]);
  const offered = firstOffer(examined.plan, command, user ?? userInfo().username);
  const outcome = reasonNotToRun(offered, command);
  // An estimate is for someone who has yet to decide. A run weighs the backup itself, before it changes anything.
  const plan = yes && !outcome ? examined.plan : await withBackupSize(cluster, examined, !!backupTo);
  // What happens while a question stands counts, however quick the answer is.
  return { offered: { ...offered, plan }, outcome, inspected: handOver(yes ? examined : undefined) };
}

function reasonNotToRun({ plan, terms }: Offered, { yes, output }: ApplyCommand): Applied['outcome'] | undefined {
  if (plan.targets.every(isVerified)) return 'done';
  if (!isRunnable(plan)) return 'refused';
  if (!hasWork(plan, terms)) return 'needs-consent';
  return yes || canAsk(output) ? undefined : 'unconfirmed';
}
