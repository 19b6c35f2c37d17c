import type { Consent } from '../commands/consent.ts';
import type { Text } from '../text/text.ts';
import type { BackupFile } from './backup.ts';
import type { Plan } from './plan.ts';
import type { Attempt, RunRecord } from './record.ts';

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
