import type { Target, TargetRequest } from '../../model/target.ts';

/** What a person could have typed, without what the engine has noted on it since. */
function unpinned(target: Target): Target {
  if (target.kind === 'object')
    return { kind: 'object', type: target.type, name: target.name, namespace: target.namespace };
  const { kind, name, namespace, noHooks, keepHistory, unlock, tillerNamespace } = target;
  return { kind, name, namespace, noHooks, keepHistory, unlock, tillerNamespace };
}

export function asRequest(pinned: Target): TargetRequest {
  const target = unpinned(pinned);
  return target.kind === 'release'
    ? target
    : { kind: 'named', type: target.type, names: [target.name], namespace: target.namespace };
}

/**
 * What an incident's unsigned line may say of a target. The UID only tells a later look whether this one has gone or
 * has a successor. It never enters a ticket, and nothing else that the engine noted is kept.
 */
export const forTheRecord = (target: Target): Target => ({ ...unpinned(target), uid: target.uid });
