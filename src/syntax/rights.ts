import { unique } from '../collections.ts';
import { systemNamespaces } from '../kube/builtins.ts';
import { matchesGlob } from '../text/glob.ts';
import { commandLine, t } from '../text/text.ts';
import type { Line } from './line.ts';
import { typed, usage } from './table.ts';

/** A level of rights, as `init` is asked for it. */
export interface Rights {
  readOnly: boolean;
  noSecrets: boolean;
  /** The only namespaces that may be changed, with `*` as a wildcard. Empty when there is no such limit. */
  namespaces: string[];
}

const PATTERN = /^[a-z0-9*]([a-z0-9*-]{0,61}[a-z0-9*])?$/;

export function rightsIn(line: Line): Rights {
  const [readOnly, noSecrets] = [line.on('read-only'), line.on('no-secrets')];
  const given = line.values('namespaces');
  if (noSecrets && given.length) {
    throw usage(
      t`A run backs up Secrets, so ${'--namespaces'} does not go with ${'--no-secrets'}. Leave one of them out.`,
    );
  }
  if (noSecrets && !readOnly) {
    throw usage(t`A run backs up Secrets, so ${'--no-secrets'} is only for plans. Add ${'--read-only'}.`);
  }
  if (readOnly && given.length) {
    throw usage(t`${'--namespaces'} limits changes, and ${'--read-only'} allows none. Leave one of them out.`);
  }
  return { readOnly, noSecrets, namespaces: unique(given.flatMap(patternsIn)) };
}

function patternsIn(value: string): string[] {
  // Quotes arrive when they are curly, or the shell is cmd.exe.
  const words = value.toLowerCase().split(/[\s,'"\u2018\u2019\u201c\u201d]+/);
  const patterns = words.some(Boolean) ? words.filter(Boolean) : [value];
  for (const pattern of patterns) {
    if (!PATTERN.test(pattern)) {
      throw usage(
        t`${typed(pattern)} is not a namespace's name. The only wildcard is ${'*'}, as in ${"--namespaces 'shop-pr-*'"}.`,
      );
    }
    const system = systemNamespaces.find((name) => matchesGlob(pattern, name));
    if (system) {
      throw usage(
        t`${pattern} covers the system namespace ${system}. Give a narrower pattern, as in ${"--namespaces 'shop-pr-*'"}.`,
      );
    }
  }
  return patterns;
}

/** The command that grants a level. */
export function grantCommand({ readOnly, noSecrets, namespaces }: Rights): string {
  const level = [
    ...(readOnly ? ['--read-only'] : []),
    ...(noSecrets ? ['--no-secrets'] : []),
    ...(namespaces.length ? ['--namespaces', namespaces.join()] : []),
  ];
  return `${commandLine(['unstick', 'init', '--rbac', ...level])} | kubectl apply -f -`;
}
