import { unique } from '../collections.ts';
import { words as ours, t } from '../text/text.ts';
import type { Consent } from './consent.ts';
import type { Line } from './line.ts';
import { type CommandSpec, consentFlags, typed, usage } from './table.ts';

export const PLAN_ID = /^[0-9a-f]{8}$/i;

export const isPlanId = (word = ''): boolean => PLAN_ID.test(word);

export function planId(word: string | undefined, command: string): string {
  const example = `${command} 7f3a9c21`;
  if (word === undefined) throw usage(t`Give the id from the plan's first line, as in ${example}.`);
  if (!isPlanId(word)) throw usage(t`${typed(word)} is not a plan id. An id is eight hex digits, as in ${example}.`);
  return word.toLowerCase();
}

export function approvalFlags(line: Line): { consent: Consent[]; skip: number[] } {
  const steps = line.values('skip').flatMap((value) => value.split(',').map((step) => step.trim()));
  const wrong = steps.find((step) => !/^[1-9]\d{0,5}$/.test(step));
  if (wrong !== undefined) throw usage(t`${typed(wrong)} is not a step number. Write them as in ${'--skip 2,3'}.`);
  return { consent: consentFlags.filter((flag) => line.on(flag)), skip: unique(steps.map(Number)) };
}

export function commitIn(word: string | undefined): string | undefined {
  if (word === undefined || /^[0-9a-f]{7,64}$/i.test(word)) return word?.toLowerCase();
  throw usage(t`${typed(word)} is not a commit. Copy the command from the check, or write just ${'/unstick accept'}.`);
}

/** Stray words may be a condition or a second thought, so a command that has them does not act. */
export function refuseExtra({ words }: Line, spec: CommandSpec, command: string): void {
  const extra = /TARGET|…/.test(spec.usage) ? [] : words.slice(spec.usage.split(' ').length - 1);
  if (extra.length) throw usage(t`${typed(extra.join(' '))} is not part of ${command}. Leave it out.`);
}

const units: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const part = /(\d+(?:\.\d+)?) ?(ms|s|m|h|d) ?/g;

/** Milliseconds in `90s`, `5m` or `1h30m`. A number other than 0 needs its unit, or the result is undefined. */
export function parseDuration(text: string): number | undefined {
  const spelled = text.trim().toLowerCase();
  if (spelled === '0') return 0;
  if (!spelled || spelled.length > 64 || spelled.replace(part, '')) return undefined;
  const parts = [...spelled.matchAll(part)].map(([, amount, unit = '']) => Number(amount) * (units[unit] ?? 0));
  const total = Math.round(parts.reduce((sum, each) => sum + each));
  return Number.isSafeInteger(total) ? total : undefined;
}

/** The words that `parseDuration` reads as this many milliseconds. */
export function spellDuration(milliseconds: number): string {
  const [unit, size] = Object.entries(units).findLast(([, one]) => milliseconds % one === 0) ?? ['ms', 1];
  return milliseconds ? `${milliseconds / size}${unit}` : '0s';
}

export const KEEP_DATA_LIMITS = 'more than zero and at most 365d';

/** A run's record lists what is kept, and lasts 400 days. `6M` is refused, since it means minutes and not months. */
export function parseKeepData(text: string): number | undefined {
  const milliseconds = /M(?!S)/.test(text) ? undefined : parseDuration(text);
  return milliseconds && milliseconds <= 365 * 86_400_000 ? milliseconds : undefined;
}

export function keepDataFlag(line: Line): number | undefined {
  const value = line.value('keep-data');
  const milliseconds = value === undefined ? undefined : parseKeepData(value);
  if (value === undefined || milliseconds) return milliseconds;
  throw usage(
    t`${'--keep-data'} takes a duration that is ${ours(KEEP_DATA_LIMITS)}, as in ${'--keep-data 7d'} or ${'12h'}, not ${typed(value)}.`,
  );
}

export const keepDataWords = (milliseconds?: number): string[] =>
  milliseconds ? ['--keep-data', spellDuration(milliseconds)] : [];
