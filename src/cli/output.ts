import type { Output } from '../commands/terminal-values.ts';
import { code, type Document, type Inline, type Printing, paragraph } from '../render/document.ts';
import { json } from '../render/json.ts';
import { markdown } from '../render/markdown.ts';
import { plainText } from '../render/plain-text.ts';
import { Problem } from '../text/problem.ts';
import { t } from '../text/text.ts';

export const exitCode = { ok: 0, error: 1, usage: 2, unfinished: 3 };

// A reader that goes away, as `head` does, must not end a run that still has things to put back. Any other failed
// write, such as a backup to a full disk, must not pass for success.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', ({ code }: NodeJS.ErrnoException) => {
    if (code === 'EPIPE' || code === 'EIO' || stream === process.stderr) return;
    process.stderr.write(`unstick: could not write the output (${code}).\n`);
    process.once('exit', () => {
      process.exitCode = exitCode.error;
    });
  });
}

/** A terminal that can draw colour and rewrite a line. */
export const isScreen = (stream: NodeJS.WriteStream): boolean => stream.isTTY && process.env.TERM !== 'dumb';

function write(stream: NodeJS.WriteStream, document: Document, options: Printing): void {
  const colour = isScreen(stream) && !process.env.NO_COLOR;
  const width = stream.isTTY ? Math.min(stream.columns || 80, 110) : undefined;
  stream.write(plainText(document, { ...options, colour, width }));
}

export const print = (document: Document, options: Printing = {}): void => write(process.stdout, document, options);

/** For what is not the command's result. */
export const warn = (text: Inline, options: Printing = {}): void => write(process.stderr, paragraph(text), options);

/** Prints a result in the format that `-o` asked for. */
export function printAs(output: Output, document: Document, data: unknown, options: Printing = {}): void {
  if (output === 'text') print(document, options);
  else process.stdout.write(`${output === 'json' ? json(data, options.request) : markdown(document, options)}\n`);
}

/** Explains a failure, and gives its exit code. */
export function report(error: unknown, options: Printing = {}): number {
  if (error instanceof Problem) {
    warn(t`unstick: ${error.text}`, options);
    return error.kind === 'usage' ? exitCode.usage : exitCode.error;
  }
  const trace = (error instanceof Error && error.stack) || String(error);
  const plea = paragraph(t`unstick: this is a bug in unstick. Please report it with these lines:`);
  write(process.stderr, [...plea, ...code(trace.split('\n'))], {});
  return exitCode.error;
}
