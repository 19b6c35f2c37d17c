import { describeIdentified, identify } from '../catalogue/identifiers.ts';
import { knownOperator, rowText } from '../catalogue/lookup.ts';
import { unique } from '../model/collections.ts';
import { type Item, refKey, typeName } from '../model/objects.ts';
import type { Leftover } from '../model/plan.ts';
import { quote } from '../model/shell.ts';
import { t } from '../model/text.ts';
import type { Case } from './finding.ts';
import { distinct, fullName, named, tally } from './phrases.ts';

/** Beyond this many objects, the identifiers are left to the backup. */
const ITEMISED = 50;

/** What stays behind when a finalizer is removed, with what it takes to clean up by hand. */
export function skippedCleanup(
  { bodies, catalogue, where }: Case,
  finalizer: string,
  held: [Item, ...Item[]],
): Leftover[] {
  const items = distinct(held);
  const { type, namespace } = held[0];
  const operator = knownOperator(catalogue, finalizer, type);
  const key = `cleanup ${finalizer} ${typeName(type)} ${namespace ?? ''}`;
  if (!operator?.byHand && !operator?.identifiers) {
    const effect = operator
      ? rowText(operator, operator.leak)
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
    const rows = identify(operator, bodies.get(item.uid));
    const commands = (rows.length ? rows : [new Map<string, string>()]).flatMap((row) =>
      (byHand?.commands ?? []).flatMap((command) =>
        fill(command, new Map([['name', item.name], ['namespace', item.namespace ?? ''], ...row])),
      ),
    );
    return {
      key: `cleanup ${finalizer} ${refKey(item)}`,
      text: t`${fullName(item)}${rows.length ? t` (${describeIdentified(operator, rows)})` : []}: ${rowText(operator, [leak, byHand?.text].filter(Boolean).join(' '))}`,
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
