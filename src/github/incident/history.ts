import type { z } from 'zod';
import { unique } from '../../collections.ts';
import { between, type Document, issue, moment, paragraph, table, title } from '../../render/document.ts';
import { headed } from '../../render/json/common.ts';
import type { IncidentJson } from '../../render/json/schemas/lists.ts';
import { type HistoryFilter, historyMatcher } from '../../syntax/history.ts';
import { sameName } from '../../syntax/names.ts';
import { targetWords } from '../../syntax/words.ts';
import { count, list, t, words } from '../../text/text.ts';
import { prose } from '../prose.ts';
import type { Repository } from '../repository.ts';
import { beforeRecord } from './body.ts';
import { listIncidents } from './store.ts';

interface HistoryQuery extends HistoryFilter {
  cluster?: string;
  since?: Date;
}

type Row = z.infer<typeof IncidentJson>;

/** Newest first. This is also the JSON that the terminal prints. */
export async function incidentHistory(
  repository: Repository,
  { cluster, since, ...filter }: HistoryQuery,
): Promise<Row[]> {
  const matches = historyMatcher(filter);
  const rows = (await listIncidents(repository, 'all')).map(({ number, url, open, openedAt, body, state }) => ({
    ...headed('incident'),
    number,
    url,
    open,
    stage: state.stage,
    cluster: state.cluster.name,
    targets: state.targets.map(targetWords),
    causes: state.causes.map(({ key }) => key),
    ...peopleIn(body),
    openedAt,
    resolvedAt: state.resolvedAt ?? null,
    secondsToResolve: state.resolvedAt
      ? Math.max(0, Math.round((Date.parse(state.resolvedAt) - Date.parse(openedAt)) / 1000))
      : null,
  }));
  return rows.filter(
    (row) =>
      (!cluster || sameName(row.cluster, cluster)) &&
      (!since || new Date(row.openedAt) >= since) &&
      matches(row.targets, [...row.requestedBy, ...row.approvedBy]),
  );
}

export function incidentTable(rows: Row[], most = Infinity): Document {
  if (!rows.length) return paragraph(t`No such incident is recorded in this repository.`);
  const cells = rows.slice(0, most).map((row) => {
    const { number, openedAt, targets, cluster, causes, resolvedAt, open, stage } = row;
    const resolved = resolvedAt && t`in ${between(openedAt, resolvedAt)}${open ? t`, still open` : []}`;
    const outcome = resolved || words(`no: ${open ? stage : 'closed'}`);
    return [
      issue(number),
      t`${list(targets, 2)} on ${cluster}`,
      outcome,
      list(row.approvedBy),
      list(causes, 2),
      moment(openedAt),
    ];
  });
  const cut = t`These are the latest. ${'unstick history --repo OWNER/NAME'} lists them all.`;
  return [
    ...title(count(rows.length, 'incident')),
    // A phone shows the first three.
    ...table(['Issue', 'Target', 'Resolved', 'Approved by', 'Cause', 'Opened'], cells),
    ...paragraph(rows.length > most ? cut : []),
  ];
}

/** How the entries for plans and runs begin. Cluster text is always inside code, so it cannot supply the verb. */
const entry = /^((?:`[^`]+`(?:, )?)+)(?: and \d+ more)? (asked in #|approved plan `)/;

/** Who asked for an incident's plans and who approved its runs. The incidents of every release say so in their text. */
export function peopleIn(body: string): { requestedBy: string[]; approvedBy: string[] } {
  const { lines } = prose(body.slice(beforeRecord(body).length));
  const who = (verb: string) =>
    unique(
      lines.flatMap((line) => {
        const [, names = '', said] = entry.exec(line) ?? [];
        return said?.startsWith(verb) ? names.slice(1, -1).split('`, `') : [];
      }),
    );
  return { requestedBy: who('asked'), approvedBy: who('approved') };
}
