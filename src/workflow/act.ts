import { openBackup, type Wanted } from '../execute/backup.ts';
import type { Journal } from '../execute/journal.ts';
import type { Ledger } from '../execute/ledger.ts';
import { frontier, runRound } from '../execute/round.ts';
import { changedBy } from '../model/action.ts';
import { unique, uniqueBy } from '../model/collections.ts';
import type { Leftover } from '../model/plan.ts';
import type { Attempt } from '../model/record.ts';
import { t } from '../model/text.ts';
import type { Identified } from '../plan/steps.ts';
import { token } from '../plan/tokens.ts';
import type { Life } from './attempt.ts';
import type { View } from './view.ts';

/** The one change that may come before the lock and the backup: the approved exemption that lets both be written. */
export async function openHome({ session, guard }: Life, { work, chosen }: View, ledger: Ledger): Promise<void> {
  const opens = (operation: Identified) => chosen.has(operation) && operation.provides.includes(token.home);
  const batches = work.batches.map((batch) => batch.filter(opens)).filter(({ length }) => length);
  await runRound({ session, ledger, guard, onStep: () => undefined }, batches);
}

export function noteLeftovers(attempt: Attempt, leftovers: Leftover[]): void {
  attempt.leftovers = uniqueBy([...attempt.leftovers, ...leftovers], ({ key }) => key);
}

/** Makes the function that locks, backs up and runs whatever is ready. `onChange` updates the attempt's account. */
export async function actor(life: Life, journal: Journal, ledger: Ledger, onChange: (view: View) => void) {
  const { attempt, session, report, guard } = life;
  const backup = await openBackup(life, journal.record.attempts.length > 1, life.backupFile);
  journal.record.backupFile = life.backupFile?.path;
  journal.record.backedUp = backup.count();

  return async (view: View, batches: Identified[][]): Promise<'reinspect' | 'wait'> => {
    const { work } = view;
    if (!frontier(batches, ledger).ready.length && !backup.lacks(toBackUp(view, [], ledger))) return 'wait';
    await openHome(life, view, ledger);
    // After queueing, the snapshot is as old as the other run was long.
    if (await life.acquire()) return 'reinspect';

    const operations = batches.flat();
    const known = attempt.leftovers;
    function onStep([first]: Identified[]) {
      onChange(view);
      report(work.plan.steps[work.batches.findIndex((batch) => first && batch.includes(first))]?.summary ?? []);
    }
    try {
      report(t`saving manifests`);
      // Written down first: if the run dies, no later inspection can tell what these steps left behind.
      noteLeftovers(attempt, [...work.leftoversOf(operations), ...work.leftoversOf()]);
      await Promise.all([backup.save(toBackUp(view, batches, ledger)), life.save(journal)]);
      journal.record.backedUp = backup.count();
      return await runRound({ session, ledger, guard, onStep }, batches);
    } finally {
      onChange(view);
      attempt.leftovers = known;
      const landed = operations.filter(ledger.mayHaveLanded);
      noteLeftovers(attempt, landed.length ? [...work.leftoversOf(landed), ...work.leftoversOf()] : []);
    }
  };
}

/** What the steps change or set off, and whatever has appeared under a target that an earlier step set going. */
function toBackUp({ work }: View, batches: Identified[][], ledger: Ledger): Wanted {
  const operations = batches.flat();
  const effects = unique([...work.effectsOn([...ledger.touched]), ...operations.flatMap(({ effects }) => effects)]);
  return {
    objects: [
      ...effects.flatMap(({ objects }) => objects),
      ...operations.flatMap(({ action }) => changedBy(action).map((item) => ({ item }))),
    ],
    keys: operations.flatMap(({ action }) => (action.kind === 'delete-key' ? action : [])),
  };
}
