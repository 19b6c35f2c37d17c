import type { Plan } from '../engine/plan/types.ts';
import { inComment } from '../render/markdown.ts';
import { verbs } from '../syntax/comment-table.ts';
import { KEPT, LEFTOVERS } from '../syntax/leftovers.ts';
import { builtInType } from '../syntax/names.ts';
import type { TargetRequest } from '../syntax/target.ts';
import type { Connection } from '../syntax/terminal.ts';
import { keepDataWords, spellDuration } from '../syntax/values.ts';
import { flag, targetArguments } from '../syntax/words.ts';
import { commandLine } from '../text/text.ts';

/** Commands to suggest. Each repeats the caller's choice of cluster, so that pasting one cannot aim at another. */
export function suggestions({
  kubeconfig,
  context,
  stuckAfter,
  allowKubeSystem,
  backupTo,
  keepData,
}: Connection & { backupTo?: string }) {
  const cluster = [...flag('--kubeconfig', kubeconfig), ...flag('--context', context)];
  const inSystem = allowKubeSystem ? ['--allow-kube-system'] : [];
  const rules = [
    ...flag('--stuck-after', stuckAfter === undefined ? undefined : spellDuration(stuckAfter)),
    ...inSystem,
  ];
  const keeping = keepDataWords(keepData);
  const line = (...words: string[]) => commandLine(['unstick', ...words]);
  const restore = (idOrFile: string, namespace?: string) =>
    line('restore', idOrFile, ...flag('-n', namespace), ...cluster, ...inSystem);
  /** That command shows its plan before it asks, and is the only one that takes a file. */
  const asRestore = ([first, ...others]: TargetRequest[]) =>
    first?.kind === 'restore' && !others.length ? restore(first.name, first.namespace) : undefined;
  return {
    kubectlFlags: cluster,
    request: (target: string[]) =>
      // Leftovers belong to no namespace, and nobody has begun to delete them. The command shows its plan and asks.
      target[0] === LEFTOVERS
        ? line('apply', ...target, '--delete', ...(target[1] === KEPT ? [] : ['--force']), ...cluster, ...rules)
        : line('plan', ...target, ...keeping, ...cluster, ...rules),
    plan: (targets: TargetRequest[]) =>
      asRestore(targets) ?? line('plan', ...targetArguments(targets), ...keeping, ...cluster, ...rules),
    apply: (targets: TargetRequest[]) =>
      asRestore(targets) ??
      line('apply', ...targetArguments(targets), ...keeping, ...cluster, ...rules, ...flag('--backup-to', backupTo)),
    restore,
    tick: line('leftovers', ...cluster, '--tick'),
    backup: (idOrFile: string) => line('backup', idOrFile, ...cluster),
  };
}

/** The GitHub comment that asks for the same targets. A comment has no context, so it names the context's `namespace`. */
export function commentFor(
  requests: TargetRequest[],
  namespace: string | undefined,
  keepData?: number,
): string | undefined {
  // A backup file is on this machine only.
  if (requests.some((request) => request.kind === 'restore' && request.file)) return undefined;
  const placed = requests.map((request) =>
    'type' in request && builtInType(request.type) !== 'namespaces'
      ? { ...request, namespace: request.namespace ?? namespace }
      : request,
  );
  const words = [...targetArguments(placed), ...keepDataWords(keepData)];
  // Operators have types such as `plan` and `scan`.
  const isMistakable = ['plan', ...verbs].includes(words[0]?.toLowerCase() ?? '');
  return inComment(isMistakable ? ['plan', ...words] : words);
}

/** Where a request that named no namespace turned out to be. */
export const namespaceOf = ({ targets }: Plan): string | undefined =>
  targets.find(({ target }) => target.namespace)?.target.namespace;
