import type { ReleaseTarget, Target, TargetRequest } from '../../model/target.ts';

/** What a person could have typed, without what the engine has noted on it since. */
function unpinned({ kind, name, namespace, noHooks, keepHistory, unlock, tillerNamespace }: ReleaseTarget) {
  return { kind, name, namespace, noHooks, keepHistory, unlock, tillerNamespace };
}

export const asRequest = (target: Target): TargetRequest =>
  target.kind === 'release'
    ? unpinned(target)
    : { kind: 'named', type: target.type, names: [target.name], namespace: target.namespace };

/**
 * What an incident's unsigned line may say of a target. An object's UID and where it is served only tell a later look
 * whether it has gone. They never enter a ticket, and nothing else that the engine noted is kept.
 */
export function forTheRecord(target: Target): Target {
  if (target.kind === 'release') return unpinned(target);
  const { kind, type, name, namespace, uid, aggregated } = target;
  return { kind, type, name, namespace, uid, aggregated };
}
