import type { Condition } from '../model/catalogue.ts';
import { segments, valuesAt } from './paths.ts';

/** What a field holds, as text: its value, a list's elements, or a mapping's keys. Undefined if it is not set. */
export function wordsAt(body: unknown, field: string): string[] | undefined {
  const found = valuesAt(body, segments(field));
  if (!found.length) return undefined;
  return found
    .flatMap((value) => (Array.isArray(value) ? value : typeof value === 'object' ? Object.keys(value ?? {}) : [value]))
    .map(String);
}

export function holds(condition: Condition, body: unknown): boolean {
  const { field, is, isNot, and } = condition;
  const actual = wordsAt(body, field) ?? (condition.default === undefined ? [] : [condition.default]);
  const listed = (is ?? isNot ?? []).some((value) => actual.includes(String(value)));
  return (is ? listed : !listed) && (!and || holds(and, body));
}
