import { userInfo } from 'node:os';
import { resolve } from 'node:path';
import { hasWork, isRunnable } from '../approval/steps.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { whoAmI } from '../cluster/identity.ts';
import { isVerified } from '../model/plan.ts';
import { paragraph } from '../render/document.ts';
import { sayWith } from '../render/json/common.ts';
import { type Applied, applyJson } from '../render/json/run.ts';
import { planView } from '../render/plan.ts';
import { checkBackupFile } from '../run/store/backup/file.ts';
import { t } from '../text/text.ts';
import { withBackupSize } from '../workflow/backup-size.ts';
import { examine } from '../workflow/propose.ts';
import { commentFor, namespaceOf } from './comment.ts';
import { canAsk } from './confirm.ts';
import { exitCode, narrate, printJson, withKubectlFlags } from './output.ts';
import { type ApplyCommand, firstOffer, layoutOf, type Offered, offerFor, runRounds } from './rounds.ts';
import { suggestions } from './suggestions.ts';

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

  const defaultNamespace = cluster.namespace ?? 'default';
  const [examined, user] = await Promise.all([
    examine(cluster, targets, { defaultNamespace, restoring, personal: true }),
    whoAmI(cluster),
  ]);
  const offered = firstOffer(examined.plan, command, user ?? userInfo().username);
  const outcome = reasonNotToRun(offered, command);
  // An estimate is for someone who has yet to decide. A run weighs the backup itself, before it changes anything.
  const plan = command.yes && !outcome ? examined.plan : await withBackupSize(cluster, examined, !!backupFile);
  const comment = commentFor(targets, namespaceOf(plan));
  const request = { kind: restoring ? ('restore' as const) : ('apply' as const), plan, comment };
  if (!outcome) {
    return {
      ...request,
      ...(await runRounds(cluster, command, { ...offered, plan }, { backupFile, inspected: examined })),
    };
  }
  const view = planView(plan, { layout: layoutOf(command), next: offerFor(command, targets), comment });
  const why = outcome === 'unconfirmed' ? t` There is no terminal to ask in, and ${'--yes'} was not given.` : [];
  narrate(output, view, suggestions(command));
  if (outcome !== 'done') narrate(output, paragraph(t`Nothing was changed.${why}`), {}, '\n');
  return { ...request, outcome, followUps: [], runs: [] };
}

function reasonNotToRun({ plan, terms }: Offered, { yes, output }: ApplyCommand) {
  if (plan.targets.every(isVerified)) return 'done';
  if (!isRunnable(plan)) return 'refused';
  if (!hasWork(plan, terms)) return 'needs-consent';
  return yes || canAsk(output) ? undefined : 'unconfirmed';
}
