import { aimed } from '../render/choices.ts';
import { code, type Document, type Inline, type Printing, paragraph } from '../render/document.ts';
import { errorJson, type JsonOutput, json, sayWith } from '../render/json/common.ts';
import { markdown } from '../render/markdown.ts';
import { plainText } from '../render/plain-text.ts';
import { asksForJson, type Output } from '../syntax/terminal.ts';
import { Problem, t } from '../text/text.ts';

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

/** Where a person reads. Under `-o json`, standard output is the script's. */
export const streamFor = (output: Output): NodeJS.WriteStream => (output === 'json' ? process.stderr : process.stdout);

type Aimed = Printing & { kubectlFlags?: string[] };

/** Gives the kubectl commands in a result the caller's choice of cluster. */
export const withKubectlFlags = <T>(value: T, { kubectlFlags = [] }: Aimed): T =>
  kubectlFlags.length ? aimed(value, { unstick: [], kubectl: kubectlFlags }) : value;

/** Tells a person something that is no part of the JSON. */
export function narrate(output: Output, document: Document, options: Aimed, before = ''): void {
  const shown = withKubectlFlags(document, options);
  const stream = streamFor(output);
  stream.write(before);
  if (output === 'markdown') stream.write(`${markdown(shown, options)}\n`);
  else write(stream, shown, options);
}

export const printJson = (data: JsonOutput): void => void process.stdout.write(`${json(data)}\n`);

/** Prints a result in the format that `-o` asked for. */
export function printAs(output: Output, document: Document, data: JsonOutput, options: Aimed = {}): void {
  if (output === 'json') printJson(withKubectlFlags(data, options));
  else narrate(output, document, options);
}

/** Explains a failure that left a command without a result, and gives its exit code. `comment` is a way round it. */
export function report(error: unknown, options: Printing & { comment?: string } = {}): number {
  const { comment } = options;
  if (asksForJson(process.argv.slice(2))) printJson(errorJson(error, sayWith(options), comment));
  if (error instanceof Problem) {
    const instead = comment
      ? t` Or have unstick use its own credentials: comment ${comment} in your team's GitHub repository.`
      : [];
    warn(t`unstick: ${error.text}${instead}`, options);
    return error.kind === 'usage' ? exitCode.usage : exitCode.error;
  }
  const trace = (error instanceof Error && error.stack) || String(error);
  const plea = paragraph(t`unstick: this is a bug in unstick. Please report it with these lines:`);
  write(process.stderr, [...plea, ...code(trace.split('\n'))], {});
  return exitCode.error;
}
