import type { Environment } from '../environment.ts';
import type { Cluster } from '../kube/api/cluster.ts';
import { ApiError, lacksPermission } from '../kube/api/errors.ts';
import { sayWith } from '../render/json/common.ts';
import { planJson } from '../render/json/plan.ts';
import { planView } from '../render/plan.ts';
import { consentFlags } from '../syntax/table.ts';
import type { TerminalCommand } from '../syntax/terminal.ts';
import { propose } from '../targets/propose.ts';
import { Problem } from '../text/text.ts';
import { apply } from './apply.ts';
import { connect } from './connect.ts';
import { exitCode, printAs, report } from './output.ts';
import { commentFor, namespaceOf, suggestions } from './suggestions.ts';

type Command<Kind> = Extract<TerminalCommand, { kind: Kind }>;

/** Carries out a command that names targets, and gives the exit code. Rights in one namespace are enough to plan. */
export async function planOrApply(command: Command<'plan' | 'apply'>, env: Environment): Promise<number> {
  let cluster: Cluster | undefined;
  try {
    // Markdown is made to be posted.
    cluster = await connect({ ...command, evenUnidentified: true, quoteLogs: command.output !== 'markdown' }, env);
    // Loaded late, so that a terminal without a configuration starts no slower.
    if (env.UNSTICK_CONFIG?.trim()) cluster = await (await import('./protected.ts')).withProtected(cluster, env);
    return await (command.kind === 'plan' ? plan(cluster, command) : apply(cluster, command));
  } catch (error) {
    const isUnreadable = error instanceof Problem && error.kind === 'unreadable';
    const lacksRights = (isUnreadable && cluster?.uid === '') || (error instanceof ApiError && lacksPermission(error));
    const comment = lacksRights
      ? commentFor(command.targets, cluster?.namespace ?? 'default', command.keepData)
      : undefined;
    const code = report(error, { ...suggestions(command), comment });
    // A deletion that is refused for a failed read is unfinished, wherever that read was.
    return command.kind === 'apply' && isUnreadable ? exitCode.unfinished : code;
  } finally {
    await cluster?.close();
  }
}

async function plan(cluster: Cluster, command: Command<'plan'>): Promise<number> {
  const { targets, output, details } = command;
  const suggest = suggestions(command);
  const planned = await propose(cluster, targets, { defaultNamespace: cluster.namespace ?? 'default', personal: true });
  const comment = commentFor(targets, namespaceOf(planned), command.keepData);
  const next = { command: suggest.apply(targets), allow: consentFlags };
  const inTerminal = details ? 'full' : 'summary';
  const view = planView(planned, { layout: output === 'markdown' ? 'folded' : inTerminal, next, comment });
  printAs(output, view, planJson(planned, { ...next, comment }, sayWith(suggest)), suggest);
  return exitCode.ok;
}
