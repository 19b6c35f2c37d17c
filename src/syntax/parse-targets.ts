import { groupBy, unique } from '../collections.ts';
import { NAMESPACE_NAME } from '../kube/objects.ts';
import { words as ours, t } from '../text/text.ts';
import type { HistoryFilter } from './history.ts';
import { FOUND, kindsToClear, LEFTOVERS } from './leftovers.ts';
import type { Line } from './line.ts';
import { builtInType, hasFreeNames, listedNames, plainDashes, unescapeName } from './names.ts';
import { type FlagName, flags, targetFlags, typed, usage } from './table.ts';
import { type Spelling, spellings, type TargetRequest } from './target.ts';
import { isPlanId, parseDuration } from './values.ts';

const MOST_TYPES = 50;

/** Each of these becomes part of an API path or query, so none may be `..`, and only a selector may hold a slash. */
const shapes = {
  'object name': /^(?!\.\.?$)[^/%\p{Cs}]{1,1000}$/u,
  name: /^[\w:][\w.:@+=~-]{0,252}$/,
  type: /^[a-z][a-z0-9.-]{0,316}$/,
  'namespace name': NAMESPACE_NAME,
  'label selector': /^[\w!][\w./=!,()<> -]{0,1023}$/,
};

const checked = (what: keyof typeof shapes, word: string): string =>
  matching(shapes[what], what, what === 'type' || what === 'namespace name' ? word.toLowerCase() : word, word);

function matching(shape: RegExp, what: string, value: string, word = value): string {
  if (shape.test(value)) return value;
  throw usage(t`${typed(word) || '""'} is not a valid ${ours(what)}. Check it against what kubectl or helm lists.`);
}

const optional = (what: keyof typeof shapes, word?: string) => (word === undefined ? undefined : checked(what, word));

export const namespaceFlag = (line: Line): string | undefined => optional('namespace name', line.value('namespace'));

const wordedAs = (type: string, line?: Line) =>
  Object.entries(spellings).find(([, { word, onlyWith }]) => word === type && (!onlyWith || line?.on(onlyWith)));

/** Whether these names are of a kind that has its own word, and not of a type that shares the word. */
const areOfKind = ({ sharedWord, name }: Spelling, names: string[]) =>
  !sharedWord || (names.length > 0 && names.every((one) => name.test(one)));

export function parseTargets(line: Line): TargetRequest[] {
  checkAge(line);
  if (line.on('purge')) checkPurge(line);
  const requests = namedTypes(line.words).flatMap(([type, names]): TargetRequest[] => {
    if (type === LEFTOVERS)
      return [{ kind: type, names: unique(kindsToClear(names, line)), ...(line.on(FOUND) && { found: true }) }];
    const kind = wordedAs(type, line);
    return kind && areOfKind(kind[1], names) ? worded(...kind, names, line) : [objects(type, names, line)];
  });
  if (!requests.length) throw usage(t`Name a target, such as ${'ns payments'} or ${'helm web -n shop'}.`);
  if (line.on(FOUND) && requests.every(({ kind }) => kind !== LEFTOVERS))
    throw usage(t`${'--found'} is only for leftovers, as in ${'leftovers volume --found'}.`);
  for (const [kind, { word, noun, flags, onlyWith }] of Object.entries(spellings)) {
    const stray =
      requests.every((one) => one.kind !== kind) &&
      Object.values(flags).find((flag) => flag !== onlyWith && line.values(flag as FlagName).length);
    if (stray) throw usage(t`${`--${stray}`} is only for a ${ours(noun)}, as in ${`${word} web -n shop`}.`);
  }
  return requests;
}

/** A purge takes whole backups by their ids, and nothing that would seem to narrow it or goes beside it. */
function checkPurge(line: Line): void {
  const example = 'backup 7f3a9c21 --purge';
  const [first, ...others] = namedTypes(line.words);
  if (first?.[0] !== spellings.backup.word || others.length)
    throw usage(t`${'--purge'} is only for unstick's own backups, as in ${example}.`);
  const stray = targetFlags.find((flag) => flag !== 'purge' && line.values(flag).length);
  if (stray) throw usage(t`${`--${stray}`} does not go with ${'--purge'}, which deletes a whole backup: ${example}.`);
  const wrong = first[1].length ? first[1].find((name) => !isPlanId(name)) : '';
  if (wrong !== undefined)
    throw usage(
      t`${'--purge'} takes the id of a backup in the cluster, as in ${example}. ${'unstick history'} lists them.`,
    );
}

const requiresLabel = (selector: string): boolean =>
  selector
    .replace(/\(.*?\)/g, '')
    .split(',')
    .some((term) => term.trim() && !/!|\snotin\s*$/.test(term));

