import { groupBy, unique } from '../../../collections.ts';
import {
  deletedBy,
  describeIdentified,
  evidentIdentifiers,
  type Identified,
  ITEMISED,
  identify,
  knownOperator,
  rowText,
  switchedOffBy,
} from '../../../controllers/catalogue/lookup.ts';
import { type Operator, PLACEHOLDER } from '../../../controllers/catalogue/types.ts';
import { Volumes } from '../../../kube/builtins.ts';
import { type Item, is, refKey, typeName } from '../../../kube/objects.ts';
import { storageOf } from '../../../kube/storage.ts';
import type { Leftover } from '../../../leftovers/types.ts';
import { list, quote, type Text, t } from '../../../text/text.ts';
import { agree, distinct, fullName, named, tally } from '../../phrases.ts';
import type { Facts } from '../finding.ts';
import { guardsIn, referrersStaying } from './waits.ts';

/** What stays behind when a finalizer is removed, with what it takes to clean up by hand. */
export function skippedCleanup(facts: Facts, finalizer: string, held: [Item, ...Item[]]): Leftover[] {
  const { bodies, catalogue, where } = facts;
  const { type, namespace } = held[0];
  const operator = knownOperator(catalogue, finalizer, type);
  const leak = leakOf(operator);
  const key = `cleanup ${finalizer} ${typeName(type)} ${namespace ?? ''}`;
  const note = (suffix: string, text: Text): Leftover => ({ key: key + suffix, text, commands: [], followUp: false });
  if (!leak) return [];

  const settingOf = (item: Item) => operator && switchedOffBy(operator, bodies.get(item.uid));
  const guards = guardsIn(facts);
  const onlyGuards = operator?.guard && deletedBy(operator) === 'nothing';
  const bySetting = groupBy(
    distinct(held).filter((item) => !onlyGuards || guards.inUse(finalizer, item)),
    // No setting switches off a guard itself, so what that leaves behind is told regardless.
    (item) => (operator?.guard ? undefined : settingOf(item)),
  );
  const spared = [...bySetting].flatMap(([setting, items]) => {
    if (!setting) return [];
    const fields = list(unique([setting.field, setting.and?.field ?? setting.field]));
    const text = t`What ${named(items)}${where(items)} ${agree(items, 'stands', 'stand')} for stays on purpose: by ${fields}, the controller would not have deleted it either.`;
    return [note(` ${setting.field}`, text)];
  });

  function itemise(item: Item): Leftover | undefined {
    const body = bodies.get(item.uid);
    const identified = operator ? identify(operator, body) : [];
    const names =
      operator && identified.length ? describeIdentified(operator, identified) : evidentIdentifiers(item, body);
    // Settings that were not seen may say that what is outside has to stay.
    const byHand = (body || !operator?.unless) && !settingOf(item) ? operator?.byHand : undefined;
    if (!names.length && !byHand) return undefined;
    const own = t`${fullName(item)}${names.length ? t` (${names})` : []}`;
    const shared = t`${leak ?? []}${operator && byHand ? t` ${rowText(operator, byHand.text)}` : []}`;
    return {
      key: `cleanup ${finalizer} ${refKey(item)}`,
      text: t`${own}: ${shared}`,
      alike: held.length > 1 ? { shared: t`For each of these: ${shared}`, own } : undefined,
      commands: commandsFor(byHand?.commands ?? [], item, identified),
      followUp: byHand !== undefined,
      details: is(item, Volumes) && !onlyGuards ? { volume: item.name, ...storageOf(body) } : undefined,
    };
  }
  const all = (bySetting.get(undefined) ?? []).map((item, index) => ({
    item,
    leftover: index < ITEMISED ? itemise(item) : undefined,
  }));
  const itemised = all.flatMap(({ leftover }) => leftover ?? []);
  const rest = all.flatMap(({ item, leftover }) => (leftover ? [] : item));
  const summary = itemised.length
    ? {
        ...note('', t`The same goes for another ${tally(rest)}. The plan's steps name them.`),
        followUp: itemised.some(({ followUp }) => followUp),
      }
    : note(
        '',
        operator?.guard
          ? t`${named(rest)}${where(rest)}: ${leak}`
          : t`The cleanup of ${named(rest)}${where(rest)} never runs. ${leak}`,
      );
  return [...itemised, ...(rest.length ? [summary] : []), ...spared];
}

/** Undefined if the row says that skipping the cleanup costs nothing. */
function leakOf(operator: Operator | undefined): Text | undefined {
  if (operator?.leak) return rowText(operator, operator.leak);
  const what = operator && deletedBy(operator);
  if (!operator || !what) return t`Whatever its controller made elsewhere stays; unstick does not know what.`;
  if (what !== 'nothing') return t`Its controller would have deleted ${rowText(operator, what)}.`;
  return operator.byHand && t`Its cleanup never runs.`;
}

/** A command whose values are not all known, in full, is not offered. */
function commandsFor(commands: string[], { name, namespace = '' }: Item, identified: Identified[]): string[] {
  const filled = (identified.length ? identified : [[]]).flatMap((own) => {
    const values = new Map([['name', name], ['namespace', namespace], ...own]);
    const isKnown = (value = '') => value !== '' && !/\[redacted\]|…$/.test(value);
    return commands
      .filter((command) => [...command.matchAll(PLACEHOLDER)].every(([, label = '']) => isKnown(values.get(label))))
      .map((command) => command.replace(PLACEHOLDER, (_, label: string) => quote(values.get(label) ?? '')));
  });
  return unique(filled).slice(0, 20);
}

/** What goes on naming an object that has been forced away. */
export function leftDangling(facts: Facts, finalizer: string, item: Item): Leftover[] {
  const referrers = referrersStaying(facts, finalizer, [item]);
  const text = t`${list(referrers.map(fullName))} ${agree(referrers, 'refers', 'refer')} to ${fullName(item)}, and may stop working without it.`;
  return referrers.length ? [{ key: `dangling ${refKey(item)}`, text, commands: [], followUp: false }] : [];
}
