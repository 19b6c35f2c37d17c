import type { Document } from '../../render/document.ts';
import { markdownParts } from '../../render/markdown.ts';
import { createOnce } from '../client.ts';
import { labelsOf } from '../incident/state.ts';
import { createLabels, newestIssues } from '../issues.ts';
import { DASHBOARD_LABEL, type IssueJson, type Repository } from '../repository.ts';

const MARKER = /^<!-- unstick dashboard (\S+) -->/;
const OFF = 'off';
/** GitHub takes 65,536 characters. */
const LONGEST = 60_000;

/** Anybody can write the marker, and only somebody with access can add the label. */
const isDashboard = (issue: IssueJson) =>
  !issue.pull_request && labelsOf(issue).includes(DASHBOARD_LABEL) && MARKER.test(issue.body ?? '');

const oldest = (issues: IssueJson[]) => issues.filter(isDashboard).sort((a, b) => a.number - b.number)[0];

async function listed({ github, where }: Repository): Promise<IssueJson[]> {
  return (await github.rest.issues.listForRepo({ ...where, state: 'all', labels: DASHBOARD_LABEL })).data;
}

export interface Content {
  fingerprint: string;
  document: Document;
  /** A repository with nothing to tell gets no issue that it does not have already. */
  isWorthAnIssue: boolean;
}

/** Makes the repository's one dashboard say this, or without `content` closes it. Gives the number of one that is kept. */
export async function writeDashboard(repository: Repository, content?: Content): Promise<number | undefined> {
  const { github, where } = repository;
  const findNewest = async (known?: number) => oldest(await newestIssues(repository, known));
  const existing = oldest(await listed(repository)) ?? (content?.isWorthAnIssue ? await findNewest() : undefined);
  const mark = content?.fingerprint ?? OFF;
  const [text, rest] = content ? markdownParts(content.document, LONGEST) : ['The dashboard is switched off.'];
  const cut = rest ? '\n\nThe rest does not fit here. Comment `/unstick scan` and `/unstick leftovers`.' : '';
  const body = `<!-- unstick dashboard ${mark} -->\n\n${text}${cut}`;

  if (existing) {
    if (MARKER.exec(existing.body ?? '')?.[1] !== mark) {
      // One that somebody has closed is opened again only for something to deal with.
      const state = content ? (content.isWorthAnIssue ? 'open' : undefined) : 'closed';
      await github.rest.issues.update({ ...where, issue_number: existing.number, body, state });
    }
    return content && existing.number;
  }
  if (!content?.isWorthAnIssue) return undefined;
  const labels = [DASHBOARD_LABEL];
  await createLabels(repository, labels);
  const create = async () =>
    (await github.rest.issues.create({ ...where, title: 'unstick dashboard', body, labels })).data;
  const created = await createOnce<IssueJson>(create, findNewest);
  // Two scans can get here together. Without its label, an issue would never be found again.
  const first = (await findNewest(created.number))?.number;
  if (first === created.number) return first;
  const why = first ? `Duplicate of #${first}` : 'GitHub dropped its label. Use a token that has write access.';
  await github.rest.issues.update({ ...where, issue_number: created.number, body: why, labels: [], state: 'closed' });
  return first;
}
