import type { Diagnose, Finding } from '../../plan/finding.ts';
import { named } from '../../plan/phrases.ts';
import { t } from '../../text/text.ts';
import { isRestore } from '../restore.ts';
import { losses } from './losses.ts';
import { restoreOperations } from './operations.ts';
import { refusalOf } from './refusal.ts';
import { omissions, uninstalledReleases, warnings } from './report.ts';

/** Brings back what a deletion took. */
export const restore: Diagnose = (facts) =>
  facts.scopes.filter(isRestore).flatMap((scope): Finding[] => {
    const targets = [scope.index];
    const refusal = refusalOf(facts, scope);
    if (refusal) return [{ targets, refusal }];
    const lost = losses(facts, scope);
    const operations = restoreOperations(scope);
    const leftAlone = scope.leftAlone.length
      ? [t`Left alone, since each exists already: ${named(scope.leftAlone)}.`]
      : [];
    return [
      {
        targets,
        operations,
        cautions: [...lost, ...(operations.length ? warnings(scope) : [])],
        notes: omissions(scope),
        leftovers: operations.length ? uninstalledReleases(scope) : [],
      },
      {
        targets,
        leftovers: leftAlone.map((text) => ({
          key: `left alone ${scope.target.name}`,
          text,
          commands: [],
          followUp: false,
        })),
      },
    ];
  });
