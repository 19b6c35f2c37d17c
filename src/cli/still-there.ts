import { unique } from '../model/collections.ts';
import { historyMatcher } from '../model/history.ts';
import type { Attempt } from '../model/record.ts';
import { readTargetWords, type TargetRequest } from '../model/target.ts';
import { spells } from '../model/type-spelling.ts';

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
