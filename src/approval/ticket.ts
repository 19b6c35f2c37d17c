import { targetsIn } from '../commands/target.ts';
import type { Ticket } from '../model/approval.ts';
import type { Plan } from '../model/plan.ts';

export function ticketFor(id: string, plan: Plan): Ticket {
  return {
    id,
    clusterUid: plan.cluster.uid,
    targets: targetsIn(plan),
    steps: plan.steps.map(({ number, summary, needs, after, changes }) => ({
      number,
      summary,
      needs,
      ...(after.length > 0 && { after }),
      fingerprints: changes.map((change) => change.fingerprint),
    })),
    ...(plan.effects.length > 0 && { effects: plan.effects }),
  };
}
