import { t } from '../text/text.ts';
import { exitCode, warn } from './output.ts';

const signals = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** While the work lasts, a signal asks it to stop cleanly, and a later one ends the process at once. */
export async function interruptible<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  let askedAt = 0;
  function onSignal() {
    if (!controller.signal.aborted) {
      askedAt = Date.now();
      process.stderr.write('\n');
      warn(t`Stopping, and putting back whatever was borrowed. Ctrl-C again quits at once.`);
      controller.abort();
    } else if (Date.now() - askedAt > 1000) {
      // One Ctrl-C can arrive twice: from the terminal, and from a wrapper such as npx that passes it on.
      warn(t`Quit. ${'unstick doctor --fix'} puts back anything that is still borrowed.`);
      process.exit(exitCode.unfinished);
    }
  }
  for (const signal of signals) process.on(signal, onSignal);
  try {
    return await work(controller.signal);
  } finally {
    for (const signal of signals) process.off(signal, onSignal);
  }
}
