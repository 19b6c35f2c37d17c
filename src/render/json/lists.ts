import type { z } from 'zod';
import type { AllLeftovers } from '../../leftovers/list.ts';
import { isPartial, type Scan } from '../../scan/types.ts';
import {
  adviceJson,
  causeJson,
  clusterJson,
  headed,
  objectJson,
  type Say,
  targetJson,
  unreadableJson,
} from './common.ts';
import type { LeftoversJson, ScanJson } from './schemas/lists.ts';

export const leftoversJson = (found: AllLeftovers, say: Say): z.infer<typeof LeftoversJson> => ({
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
    claim: entry.claim,
    keptUntil: entry.keptUntil,
    since: entry.since,
    ageSeconds: entry.ageSeconds,
    run: entry.run,
    incident: entry.incident,
    ...adviceJson(entry, say),
    note: entry.note && say(entry.note),
  })),
  unreadable: unreadableJson(found.unreadable, say),
  clear: found.clear.map(({ kind, count, command }) => ({ kind, count, command: say(command) })),
  found: found.found.map(({ text, note, objects, ...entry }) => ({
    ...entry,
    objects: objects.map(objectJson),
    evidence: say(text),
    note: note && say(note),
  })),
  unchecked: found.unchecked,
  clearFound: found.clearFound.map((one) => ({ ...one, command: say(one.command) })),
});

export const scanJson = (scan: Scan, say: Say): z.infer<typeof ScanJson> => ({
  ...headed('scan'),
  cluster: clusterJson(scan.cluster),
  at: scan.at,
  complete: !isPartial(scan),
  findings: scan.findings.map(({ cause, targets }) => ({
    cause: causeJson(cause, say),
    targets: targets.map((target) => targetJson(target, say)),
  })),
  hazards: scan.hazards.map(({ kind, key, summary, objects, advice }) => ({
    kind,
    key,
    summary: say(summary),
    objects: objects.map(objectJson),
    advice: adviceJson(advice, say),
  })),
  borrowed: scan.borrowed.map(say),
  unread: scan.unread.map(({ type, reason }) => ({ type, reason })),
  notes: scan.notes.map(say),
});
