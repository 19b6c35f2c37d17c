import type { RestoreTarget } from '../commands/target.ts';
import type { TargetKind } from '../inspect/target-kind.ts';
import { restoreScope } from './inspect/scope.ts';
import { isDue, type RestoreScope } from './restore.ts';

/** What a deletion took. It is over when everything that can come back exists, and is not being deleted. */
export const restoreKind: TargetKind<RestoreTarget, RestoreTarget, RestoreScope> = {
  resolve: async (_, asked) => [asked.file ? asked : { ...asked, name: asked.name.toLowerCase() }],
  inspect: restoreScope,
  stateOf({ wanted, unserved }) {
    const isMissing = wanted.some((one) => isDue(one) || one.live?.deletedAt !== undefined);
    return isMissing || unserved.length ? 'missing' : 'restored';
  },
};
