import type { Problem } from '../text/problem.ts';
import { t } from '../text/text.ts';
import { alert, type Document, paragraph } from './document.ts';

/** The reply to a comment that could not be carried out. */
export const problemView = ({ text, kind }: Problem): Document =>
  kind === 'usage'
    ? [...paragraph(text), ...paragraph(t`Nothing was changed. ${'/unstick help'} lists the commands.`)]
    : alert('warning', [text]);
