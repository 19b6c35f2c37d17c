import { createInterface } from 'node:readline';
import { paragraph } from '../render/document.ts';
import { plainText } from '../render/plain-text.ts';
import type { Text } from '../text/text.ts';

/** An answer only counts from someone who can see the plan. */
export const canAsk = (): boolean => !!process.stdin.isTTY && !!process.stdout.isTTY;

/** Anything but yes is no, Ctrl-C and Ctrl-D included. */
export function confirm(question: Text): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stdout, terminal: false });
  return new Promise((resolve) => {
    terminal.once('close', () => resolve(false));
    terminal.question(`\n${plainText(paragraph(question)).trim()} [y/N] `, (answer) => {
      resolve(/^y(es)?$/i.test(answer.trim()));
      terminal.close();
    });
  });
}
