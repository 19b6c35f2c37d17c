import { groupBy } from '../data/collections.ts';
import { dig } from '../data/dig.ts';
import type { Operator } from '../model/catalogue.ts';
import { redactIdentifier } from '../text/redact.ts';
import { listOf, type Text, t } from '../text/text.ts';
import { segments, valuesAt } from './conditions.ts';
import { rowText } from './lookup.ts';

/** Beyond this many objects of a kind, the identifiers are left to the backup. */
export const ITEMISED = 50;

/** Whether each of so many objects has to be read, for its identifiers or for a field that its row asks about. */
export const needsBodies = (operator: Operator | undefined, count: number): boolean =>
  count <= ITEMISED || Boolean(operator?.identifiers ?? operator?.unless ?? operator?.waitsFor ?? operator?.takes);

/** The values that name one thing outside the object, by label. */
export type Identified = Map<string, string>;

/** One entry for each element that the identifiers run over, each with the identifiers that the whole object has. */
export function identify({ identifiers = {} }: Operator, body: unknown): Identified[] {
  const all = Object.entries(identifiers).map(([label, dotted]) => {
    const path = segments(dotted);
    const cut = path.lastIndexOf('*') + 1;
    return { label, elements: path.slice(0, cut), field: path.slice(cut) };
  });
  const read = (element: unknown, some: typeof all) =>
    some.flatMap(({ label, field }): [string, string][] => {
      const value = dig(element, ...field);
      return typeof value === 'number' || typeof value === 'bigint' || (typeof value === 'string' && value)
        ? [[label, redactIdentifier(String(value))]]
        : [];
    });
  const byElements = groupBy(all, ({ elements }) => elements.join());
  const common = read(body, byElements.get('') ?? []);
  byElements.delete('');
  const each = [...byElements.values()].flatMap((same) =>
    valuesAt(body, same[0].elements).map((one) => read(one, same)),
  );
  return (each.length ? each : [[]]).map((own) => new Map([...common, ...own])).filter(({ size }) => size);
}

export const describeIdentified = (operator: Operator, identified: Identified[]): Text =>
  listOf(
    identified,
    (values) => listOf([...values], ([label, value]) => t`${rowText(operator, label)} ${value}`, 8),
    20,
  );
