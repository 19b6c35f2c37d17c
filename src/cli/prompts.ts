import { createInterface } from 'node:readline';
import type { Progress } from '../records/types.ts';
import { paragraph } from '../render/document.ts';
import { plainText } from '../render/plain-text.ts';
import type { Output } from '../syntax/terminal.ts';
import { duration, flatten, type Text } from '../text/text.ts';
import { isScreen, streamFor } from './output.ts';

/** An answer only counts from someone who can see the plan. */
export const canAsk = (output: Output): boolean => !!process.stdin.isTTY && !!streamFor(output).isTTY;

/** Anything but yes is no, Ctrl-C and Ctrl-D included. */
export function confirm(question: Text, output: Output): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: streamFor(output), terminal: false });
  return new Promise((resolve) => {
    terminal.once('close', () => resolve(false));
    terminal.question(`\n${plainText(paragraph(question)).trim()} [y/N] `, (answer) => {
      resolve(/^y(es)?$/i.test(answer.trim()));
      terminal.close();
    });
  });
}

/** A log that has had nothing new for this long is told again what the run is doing. */
const QUIET = 60_000;

/** Says what a run is doing, on standard error: in one line that is rewritten, or in a log each activity once. */
export function liveProgress(): { update: (progress: Progress) => void; stop: () => void } {
  const stream = process.stderr;
  const screen = isScreen(stream);
  const started = Date.now();
  // A waiting run goes back and forth between the same few activities.
  const logged = new Set<string>();
  let activity = '';
  function show(): void {
    const line = `[${flatten(duration(Date.now() - started))}] ${activity}`;
    if (screen) draw(line);
    else stream.write(`${line}\n`);
  }
  const draw = (text: string) => stream.write(`\r\x1b[2K${text.slice(0, (stream.columns || 80) - 1)}`);
  const timer = setInterval(() => activity && show(), screen ? 500 : QUIET).unref();
  return {
    update(progress) {
      const previous = activity;
      activity = plainText(paragraph(progress.activity)).trim();
      if (screen ? activity === previous : logged.has(activity)) return;
      logged.add(activity);
      timer.refresh();
      show();
    },
    stop() {
      clearInterval(timer);
      if (screen) draw('');
    },
  };
}
