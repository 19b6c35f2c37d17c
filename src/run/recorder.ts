import { unique, uniqueBy } from '../data/collections.ts';
import type { Leftover } from '../model/plan.ts';
import type { Node } from '../plan/order/graph.ts';
import type { Planned } from '../plan/plan.ts';
import { t } from '../text/text.ts';
import type { RunContext } from './context.ts';
import { leftoversSoFar, stepOutcomes, targetOutcomes } from './outcomes.ts';
import type { Results } from './results.ts';
import { openBackup, toBackUp } from './store/backup/backup.ts';
import type { Journal } from './store/journal.ts';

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

  return {
    /** Brings the attempt up to date in memory. The next heartbeat writes it. */
    update(planned: Planned, results: Results): void {
      attempt.steps = stepOutcomes(planned, approval, results, attempt.steps, record.attempts.at(-2));
      attempt.targets = targetOutcomes(planned.plan);
      record.causes = unique([...record.causes, ...planned.plan.causes.map(({ key }) => key)]).slice(0, 100);
      certain = byKey([...certain, ...leftoversSoFar(planned, results)]);
      attempt.leftovers = byKey([...certain, ...(prepared?.planned === planned ? prepared.leftovers : [])]);
    },

    /** Backs up, and writes down what will be left behind: if the run dies, no later inspection can tell. */
    async prepare(planned: Planned, upcoming: Node[], { touched }: Results): Promise<void> {
      if (prepared?.planned === planned && upcoming.length <= prepared.count) return;
      prepared = { planned, count: upcoming.length, leftovers: planned.leftoversOf(upcoming) };
      attempt.leftovers = byKey([...certain, ...prepared.leftovers]);
      context.report(t`saving manifests`);
      await Promise.all([backup.save(toBackUp(planned, upcoming, touched)), context.save(journal)]);
      record.backedUp = backup.count();
    },

    lacks: (planned: Planned, { touched }: Results): boolean => backup.lacks(toBackUp(planned, [], touched)),

    /** Forgets what operations that never ran would have left behind. */
    close(): void {
      attempt.leftovers = certain;
    },
  };
}

export type Recorder = Awaited<ReturnType<typeof openRecorder>>;
