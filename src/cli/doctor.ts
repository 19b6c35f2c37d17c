import { type AppCredentials, appCredentials, signingKey } from '../config/app.ts';
import {
  type ClusterConfig,
  clusterAccess,
  clusterConfig,
  clusterRules,
  loadOperatorConfig,
  type OperatorConfig,
} from '../config/operator.ts';
import type { Environment } from '../environment.ts';
import type { Cluster } from '../kube/api/cluster.ts';
import { openCluster } from '../kube/api/open.ts';
import { checkNamespaceRules } from '../previews/management.ts';
import { type Aim, aimed, byClusterName } from '../render/choices.ts';
import { inline, type Printing, paragraph, section, strong, table } from '../render/document.ts';
import { inComment } from '../render/markdown.ts';
import { checkCluster } from '../scan/health.ts';
import { scanHazards } from '../scan/scan.ts';
import type { Check, Scan } from '../scan/types.ts';
import { sameName } from '../syntax/names.ts';
import { usage } from '../syntax/table.ts';
import type { TerminalCommand } from '../syntax/terminal.ts';
import { count, list, Problem, t, words } from '../text/text.ts';
import { aimAtContext, connect } from './connect.ts';
import { print } from './output.ts';

type Command = Extract<TerminalCommand, { kind: 'doctor' }>;
type Section = [heading: string, checks: Promise<Check[]>, printing?: Printing];
type CheckApp = (app: AppCredentials, config: OperatorConfig, env: Environment) => Promise<Check[]>;

/**
 * Checks what `UNSTICK_CONFIG` describes or, without it, the caller's own cluster. Resolves to the exit code.
 * `checkApp` is handed in because the two front ends do not import each other.
 */
export async function doctor(command: Command, env: Environment, checkApp: CheckApp): Promise<number> {
  const own = command.kubeconfig || command.context;
  if (own && command.cluster) {
    throw usage(t`Give ${'--cluster'} for a configured cluster or ${'--context'} for your own, not both.`);
  }
  const sections: Section[] =
    command.cluster || (env.UNSTICK_CONFIG && !own)
      ? configuredSections(await loadOperatorConfig(env), command, env, checkApp)
      : [
          [
            'Your cluster',
            clusterChecks(() => connect(command, env), aimAtContext(command), command).catch(asFailedCheck),
          ],
        ];

  let failed = 0;
  for (const [heading, pending, printing] of sections) {
    const checks = await pending;
    failed += checks.filter(({ ok }) => !ok).length;
    const rows = checks.map(({ ok, text }) => [ok ? words('ok') : strong(words('FIX')), text]);
    print(section(heading, table(['', ''], rows)), printing);
  }
  print(paragraph(failed ? inline`${strong(count(failed, 'thing'))} to fix.` : t`Nothing to fix.`));
  return failed ? 1 : 0;
}

function configuredSections(config: OperatorConfig, command: Command, env: Environment, checkApp: CheckApp): Section[] {
  const names = Object.keys(config.clusters);
  const chosen = names.filter((name) => !command.cluster || sameName(name, command.cluster));
  if (!chosen.length) {
    throw usage(t`No cluster is named ${command.cluster ?? ''}. The configuration has ${list(names, 20)}.`);
  }
  const clusters = chosen.map((name): Section => {
    const readOnly = command.readOnly || !!config.clusters[name]?.readOnly;
    const open = async () => openCluster(await clusterAccess(config, name, env), clusterRules(config, name));
    return [
      `Cluster ${name}`,
      clusterChecks(open, byClusterName(name), { readOnly, fix: command.fix }, clusterConfig(config, name)).catch(
        asFailedCheck,
      ),
      { request: inComment },
    ];
  });
  return [
    ['Configuration', Promise.resolve(configChecks(config))],
    ...clusters,
    ['GitHub App', appChecks(config, env, checkApp).catch(asFailedCheck)],
  ];
}

function configChecks({ clusters }: OperatorConfig): Check[] {
  const unreachable = Object.entries(clusters).filter(([, { allow, etcd }]) => allow.includes('etcd') && !etcd);
  return [
    { ok: true, text: t`It is valid, and has ${count(Object.keys(clusters).length, 'cluster')}.` },
    ...unreachable.map(([name]) => ({
      ok: false,
      text: t`${name} allows ${'etcd'} steps and has no way to etcd. Add its ${'etcd'} setting, or take it out of ${'allow'}.`,
    })),
  ];
}

async function clusterChecks(
  open: () => Promise<Cluster>,
  aim: Aim,
  { readOnly, fix }: { readOnly: boolean; fix: boolean },
  settings?: ClusterConfig,
) {
  const cluster = await open();
  // A cluster that is for plans only is not written to, even to mend it.
  const health = checkCluster(cluster, { readOnly, fix: fix && !readOnly });
  const rules = settings ? checkNamespaceRules(cluster, settings).catch(asFailedCheck) : [];
  const hazards = scanHazards(cluster).then((found) => hazardChecks(aimed(found, aim)), asFailedCheck);
  return (await Promise.all([health, rules, hazards]).finally(() => cluster.close())).flat();
}

function hazardChecks({ hazards, notes }: Pick<Scan, 'hazards' | 'notes'>): Check[] {
  const found = hazards.map(({ summary, advice: { text, commands } }) => ({
    ok: false,
    text: t`${summary} ${text}${commands.length ? t` · ${list(commands)}` : []}`,
  }));
  const none = { ok: true, text: t`Nothing was found that will make a deletion hang.` };
  return [...(found.length ? found : [none]), ...notes.map((text) => ({ ok: true, text }))];
}

async function appChecks(config: OperatorConfig, env: Environment, checkApp: CheckApp): Promise<Check[]> {
  if (!env.APP_ID && !env.PRIVATE_KEY && !env.PRIVATE_KEY_PATH) {
    return [{ ok: true, text: t`Not checked, since ${'APP_ID'} is not set. The Action needs no App.` }];
  }
  const app = await appCredentials(env);
  signingKey(env, app);
  return checkApp(app, config, env);
}

/** One thing that is wrong must not hide the others. */
const asFailedCheck = (error: unknown): Check[] => [
  { ok: false, text: error instanceof Problem ? error.text : t`The check failed: ${String(error)}` },
];
