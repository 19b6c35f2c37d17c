import type { Target } from '../../commands/target.ts';
import { asRequest } from '../../commands/words.ts';

/**
 * What an incident's unsigned line may say of a target. An object's UID and where it is served only tell a later look
 * whether it has gone. They never enter a ticket, and nothing else that the engine noted is kept.
 */
export function forTheRecord(target: Target): Target {
  if (target.kind !== 'object') return asRequest(target) as Target;
  const { kind, type, name, namespace, uid, aggregated } = target;
  return { kind, type, name, namespace, uid, aggregated };
}
