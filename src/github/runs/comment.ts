import type { Attempt } from '../../model/record.ts';
import { type Document, paragraph } from '../../render/document.ts';
import { markdown } from '../../render/markdown.ts';
import type { MarkdownOptions } from '../../render/markdown-inline.ts';
import { markdownParts } from '../../render/markdown-parts.ts';
import { t } from '../../text/text.ts';
import type { PostedPlan } from '../plans/store.ts';
import type { RunNote } from '../state/note.ts';
import { TEXT_LIMIT } from '../state/pack.ts';
import type { Comment } from '../thread.ts';

const keyOf = ({ id }: Attempt) => `run:${id}`;

export const isSettled = ({ note }: Comment, attempt: Attempt): boolean =>
  note?.kind === 'run' && note.key === keyOf(attempt) && note.stage !== 'unsettled';

/** An attempt has one comment: first its progress, then its report. */
export function putRunComment(
  { id, thread }: PostedPlan,
  attempt: Attempt,
  stage: RunNote['stage'],
  document: Document,
  options: MarkdownOptions,
): Promise<void> {
  const [text = '', more] = markdownParts(document, TEXT_LIMIT, options);
  const cut = markdown(
    paragraph(t`The rest is too long for GitHub. ${'unstick history -o json'} has the run's record.`),
  );
  return thread.put(more ? `${text}\n\n${cut}` : text, { kind: 'run', key: keyOf(attempt), id, stage });
}
