import { unique, uniqueBy } from '../data/collections.ts';
import type { Leftover } from '../model/leftover.ts';
import type { Node } from '../plan/order/graph.ts';
import type { Planned } from '../plan/plan.ts';
import { t } from '../text/text.ts';
import type { RunContext } from './context.ts';
import { leftoversSoFar, stepOutcomes, targetOutcomes } from './outcomes.ts';
import { addEvent, type Results } from './results.ts';
import { openBackup } from './store/backup/backup.ts';
import { toBackUp } from './store/backup/wanted.ts';
import type { Journal } from './store/journal.ts';

/** Updating the record goes over every operation, so within one step it happens at most once in this many milliseconds. */
const WITHIN_A_STEP = 1000;

/** Keeps a run's record and its backup in step with it. */
export async function openRecorder(context: RunContext, journal: Journal) {
  const { approval, attempt } = context;
  const { record } = journal;
  const backup = await openBackup(context, record.attempts.length > 1);
  Object.assign(record, { backupFile: context.backupFile?.path, backedUp: backup.count() });
  const byKey = (leftovers: Leftover[]) => uniqueBy(leftovers, ({ key }) => key);
  let certain = attempt.leftovers;
  /** The plan whose upcoming operations are backed up, and what those may leave behind. */
  let prepared: { planned: Planned; count: number; leftovers: Leftover[] } | undefined;

  let latest: { planned: Planned; results: Results } | undefined;
  let told: { step?: string; at: number } = { at: 0 };

  function tell({ planned, results }: NonNullable<typeof latest>): void {
    attempt.steps = stepOutcomes(planned, approval, results, attempt.steps, record.attempts.at(-2));
    attempt.targets = targetOutcomes(planned.plan);
    record.causes = unique([...record.causes, ...planned.plan.causes.map(({ key }) => key)]).slice(0, 100);
    certain = byKey([...certain, ...leftoversSoFar(planned, results)]);
    attempt.leftovers = byKey([...certain, ...(prepared?.planned === planned ? prepared.leftovers : [])]);
  }

  return {
    /** Brings the attempt up to date in memory. The next heartbeat writes it. `step` names the one that is about to run. */
    update(planned: Planned, results: Results, step?: string): void {
      const goesOn = step !== undefined && step === told.step && planned === latest?.planned;
      latest = { planned, results };
      if (goesOn && Date.now() - told.at < WITHIN_A_STEP) return;
      tell(latest);
      told = { step, at: Date.now() };
    },

    /** Backs up, and writes down what will be left behind: if the run dies, no later inspection can tell. */
    async prepare(planned: Planned, upcoming: Node[], results: Results): Promise<void> {
      if (prepared?.planned === planned && upcoming.length <= prepared.count) return;
      prepared = { planned, count: upcoming.length, leftovers: planned.leftoversOf(upcoming) };
      attempt.leftovers = byKey([...certain, ...prepared.leftovers]);
      context.report(t`saving manifests`);
      const [hasSaved] = await Promise.all([backup.save(toBackUp(planned, upcoming, results)), context.save(journal)]);
      if (hasSaved) addEvent(results, { kind: 'saved', at: Date.now() });
      record.backedUp = backup.count();
    },

    lacks: (planned: Planned, results: Results): boolean => backup.lacks(toBackUp(planned, [], results)),

    /** Tells the last results, and forgets what operations that never ran would have left behind. */
    close(): void {
      if (latest) tell(latest);
      attempt.leftovers = certain;
    },
  };
}

export type Recorder = Awaited<ReturnType<typeof openRecorder>>;
