import { z } from 'zod';
import type { BackupFile } from '../backup/types.ts';
import { unique } from '../collections.ts';
import type { Plan } from '../engine/plan/types.ts';
import { Leftover } from '../leftovers/types.ts';
import { Consent } from '../syntax/consent.ts';
import { StoredText } from '../syntax/stored-text.ts';
import { spellings } from '../syntax/target.ts';
import { readTargetWords } from '../syntax/words.ts';
import type { Text } from '../text/text.ts';

const Time = z.iso.datetime({ offset: true });

export const IncidentLink = z.object({ number: z.number(), url: z.string() });
export type IncidentLink = z.infer<typeof IncidentLink>;

export const StepOutcome = z.object({
  number: z.number(),
  summary: StoredText,
  /**
   * `unneeded`: nothing was left for it to do. `left-out`: it, or a step it depends on, lacked consent or was skipped.
   * `pending`: the run ended before its turn.
   */
  status: z.enum(['done', 'unneeded', 'left-out', 'pending', 'failed']),
  /** The flags an approval needs for it to run, those of the steps it depends on included. */
  needs: z.array(Consent),
  /** How many of its objects were changed. */
  changed: z.number(),
  milliseconds: z.number(),
  error: StoredText.optional(),
});
export type StepOutcome = z.infer<typeof StepOutcome>;

/** One go at a plan. A plan gets another when it is approved again. */
export const Attempt = z.object({
  id: z.string(),
  approval: z.string(),
  approvedBy: z.array(z.string()),
  consent: z.array(Consent),
  skip: z.array(z.number()),
  startedAt: Time,
  endedAt: Time.optional(),
  /**
   * `done`: every target is verified gone. `blocked`: what remains needs a consent, another plan or a person.
   * `interrupted`: it was told to stop, lost its lock, or died. `failed`: see `error`.
   */
  outcome: z.enum(['running', 'done', 'blocked', 'timed-out', 'interrupted', 'failed']),
  steps: z.array(StepOutcome),
  targets: z.array(
    z.object({
      words: z.string(),
      /** `unverified`: nothing of it is to be seen, but something could not be read. `incomplete`: of a restore. */
      outcome: z.enum(['gone', 'unlocked', 'unverified', 'replaced', 'remains', 'restored', 'incomplete']),
      /** Not all that was expected to go with it has gone. The `detail` names those objects. */
      hasSurvivors: z.boolean().optional(),
      detail: StoredText.optional(),
    }),
  ),
  leftovers: z.array(Leftover),
  /** Exemptions and temporary edits that could not be put back. */
  unreturned: z.array(StoredText),
  error: StoredText.optional(),
});
export type Attempt = z.infer<typeof Attempt>;

export const isWhollyGone = ({ outcome, hasSurvivors }: Attempt['targets'][number]): boolean =>
  outcome === 'gone' && !hasSurvivors;

/** The audit trail of one plan, kept in the cluster. */
export const RunRecord = z.object({
  version: z.literal(1),
  id: z.string(),
  createdAt: Time,
  source: z.string(),
  requestedBy: z.array(z.string()),
  /** As `targetWords` spells them. */
  targets: z.array(z.string()),
  /** The keys of the plan's causes. */
  causes: z.array(z.string()),
  /** How many manifests the backup of this id holds. */
  backedUp: z.number(),
  /** Where `--backup-to` put them, on the machine of whoever ran it. */
  backupFile: z.string().optional(),
  /** Its backup was deleted by that plan, which `by` asked for. */
  purged: z.object({ plan: z.string(), by: z.string(), at: Time }).optional(),
  attempts: z.array(Attempt),
  cancelled: z.object({ by: z.string(), at: z.string(), supersededBy: z.string().optional() }).optional(),
  /** The issue that has the boxes for its leftovers. */
  incident: IncidentLink.optional(),
  /** The leftovers that somebody has taken off the list. */
  ticked: z.array(z.object({ key: z.string(), kind: z.string(), by: z.string(), at: z.string() })).optional(),
});
export type RunRecord = z.infer<typeof RunRecord>;

const hasTarget = ({ targets }: RunRecord, kind: keyof typeof spellings) =>
  targets.some((words) => readTargetWords(words).type === spellings[kind].word);

export const isRestoreRun = (record: RunRecord): boolean => hasTarget(record, 'restore');
export const isPurgeRun = (record: RunRecord): boolean => hasTarget(record, 'backup');

export const approversOf = ({ attempts }: RunRecord): string[] =>
  unique(attempts.flatMap(({ approvedBy }) => approvedBy));

/** Whoever asked for the plan, approved it or cancelled it. */
export const peopleOf = (record: RunRecord): string[] =>
  unique([...record.requestedBy, ...approversOf(record), ...(record.cancelled ? [record.cancelled.by] : [])]);

export function outcomeOf({ attempts, cancelled }: RunRecord) {
  const last = attempts.at(-1)?.outcome ?? 'not-run';
  if (!cancelled || last === 'done') return last;
  return cancelled.supersededBy ? 'superseded' : 'cancelled';
}

export type RunResult =
  /** `followUp` is a fresh plan for what remains. It may have no steps, and then only explains. */
  | { kind: 'ran'; record: RunRecord; attempt: Attempt; followUp?: Plan }
  /** This approval has run or is running elsewhere, or the plan is already done. Nothing was changed. */
  | { kind: 'repeat'; record: RunRecord; attempt: Attempt }
  | { kind: 'cancelled'; record: RunRecord };

export interface Progress {
  /** What the run is doing or waiting for. */
  activity: Text;
  /** The attempt so far. */
  attempt: Attempt;
}

export interface RunOptions {
  /** Milliseconds that the run may take. The default is 10 minutes. */
  timeout?: number;
  /** Stops the run cleanly: it puts back what it borrowed and ends as `interrupted`. */
  signal?: AbortSignal;
  /** Keeps the backup there instead of in the cluster. */
  backupFile?: BackupFile;
  /** Called right before each step, with the flags that it needs. It ends the run by throwing a `Problem`. */
  beforeStep?: (needs: Consent[]) => Promise<void>;
  /** First called once this process has won the right to run the approval. */
  onProgress?: (progress: Progress) => void;
}

export type Ran = Extract<RunResult, { kind: 'ran' }>;

/** A record that could not be parsed. Its run, and what that left behind, are unknown. */
export interface UnreadableRecord {
  /** Of its ConfigMap. */
  name: string;
  /** When that was created, in epoch milliseconds. */
  createdAt: number;
  reason: Text;
}
