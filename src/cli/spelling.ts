import type { Connection } from '../model/command/terminal.ts';
import { quote } from '../model/shell.ts';
import type { TargetRequest } from '../model/target.ts';

const flag = (name: string, value: string | undefined) => (value === undefined ? [] : [name, value]);

/** The words that parse back to these requests, which came from one command line and so share their flags. */
export function targetArguments(requests: TargetRequest[]): string[] {
  const pairs = requests.flatMap((request) => {
    if (request.kind === 'release') return [{ type: 'helm', name: request.name }];
    return request.kind === 'named' ? request.names.map((name) => ({ type: request.type, name })) : [];
  });
  const selected = requests.filter((request) => request.kind === 'selected');
  const types = [...new Set([...pairs, ...selected].map(({ type }) => type))];
  const selector = selected[0]?.selector;
  const release = requests.find((request) => request.kind === 'release');
  return [
    ...(types.length > 1 && pairs.length
      ? pairs.map(({ type, name }) => `${type}/${name}`)
      : [types.join(), ...pairs.map(({ name }) => name)]),
    ...(selected.length && !selector ? ['--all'] : flag('-l', selector)),
    ...flag('-n', requests[0]?.namespace),
    ...flag('--tiller-namespace', release?.tillerNamespace),
    ...(release?.noHooks ? ['--no-hooks'] : []),
    ...(release?.keepHistory ? ['--keep-history'] : []),
    ...(release?.unlock ? ['--unlock'] : []),
  ];
}

/** Commands to suggest. Each repeats the caller's choice of cluster, so that pasting one cannot aim at another. */
export function suggestions({ kubeconfig, context, stuckAfter }: Connection) {
  const cluster = [...flag('--kubeconfig', kubeconfig), ...flag('--context', context)];
  const rules = flag('--stuck-after', stuckAfter === undefined ? undefined : spelled(stuckAfter));
  const line = (...words: string[]) => ['unstick', ...words].map(quote).join(' ');
  return {
    request: (target: string) => line('plan', ...target.split(' '), ...cluster, ...rules),
    plan: (targets: TargetRequest[]) => line('plan', ...targetArguments(targets), ...cluster, ...rules),
    apply: (targets: TargetRequest[]) => line('apply', ...targetArguments(targets), ...cluster, ...rules),
    backup: (id: string) => line('backup', id, ...cluster),
  };
}

const spelled = (milliseconds: number): string =>
  milliseconds && milliseconds % 60_000 === 0 ? `${milliseconds / 60_000}m` : `${milliseconds / 1000}s`;
