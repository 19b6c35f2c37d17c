import { asApiError } from '../../kube/api/errors.ts';
import { beginTurns } from '../../records/turns.ts';
import { list, t } from '../../text/text.ts';
import type { Node } from '../plan/order/graph.ts';
import { milestone } from '../plan/order/milestones.ts';
import type { Planned } from '../plan/plan.ts';
import type { Plan } from '../plan/types.ts';
import { readStates, waitFor } from './conditions.ts';
import type { RunContext } from './context.ts';
import { decide } from './decide.ts';
import { followUp, type Inspection, look } from './look.ts';
import { FRESH, isStillAsPlanned, perform } from './perform.ts';
import type { Recorder } from './recorder.ts';
import { addEvent, type Results } from './results.ts';

/**
 * Does what `decide` says until the targets are finished or nothing more can be hoped for, and gives the plan for the
 * rest. Everything that happens is added to `results`. A run that resumes after a crash is no different.
 */
export async function loop(
  context: RunContext,
  recorder: Recorder,
  results: Results,
  inspected?: () => Inspection | undefined,
): Promise<Plan | undefined> {
  const { approval, attempt, kube, report } = context;
  // The last inspection has to fit before the deadline.
  const waitUntil = context.endsAt - Math.min(10_000, (context.endsAt - Date.now()) / 4);
  const ifFresh = (earlier?: Inspection) =>
    earlier && kube.now() - earlier.snapshot.now < FRESH && !results.tried.size ? earlier : undefined;
  const firstLook = () => look(context, results, { inspected: ifFresh(inspected?.()) });
  let latest = await firstLook();

  /** Takes the lock, and says whether the plan still holds. */
  async function lock(): Promise<boolean> {
    const queued = await context.acquire();
    if (queued) addEvent(results, { kind: 'queued', at: Date.now() });
    return !queued;
  }

  /** This run keeps its own count, so only a later one misses a note that cannot be written. */
  const noteTurns = ({ heldUp }: Planned) => heldUp.length > 0 && beginTurns(kube, heldUp).catch(asApiError);

  for (;;) {
    const { planned, snapshot } = latest;
    const next = decide(planned, approval, results, Date.now(), waitUntil);
    recorder.update(planned, results, next.kind === 'perform' ? next.nodes[0].label.key : undefined);
    if (next.kind !== 'perform' && next.kind !== 'check')
      await context.giveBack(({ borrows }) => borrows === 'briefly');

    switch (next.kind) {
      case 'inspect':
        latest = await look(context, results, { previous: snapshot });
        await noteTurns(planned);
        // What has appeared under a target that is on its way out goes whether or not another step runs.
        if (recorder.lacks(latest.planned, results) && (await lock()))
          await recorder.prepare(latest.planned, [], results);
        break;

      case 'perform':
        // The exemption that lets the lock and the backup be written is the one change that comes before them.
        if (!next.nodes.some(unblocksOwnWrites)) {
          if (!(await lock())) break;
          await recorder.prepare(planned, next.upcoming, results);
          if (!(await isStillAsPlanned(context, latest, next.nodes, results))) {
            addEvent(results, { kind: 'held back', at: Date.now() });
            break;
          }
        }
        await context.beforeStep?.(next.nodes[0].needs);
        if (!results.since.changed && !next.nodes.some(unblocksOwnWrites)) await noteTurns(planned);
        if (next.nodes[0].action.wakesAfter === undefined) report(summaryOf(planned, next.nodes[0]));
        await perform(context, next.nodes, results);
        break;

      case 'check':
        addEvent(results, {
          kind: 'checked',
          at: Date.now(),
          states: await readStates(kube, next.conditions, results.since.states),
        });
        break;

      case 'wait': {
        report(t`waiting for ${planned.plan.waits.length ? list(planned.plan.waits) : t`Kubernetes to finish`}`);
        const waiting = waitFor(kube, next.conditions, next.milliseconds, context.signal);
        const [woken] = await Promise.all([waiting, context.lock.release()]);
        addEvent(results, { kind: 'waited', at: Date.now(), woken });
        break;
      }

      case 'done':
        attempt.outcome = 'done';
        return undefined;

      case 'blocked':
      case 'timed-out': {
        await context.lock.release();
        const rest = await followUp(context, latest, results);
        attempt.outcome = next.kind;
        return rest;
      }
    }
  }
}

export const unblocksOwnWrites = ({ provides }: Node): boolean => provides.includes(milestone.home);

const summaryOf = ({ plan, batches }: Planned, node: Node) =>
  plan.steps[batches.findIndex((batch) => batch.includes(node))]?.summary ?? [];
