import type { Probot } from 'probot';
import { isRelevant } from './relevant.ts';
import type { Settings } from './settings.ts';

/** The Probot app. A handler resolves when its work is done, and rejects only if it could not even say what failed. */
export const unstickApp =
  (_settings: Settings) =>
  (probot: Probot): void => {
    probot.on(['issue_comment.created', 'issues.labeled', 'issues.edited'], async (context) => {
      if (isRelevant(context.name, context.payload)) throw new Error('Not implemented yet');
    });
  };
