import type { Progress } from '../model/run.ts';
import { paragraph } from '../render/document.ts';
import { plainText } from '../render/plain-text.ts';
import { duration } from '../render/time.ts';
import { flatten } from '../text/text.ts';
import { isScreen } from './output.ts';

/** Says what a run is doing, on standard error: in one line that is rewritten, or in a log one line for each change. */
export function liveProgress(): { update: (progress: Progress) => void; stop: () => void } {
  const stream = process.stderr;
  const screen = isScreen(stream);
  const started = Date.now();
  let activity = '';
  const line = () => `[${flatten(duration(Date.now() - started))}] ${activity}`;
  const draw = (text: string) => stream.write(`\r\x1b[2K${text.slice(0, (stream.columns || 80) - 1)}`);
  const timer = screen ? setInterval(() => activity && draw(line()), 500).unref() : undefined;
  return {
    update(progress) {
      const previous = activity;
      activity = plainText(paragraph(progress.activity)).trim();
      if (activity === previous) return;
      if (screen) draw(line());
      else stream.write(`${line()}\n`);
    },
    stop() {
      clearInterval(timer);
      if (screen) draw('');
    },
  };
}
