import { count, type Text, words } from '../text/text.ts';

/** Such as "7 s" or "3 days". */
export function duration(milliseconds: number): Text {
  const seconds = Math.max(0, milliseconds) / 1000;
  if (seconds < 0.95) return words(`${Math.max(0.1, seconds).toFixed(1)} s`);
  if (seconds < 120) return words(`${Math.round(seconds)} s`);
  if (seconds < 2 * 3600) return count(Math.floor(seconds / 60), 'minute');
  if (seconds < 2 * 86_400) return count(Math.floor(seconds / 3600), 'hour');
  return count(Math.floor(seconds / 86_400), 'day');
}

/** The time from one ISO 8601 moment to another. */
export const between = (from: string, to: string): Text => duration(Date.parse(to) - Date.parse(from));

/** Such as "2026-03-01 14:05 UTC". */
export function moment(iso: string): Text {
  const valid: string | null = new Date(iso).toJSON();
  return words(valid ? `${valid.slice(0, 10)} ${valid.slice(11, 16)} UTC` : 'unknown');
}
