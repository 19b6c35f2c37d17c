import { historyMatcher } from '../commands/history.ts';
import type { TargetRequest } from '../commands/target.ts';
import { spells } from '../commands/type-spelling.ts';
import { readTargetWords } from '../commands/words.ts';
import { unique } from '../data/collections.ts';
import type { Attempt } from '../model/record.ts';

/** The requests without the names that have gone: asking for one again would be refused, or aim at its successor. */
export function stillThere(requests: TargetRequest[], { targets }: Pick<Attempt, 'targets'>): TargetRequest[] {
  const types = unique(targets.map(({ words }) => readTargetWords(words).type));
  const open = targets.filter(({ outcome }) => outcome === 'remains' || outcome === 'unverified');
  const rest = requests.flatMap((request): TargetRequest[] => {
    if (request.kind === 'selected') return [request];
    const asksFor = historyMatcher({ target: [request] }, (spelled) => types.find((type) => spells(spelled, type)));
    const names = open.flatMap(({ words }) => (asksFor([words]) ? [readTargetWords(words).name] : []));
    if (!names.length) return [];
    return [request.kind === 'named' ? { ...request, names: unique(names) } : request];
  });
  return rest.length ? rest : requests;
}
