import { verbs } from '../commands/comment-table.ts';
import type { TargetRequest } from '../commands/target.ts';
import { builtInType } from '../commands/type-spelling.ts';
import { targetArguments } from '../commands/words.ts';
import type { Plan } from '../model/plan.ts';
import { inComment } from '../render/markdown-inline.ts';

/** The GitHub comment that asks for the same targets. A comment has no context, so it names the context's `namespace`. */
export function commentFor(requests: TargetRequest[], namespace: string | undefined): string | undefined {
  // A backup file is on this machine only.
  if (requests.some((request) => request.kind === 'restore' && request.file)) return undefined;
  const placed = requests.map((request) =>
    'type' in request && builtInType(request.type) !== 'namespaces'
      ? { ...request, namespace: request.namespace ?? namespace }
      : request,
  );
  const words = targetArguments(placed);
  // Operators have types such as `plan` and `scan`.
  const isMistakable = ['plan', ...verbs].includes(words[0]?.toLowerCase() ?? '');
  return inComment(isMistakable ? ['plan', ...words] : words);
}

/** Where a request that named no namespace turned out to be. */
export const namespaceOf = ({ targets }: Plan): string | undefined =>
  targets.find(({ target }) => target.namespace)?.target.namespace;
