import { groups, unique } from '../model/collections.ts';
import { dig, digList, type Item, refKey, typeName } from '../model/objects.ts';
import { knownOperator, type Operator } from '../model/operators.ts';
import type { Leftover } from '../model/plan.ts';
import { excerpt } from '../model/redact.ts';
import { quote } from '../model/shell.ts';
import { list, t, words } from '../model/text.ts';
import type { Case } from './finding.ts';
import { distinct, fullName, named, tally } from './phrases.ts';

/** Beyond this many objects, the identifiers are left to the backup. */
const ITEMISED = 50;

/** What stays behind when a finalizer is removed, with what it takes to clean up by hand. */
export function skippedCleanup({ bodies, where }: Case, finalizer: string, held: [Item, ...Item[]]): Leftover[] {
  const items = distinct(held);
  const { type, namespace } = held[0];
  const operator = knownOperator(finalizer, type.group);
  const key = `cleanup ${finalizer} ${typeName(type)} ${namespace ?? ''}`;
  if (!operator?.byHand && !operator?.identifiers.length) {
    const effect = operator
      ? words(operator.leak)
      : t`Whatever its controller made elsewhere stays; unstick does not know what.`;
    return [
      {
        key,
        text: t`The cleanup of ${named(items)}${where(items)} never runs. ${effect}`,
        commands: [],
        followUp: false,
      },
    ];
  }
  const { leak, byHand } = operator;
  const itemised = items.slice(0, ITEMISED).map((item): Leftover => {
    const rows = identifierRows(operator, bodies.get(item.uid));
    const shown = rows.map((row) =>
      list(
        [...row].map(([label, value]) => t`${words(label)} ${value}`),
        8,
      ),
    );
    const commands = (rows.length ? rows : [new Map<string, string>()]).flatMap((row) =>
      (byHand?.commands ?? []).flatMap((command) =>
        fill(command, new Map([['name', item.name], ['namespace', item.namespace ?? ''], ...row])),
      ),
    );
    return {
      key: `cleanup ${finalizer} ${refKey(item)}`,
      text: t`${fullName(item)}${shown.length ? t` (${list(shown, 20)})` : []}: ${words([leak, byHand?.text].filter(Boolean).join(' '))}`,
      commands: unique(commands).slice(0, 20),
      followUp: byHand !== undefined,
    };
  });
  const rest = items.slice(ITEMISED);
  const text = t`The same goes for another ${tally(rest)}. The plan's steps name them.`;
  return rest.length ? [...itemised, { key, text, commands: [], followUp: byHand !== undefined }] : itemised;
}

/** A command whose values are not all known is not offered. */
function fill(command: string, values: Map<string, string>): string[] {
  const placeholder = /\{([a-z][a-z ]*)\}/g;
  const complete = [...command.matchAll(placeholder)].every(([, label = '']) => values.get(label));
  return complete ? [command.replace(placeholder, (_, label: string) => quote(values.get(label) ?? ''))] : [];
}

/** One row for each element that the identifiers run over, each with the identifiers that the whole object has. */
function identifierRows({ identifiers }: Operator, body: unknown): Map<string, string>[] {
  const cut = ({ path }: Operator['identifiers'][number]) => path.lastIndexOf('*') + 1;
  const read = (element: unknown, some: Operator['identifiers']) =>
    some.flatMap((identifier): [string, string][] => {
      const value = dig(element, ...identifier.path.slice(cut(identifier)));
      return value && typeof value !== 'object' ? [[identifier.label, excerpt(String(value))]] : [];
    });
  const common = read(
    body,
    identifiers.filter((identifier) => !cut(identifier)),
  );
  const rows = groups(identifiers.filter(cut), (identifier) =>
    identifier.path.slice(0, cut(identifier)).join(),
  ).flatMap((same) => elements(body, same[0].path.slice(0, cut(same[0]))).map((element) => read(element, same)));
  return (rows.length ? rows : [[]]).map((row) => new Map([...common, ...row])).filter((row) => row.size);
}

function elements(value: unknown, path: string[]): unknown[] {
  const star = path.indexOf('*');
  return star < 0
    ? [value]
    : digList(value, ...path.slice(0, star)).flatMap((child) => elements(child, path.slice(star + 1)));
}
