import { z } from 'zod';
import type { Text } from '../text/text.ts';
import { readTargetWords, requestWords } from './words.ts';

/** Older records hold a request as one line. Only an object's name can have spaces, and it never has release flags. */
function argumentsOf(line: string): string[] {
  if (line.startsWith('helm ')) return line.split(' ');
  const { type, name, namespace } = readTargetWords(line);
  return requestWords({ kind: 'object', type, name, namespace });
}

const Request = z.union([z.array(z.string()), z.string().transform(argumentsOf)]);

/** For stored sentences. */
export const StoredText: z.ZodType<Text> = z.array(
  z.union([z.string(), z.object({ code: z.string() }), z.object({ request: Request })]),
);

export const Advice = z.object({ text: StoredText, /** Shell lines, already quoted. */ commands: z.array(z.string()) });
export type Advice = z.infer<typeof Advice>;
