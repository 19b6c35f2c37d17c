import { type Discovery, isAlias, type ServedType } from '../../cluster/discovery.ts';
import { typeName } from '../../kubernetes/objects.ts';
import { Problem } from '../../text/problem.ts';
import { list, t } from '../../text/text.ts';

/** The type that someone means, spelled in any way that kubectl accepts. */
export function findType({ types }: Discovery, spelled: string): ServedType | undefined {
  const [word = '', ...rest] = spelled.toLowerCase().split('.');
  const qualifier = rest.join('.');
  const inGroup = ({ group, versions }: ServedType) =>
    !qualifier || qualifier === group || versions.some((version) => qualifier === `${version}.${group}`);
  const named = types.filter((type) => namesOf(type).includes(word));
  const exact = named.filter(inGroup);
  const matches = exact.length ? exact : named.filter(({ group }) => group.startsWith(`${qualifier}.`));
  // A core type has no group to qualify it with, so its names always mean it.
  const core = matches.find(({ group }) => group === '');
  const candidates = matches.length > 1 ? matches.filter((type) => !isAlias(type)) : matches;
  if (core || candidates.length < 2) return core ?? candidates[0];
  throw new Problem(t`${spelled} is ambiguous. Name one of these: ${list(candidates.map(typeName), 10)}.`, 'usage');
}

export const namesOf = (type: ServedType): string[] =>
  [type.resource, type.kind.toLowerCase(), ...type.aliases].filter(Boolean);
