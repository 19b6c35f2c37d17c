import { builtInType, hasFreeNames, listedNames, sameName, spells } from './names.ts';
import type { TargetRequest } from './target.ts';
import { isWorded, namesOfRequest, readTargetWords, typeWord } from './words.ts';

/** Which runs or incidents `history` asks about. With no field, all. */
export interface HistoryFilter {
  target?: TargetRequest[];
  /** The namespace itself, and whatever was in it. */
  namespace?: string;
  /** Somebody who asked, approved or cancelled. */
  by?: string;
}

/**
 * A test for a list of targets as `targetWords` spells them, and the people involved. Without `-n`, a name matches in
 * every namespace. `servedType` gives the `plural.group` that a cluster means by a spelling.
 */
export function historyMatcher(filter: HistoryFilter, servedType?: (spelled: string) => string | undefined) {
  const tests = filter.target?.map((request) => {
    const spelled = typeWord(request);
    const known = isWorded(request) ? spelled : (servedType?.(spelled) ?? builtInType(spelled));
    const names = namesOfRequest(request);
    const [exact, listed] = [new Set(names), new Set(names?.flatMap(listedNames))];
    return (type: string, name: string, namespace?: string) =>
      // An unknown word may be the short name of any custom type, so there the object's name decides.
      (known ? type === known : spells(spelled, type) || (!!names && type.includes('.'))) &&
      (!names || exact.has(name) || (!hasFreeNames(type) && listed.has(name))) &&
      (!request.namespace || !namespace || request.namespace === namespace);
  });
  function matches(words: string): boolean {
    const { type, name, namespace } = readTargetWords(words);
    return (
      tests?.some((test) => test(type, name, namespace)) ??
      filter.namespace === (type === 'namespaces' ? name : namespace)
    );
  }
  const isAbout = (targets: string[]) => (!tests && !filter.namespace) || targets.some(matches);
  const { by } = filter;
  return (targets: string[], people: string[]): boolean =>
    isAbout(targets) && (by === undefined || people.some((person) => sameName(person, by)));
}
