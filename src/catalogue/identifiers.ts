import type { Operator } from '../model/catalogue.ts';
import { groups } from '../model/collections.ts';
import { dig } from '../model/objects.ts';
import { excerpt } from '../model/redact.ts';
import { list, type Text, t } from '../model/text.ts';
import { rowText } from './lookup.ts';
import { segments, valuesAt } from './paths.ts';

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
      return value && typeof value !== 'object' ? [[label, excerpt(String(value))]] : [];
    });
  const common = read(
    body,
    all.filter(({ elements }) => !elements.length),
  );
  const each = groups(
    all.filter(({ elements }) => elements.length),
    ({ elements }) => elements.join(),
  ).flatMap((same) => valuesAt(body, same[0].elements).map((element) => read(element, same)));
  return (each.length ? each : [[]]).map((own) => new Map([...common, ...own])).filter(({ size }) => size);
}

export const describeIdentified = (operator: Operator, identified: Identified[]): Text =>
  list(
    identified.map((values) =>
      list(
        [...values].map(([label, value]) => t`${rowText(operator, label)} ${value}`),
        8,
      ),
    ),
    20,
  );