/** Age alone, or with a selector that only excludes, would select nearly everything. */
function checkAge(line: Line): void {
  const age = line.value('older-than');
  if (age === undefined) return;
  if (!requiresLabel(line.value('selector') ?? '')) {
    throw usage(
      t`${'--older-than'} needs a label selector that names a label to have, as in ${'ns -l preview=true --older-than 7d'}.`,
    );
  }
  if (parseDuration(age) === undefined) {
    throw usage(t`${typed(age)} is not a duration. Give its unit, as in ${'--older-than 7d'} or ${'12h'}.`);
  }
  // Durations ignore letter case, and minutes taken for months would select nearly everything.
  if (/^[\d. ]+M$/.test(age)) {
    throw usage(t`${typed(age)} could mean months or minutes. Write days, as in ${'30d'}, or minutes, as in ${'30m'}.`);
  }
}

/** For `history`, `-n` needs no target beside it. */
export function historyFilter(line: Line): HistoryFilter {
  const by = line.value('by')?.replace(/^@/, '');
  if (by === '') throw usage(t`${'--by'} needs a name, as in ${'--by alice'}.`);
  return line.words.length ? { target: parseTargets(line), by } : { namespace: namespaceFlag(line), by };
}

/** Whether no name of the type can hold a comma, a space or a long dash. For other types only the cluster can tell. */
function hasPlainNames(type: string): boolean {
  const known = builtInType(type);
  return !!wordedAs(type) || (!!known && !hasFreeNames(known));
}

const namesIn = (type: string, words: string[]): string[] =>
  (hasPlainNames(type) ? words.flatMap(listedNames) : words).map((name) => unescapeName(name) ?? name);

/** `TYPE NAME…`, `TYPE,TYPE` or `TYPE/NAME…`, as each type with its names. */
function namedTypes([first, ...rest]: string[]): [string, string[]][] {
  if (first === undefined) return [];
  if (!first.includes('/')) {
    const types = unique(listedNames(first).map((type) => checked('type', type)));
    if (types.length > MOST_TYPES) throw usage(t`A command can name at most ${MOST_TYPES} types. Ask for fewer.`);
    return types.map((type) => [type, namesIn(type, rest)]);
  }
  // No name holds a slash, so a comma that another `TYPE/` follows is between two targets.
  const pairs = [first, ...rest]
    .flatMap((word) => word.split(/,(?=[^,/]*\/)/))
    .map((word) => {
      const [, spelled, name] = /^([^/]*)\/(.*)$/s.exec(word) ?? [];
      if (spelled === undefined || name === undefined) {
        throw usage(t`${typed(word)} has no type. Write every target as ${'TYPE/NAME'}, or one ${'TYPE NAME…'}.`);
      }
      const type = checked('type', plainDashes(spelled.trim()));
      return { type, names: namesIn(type, [name]) };
    });
  return [...groupBy(pairs, ({ type }) => type)].map(([type, same]) => [type, same.flatMap(({ names }) => names)]);
}

function objects(type: string, names: string[], line: Line): TargetRequest {
  const namespace = namespaceFlag(line);
  const selector = optional('label selector', line.value('selector'));
  const selecting = line.on('all') || selector !== undefined;
  if (selecting && names.length) throw usage(t`Give names, or ${'--all'} or ${'-l'}, but not both.`);
  if (selecting) return { kind: 'selected', type, selector, olderThan: line.value('older-than'), namespace };
  if (!names.length) throw usage(t`Which ${typed(type)}? Add its name, or ${'--all'} for all that are being deleted.`);
  const shape = shapeOfNames(type);
  return { kind: 'named', type, names: unique(names.map((name) => checked(shape, name))), namespace };
}

function shapeOfNames(type: string): keyof typeof shapes {
  if (/^(ns|namespaces?)$/.test(type)) return 'namespace name';
  return hasPlainNames(type) ? 'name' : 'object name';
}

function worded(kind: string, { word, noun, ...spelling }: Spelling, names: string[], line: Line): TargetRequest[] {
  const namespace = namespaceFlag(line);
  const isPlaced = namespace || (spelling.findsNamespace && line.value(spelling.findsNamespace));
  if (!names.length || (spelling.needsNamespace && !isPlaced) || line.on('all') || line.value('selector')) {
    throw usage(
      t`A ${ours(noun)} is given by its name and namespace: ${`${word} ${typed(names[0] ?? 'NAME')} -n NAMESPACE`}.`,
    );
  }
  // A flag is a switch, or names a namespace.
  const settings = (Object.entries(spelling.flags) as [string, FlagName][]).map(([field, flag]) => [
    field,
    flags[flag].value ? optional('namespace name', line.value(flag)) : line.on(flag),
  ]);
  return unique(names).map((name) => ({
    kind,
    name: matching(spelling.name, `${noun} name`, name),
    namespace,
    ...Object.fromEntries(settings),
  }));
}
