import type { z } from 'zod';
import type { Cause, ObjectName, TargetStatus } from '../../engine/plan/types.ts';
import type { Leftover } from '../../leftovers/types.ts';
import type { UnreadableRecord } from '../../records/types.ts';
import type { Answer, Fleet } from '../../scan/fleet.ts';
import type { Advice } from '../../syntax/stored-text.ts';
import type { Target } from '../../syntax/target.ts';
import { targetWords } from '../../syntax/words.ts';
import { flattenWith, Problem, type Text } from '../../text/text.ts';
import type { Printing } from '../document.ts';
import { inTerminal } from '../plain-text.ts';
import type { CauseJson, ErrorJson, TargetJson, TodoJson } from './schemas/common.ts';

// Every field is named, here and in the files beside this one, so that nothing internal reaches a script by accident.

/** Turns a sentence into one plain string. */
export type Say = (text: Text) => string;

export const sayWith =
  ({ request = inTerminal }: Printing): Say =>
  (text) =>
    flattenWith(request, text);

export const headed = <Kind extends string>(kind: Kind) => ({ version: 1 as const, kind });

export const clusterJson = ({ name, uid, version }: { name: string; uid: string; version?: string }) => ({
  name,
  uid: uid || null,
  version,
});

export const objectJson = ({ kind, name, namespace }: ObjectName) => ({ kind, name, namespace });

export const adviceJson = ({ text, commands }: Advice, say: Say) => ({ text: say(text), commands });

function askedJson(target: Target): z.infer<typeof TargetJson>['target'] {
  const { kind, name, namespace } = target;
  switch (target.kind) {
    case 'object':
      return { kind, type: target.type, name, namespace, uid: target.uid };
    case 'release': {
      const { noHooks, keepHistory, unlock, tillerNamespace } = target;
      return { kind, name, namespace, noHooks, keepHistory, unlock, tillerNamespace };
    }
    case 'restore':
    case 'backup':
      return { kind, name, namespace };
  }
}

export const targetJson = (status: TargetStatus, say: Say): z.infer<typeof TargetJson> => ({
  target: askedJson(status.target),
  words: targetWords(status.target),
  title: say(status.title),
  state: status.state,
  since: status.since,
  unverified: status.unverified,
  orphans: status.orphans?.map(askedJson),
});

export const causeJson = (cause: Omit<Cause, 'targets'>, say: Say): z.infer<typeof CauseJson> => ({
  kind: cause.kind,
  key: cause.key,
  summary: say(cause.summary),
  evidence: cause.evidence.map(say),
  finalizer: cause.controller?.finalizer,
  verdict: cause.controller?.verdict,
  workloads: cause.controller?.workloads.map(objectJson),
  advice: cause.advice && adviceJson(cause.advice, say),
});

export const todoJson = (leftover: Leftover, say: Say): z.infer<typeof TodoJson> => ({
  key: leftover.key,
  ...adviceJson(leftover, say),
  followUp: leftover.followUp,
  urgency: leftover.urgency,
});

export const unreadableJson = (records: UnreadableRecord[], say: Say) =>
  records.map(({ name, reason }) => ({ name, reason: say(reason) }));

export const fleetJson = <T extends Answer, Json>(
  kind: 'fleet-scan' | 'fleet-history' | 'fleet-leftovers',
  fleet: Fleet<T>,
  answerJson: (answer: T) => Json,
  say: Say,
) => ({
  ...headed(kind),
  clusters: fleet.clusters.map(answerJson),
  unreachable: fleet.unreachable.map(({ name, reason }) => ({ name, reason: say(reason) })),
  duplicates: fleet.duplicates.map(({ name, sameAs }) => ({ name, sameAs })),
});

/** What `-o json` can print: a document that says which it is, or a list of them. */
export type JsonOutput = Headed | Headed[];
type Headed = { version: 1; kind: string };

/** A bug's own message could hold anything, so it goes to standard error only. */
export function errorJson(error: unknown, say: Say, comment?: string): z.infer<typeof ErrorJson> {
  if (error instanceof Problem) return { ...headed('error'), reason: error.kind, error: say(error.text), comment };
  return { ...headed('error'), reason: 'bug', error: 'This is a bug in unstick. Standard error has the details.' };
}

/** JSON for scripts. JSON.stringify lets these controls through, and a terminal would obey them. */
export const json = (data: unknown): string =>
  JSON.stringify(data, null, 2).replace(
    /[\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
