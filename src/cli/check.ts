import { relative, resolve } from 'node:path';
import { manifestParser } from '../check/build/manifests.ts';
import { inWorkspace } from '../check/build/programs.ts';
import { gitIn } from '../check/files/git.ts';
import { leadsOut, merged, pathOf, type Tree, textOf, withoutLinks } from '../check/files/tree.ts';
import { forecast } from '../check/forecast.ts';
import { removalsBy } from '../check/removals.ts';
import type { Change } from '../check/types.ts';
import { POLICY_FILE, Policy } from '../config/policy.ts';
import { parseConfig } from '../config/yaml.ts';
import { type Environment, readNamedFile } from '../environment.ts';
import type { Cluster } from '../kube/api/cluster.ts';
import { createReader } from '../kube/reader/reader.ts';
import { checkJson, checkReport } from '../render/check.ts';
import { withSectionsFolded } from '../render/document.ts';
import { sayWith } from '../render/json/common.ts';
import { sameName } from '../syntax/names.ts';
import { usage } from '../syntax/table.ts';
import type { TerminalCommand } from '../syntax/terminal.ts';
import { list, Problem, t, unlessProblem } from '../text/text.ts';
import { connect } from './connect.ts';
import { exitCode, printAs, report } from './output.ts';
import { suggestions } from './suggestions.ts';

type Command = Extract<TerminalCommand, { kind: 'check' }>;
type Input = { change: Change; paths?: string[] };

/** `unstick check`. Gives the exit code. */
export async function check(command: Command, env: Environment): Promise<number> {
  const suggest = suggestions(command);
  let cluster: Cluster | undefined;
  try {
    const { sides, namespace, output } = command;
    const { change, paths } = 'base' in sides ? checkout(command, sides.base, env) : await renderedElsewhere(sides);
    cluster = await connect({ ...command, evenUnidentified: true }, env);
    if (env.UNSTICK_CONFIG?.trim()) cluster = await (await import('./protected.ts')).withProtected(cluster, env);
    const reader = await createReader(cluster);
    const removals = await inWorkspace(env, (workspace) => removalsBy(reader, change, { paths, namespace }, workspace));
    const found = await forecast(reader, removals);
    // Markdown is made to be posted.
    const result = checkReport(found, output === 'text');
    const details = output === 'markdown' ? withSectionsFolded(result.details ?? []) : (result.details ?? []);
    printAs(output, [...result.summary, ...details], checkJson(found, result, sayWith(suggest)), suggest);
    return result.isClear ? exitCode.ok : exitCode.unfinished;
  } catch (error) {
    return report(error, suggest);
  } finally {
    await cluster?.close();
  }
}

async function renderedElsewhere(files: { before: string; after: string }): Promise<Input> {
  const parse = manifestParser();
  const read = async (on: 'before' | 'after') => {
    const text = await readNamedFile(files[on], t`${`--${on}`}`);
    const objects = parse(text, files[on]);
    // A diff or an error message in its place would pass for a side that has nothing.
    if (objects.length || !/^[^#\s-]/m.test(text)) return objects;
    throw usage(
      t`${files[on]} holds no Kubernetes objects. Give the output of a renderer, such as ${'kustomize build'}.`,
    );
  };
  const given = { before: await read('before'), after: await read('after') };
  return { change: { before: new Map(), after: new Map(), urls: [], treeAt: async () => new Map(), given } };
}

/** The working files, merged into the base as a pull request would be. */
function checkout({ paths, cluster }: Command, base: string, env: Environment): Input {
  const top = unlessProblem(() => gitIn(process.cwd(), env).text('rev-parse', '--show-toplevel'));
  if (!top) {
    throw usage(
      t`This is not a Git checkout, or Git is not installed. For rendered files: ${'unstick check --before FILE --after FILE'}.`,
    );
  }
  const git = gitIn(top, env);
  const commitOf = (name: string) =>
    unlessProblem(() => git.text('rev-parse', '--verify', '--end-of-options', `${name}^{commit}`));
  const commit = commitOf(base);
  if (!commit) {
    throw usage(
      t`${base} is not a branch or commit of this checkout. In a shallow clone, fetch it first: ${'git fetch origin main:refs/remotes/origin/main'}.`,
    );
  }
  const [before, head] = [git.treeAt(commit), git.workingTree()];
  // A shallow clone has no common ancestor. Whatever the base has gained since then looks removed, which errs on the safe side.
  const ancestor = unlessProblem(() => git.text('merge-base', commit, 'HEAD')) ?? commit;
  const after = ancestor === commit ? head : merged(git.treeAt(ancestor), before, head);
  // A local branch can have any name.
  const remoteName = (name: string) =>
    /^refs\/remotes\/[^/]+\/(.+)/.exec(
      unlessProblem(() => git.text('rev-parse', '--symbolic-full-name', name)) ?? '',
    )?.[1];
  const remotes = unlessProblem(() => git.text('config', '--get-regexp', '^remote\\..*\\.url$')) ?? '';
  const change: Change = {
    before: withoutLinks(before),
    after: withoutLinks(after),
    urls: remotes.split('\n').map((line) => line.replace(/^\S+ /, '')),
    branch: remoteName(base) ?? remoteName(`${base}@{upstream}`),
    async treeAt(revision) {
      const found = commitOf(`origin/${revision}`) ?? commitOf(revision);
      if (!found) throw new Problem(t`this checkout does not have ${revision}. Fetch it`);
      return git.treeAt(found);
    },
  };
  const typed = paths.map((path) => pathOf(relative(top, resolve(path.replaceAll('\\', '/')))));
  const outside = paths.find((_, at) => leadsOut(typed[at] ?? ''));
  if (outside) throw usage(t`${outside} is outside this checkout. Give a path inside ${top}.`);
  return { change, paths: typed.length ? typed : pathsInPolicy(before, cluster) };
}

/** The base's policy counts, so that a change cannot take itself out of the check. */
function pathsInPolicy(base: Tree, cluster?: string): string[] | undefined {
  const file = base.get(POLICY_FILE) ?? base.get(POLICY_FILE.replace(/yml$/, 'yaml'));
  const all = Object.entries(parseConfig(textOf(file), Policy, POLICY_FILE).clusters).filter(([, { paths }]) => paths);
  const [chosen, another] = all.filter(([name]) => cluster === undefined || sameName(name, cluster));
  if (!another && (chosen || cluster === undefined)) return chosen?.[1].paths;
  const choices = all.length
    ? t`, or choose from ${list(
        all.map(([name]) => `--cluster ${name}`),
        20,
      )}`
    : [];
  throw usage(
    t`Which files belong to this cluster? Name them, as in ${'unstick check clusters/production --base main'}${choices}.`,
  );
}
