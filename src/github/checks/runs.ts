import type { Report } from '../../render/check.ts';
import { withSectionsFolded } from '../../render/document.ts';
import { markdownParts } from '../../render/markdown.ts';
import { flatten } from '../../text/text.ts';
import type { Repository } from '../repository.ts';
import type { Pull } from './pull.ts';

/** GitHub takes 65,535 bytes, and a character can have three. */
const SUMMARY_LIMIT = 21_000;
const TITLE_LIMIT = 200;

const nameOf = (cluster: string) => `unstick (${cluster})`;
/** Two pull requests can have the same last commit. */
const idOf = (pull: Pull) => `pull-${pull.number}`;

/** The number of the pull request that a check run of unstick's is about. */
export const pullOf = (externalId: string): number | undefined =>
  Number(/^pull-(\d+)$/.exec(externalId)?.[1]) || undefined;

/**
 * The check run for one cluster on a pull request's last commit. One that is not listed yet gets a twin, which does no
 * harm: GitHub shows only the latest run of a name.
 */
export async function findCheckRun({ github, where }: Repository, pull: Pull, cluster: string) {
  const { data } = await github.rest.checks.listForRef({ ...where, ref: pull.head.sha, check_name: nameOf(cluster) });
  return data.check_runs.find(({ external_id }) => external_id === idOf(pull));
}

export interface CheckRun {
  cluster: string;
  conclusion: 'success' | 'neutral' | 'failure';
  output: { title: string; summary: string; text?: string };
  /** The run that this one replaces. */
  id?: number;
}

/** `text` is hidden state. */
export function outputOf({ title, summary, details = [] }: Report, text = ''): CheckRun['output'] {
  const [first = '', more] = markdownParts([...summary, ...withSectionsFolded(details)], SUMMARY_LIMIT);
  return {
    title: flatten(title).slice(0, TITLE_LIMIT),
    summary: more ? `${first}\n\nThere is no room here for the rest.` : first,
    text,
  };
}

export async function writeCheckRun({ github, where }: Repository, pull: Pull, { cluster, id, ...result }: CheckRun) {
  const run = { ...where, ...result, status: 'completed' as const };
  if (id) await github.rest.checks.update({ ...run, check_run_id: id });
  else
    await github.rest.checks.create({
      ...run,
      name: nameOf(cluster),
      head_sha: pull.head.sha,
      external_id: idOf(pull),
    });
}
