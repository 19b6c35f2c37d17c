import type { Progress } from '../model/run.ts';
import { paragraph } from '../render/document.ts';
import { plainText } from '../render/plain-text.ts';
import { duration } from '../render/time.ts';
import { flatten } from '../text/text.ts';
import { isScreen } from './output.ts';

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
