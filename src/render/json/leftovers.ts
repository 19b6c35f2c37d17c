import type { z } from 'zod';
import type { Leftovers } from '../../leftovers/survey.ts';
import type { LeftoversJson } from '../../model/output/leftovers.ts';
import { adviceJson, clusterJson, headed, type Say, unreadableJson } from './common.ts';

export const leftoversJson = (found: Leftovers, say: Say): z.infer<typeof LeftoversJson> => ({
  ...headed('leftovers'),
  cluster: clusterJson(found.cluster),
  at: found.at,
  leftovers: found.leftovers.map((entry) => ({
    id: entry.id,
    kind: entry.kind,
    identifier: entry.identifier,
    state: entry.state,
    size: entry.size,
    handle: entry.handle,
    since: entry.since,
    ageSeconds: entry.ageSeconds,
    run: entry.run,
    incident: entry.incident,
    ...adviceJson(entry, say),
    note: entry.note && say(entry.note),
  })),
  unreadable: unreadableJson(found.unreadable, say),
  clear: found.clear.map(({ kind, count, command }) => ({ kind, count, command: say(command) })),
});
