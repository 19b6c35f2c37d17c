import { type Document, type Inline, type Printing, paragraph } from '../render/document.ts';
import { markdown } from '../render/markdown.ts';
import { markdownParts } from '../render/markdown-parts.ts';
import { t } from '../text/text.ts';
import type { Trigger } from './request.ts';
import { TEXT_LIMIT } from './state/pack.ts';

const MOST_PARTS = 3;

export const problemKey = ({ key }: Trigger): string => `problem:${key}`;

export async function reply({ thread, key }: Trigger, document: Document, options?: Printing): Promise<void> {
  const parts = markdownParts(document, TEXT_LIMIT, options);
  const cut = paragraph(t`The rest is too long for GitHub. The same command in a terminal shows all of it.`);
  for (const [at, part] of parts.slice(0, MOST_PARTS).entries()) {
    const text = at === MOST_PARTS - 1 && parts.length > MOST_PARTS ? `${part}\n\n${markdown(cut)}` : part;
    if (!(await thread.post(text, { kind: 'reply', key: `reply:${key}:${at}` }))) return;
  }
}

export const say = (trigger: Trigger, text: Inline): Promise<void> => reply(trigger, paragraph(text));
