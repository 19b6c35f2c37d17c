import { createHash } from 'node:crypto';
import { flatMapAsync } from '../../collections.ts';
import type { Cluster } from '../../kube/api/cluster.ts';
import { getStored, readRecord, type Stored } from '../../records/records.ts';
import type { Ran, RunOptions } from '../../records/types.ts';
import type { Target } from '../../syntax/target.ts';
import { expected } from '../../text/text.ts';
import { type AutomaticRules, approveAutomatically } from '../approval/automatic.ts';
import { decideFollowUp, MOST_AUTOMATIC_RUNS } from '../approval/follow-up.ts';
import { ticketFor } from '../approval/steps.ts';
import type { Approval, Terms } from '../approval/types.ts';
import type { Plan } from '../plan/types.ts';
import { run } from './run.ts';

interface Occasion extends Pick<Approval, 'requestedBy' | 'source'> {
  /** Whoever has the same key arrives at the same plan id, so only one of them runs it. */
  key: string;
  options(): RunOptions;
}

/**
 * Runs a plan and its follow-ups for as long as the rules approve each. Returns the runs that this call made: none if
 * the plan has to wait for a person, or if another process runs it or has done so.
 */
export async function runUnattended(cluster: Cluster, first: Plan, rules: AutomaticRules, occasion: Occasion) {
  const { key, options, ...origin } = occasion;
  const verdict = approveAutomatically(first, rules);
  if (verdict.kind === 'waits') return [];
  const runs: Ran[] = [];
  const earlier: Terms[] = [];
  let terms: Terms = { ticket: ticketFor(unattendedId(cluster, key), first), skip: [], ...origin, ...verdict.terms };
  for (;;) {
    const attempts = (await readRecord(cluster, terms.ticket.id))?.attempts ?? [];
    const id = `automatic-${attempts.filter(({ endedAt }) => endedAt).length}`;
    const start = async () => run(cluster, { ...terms, id }, options());
    // A follow-up that cannot start must not cost the earlier runs their report.
    const result = await (runs.length ? start().catch(expected) : start());
    if (result.kind !== 'ran') break;
    runs.push(result);
    earlier.push(terms);
    const next = decideFollowUp(result, {
      by: 'autoApprove',
      id: unattendedId(cluster, key, runs.length),
      earlier,
      rules,
    });
    if (next.kind !== 'continue') break;
    terms = next.terms;
  }
  return runs;
}

/** The records of an occasion's runs, first to last. */
export async function unattendedRecords(cluster: Cluster, key: string): Promise<Stored[]> {
  const ids = Array.from({ length: MOST_AUTOMATIC_RUNS }, (_, round) => unattendedId(cluster, key, round));
  return flatMapAsync(ids, async (id) => {
    const stored = await getStored(cluster.kube, id);
    return stored ? [stored] : [];
  });
}

/**
 * Ends the record of a run that died, and whose targets have gone since. The new attempt is approved to change nothing:
 * it verifies that they are gone, and takes over what the dead one left behind.
 */
export async function verifyAfter(cluster: Cluster, dead: Ran, targets: Target[], options: RunOptions): Promise<Ran> {
  const { id, requestedBy, source } = dead.record;
  const { approval, approvedBy, consent } = dead.attempt;
  const steps = dead.attempt.steps.map(({ number, summary, needs }) => ({ number, summary, needs, fingerprints: [] }));
  const ticket = { id, clusterUid: cluster.uid, targets, steps };
  const result = await run(
    cluster,
    { id: approval, ticket, consent, skip: [], requestedBy, approvedBy, source },
    options,
  );
  return result.kind === 'cancelled' ? dead : { ...result, kind: 'ran' };
}

export const unattendedId = ({ uid }: Cluster, key: string, round = 0): string =>
  createHash('sha256')
    .update(JSON.stringify([uid, key, round]))
    .digest('hex')
    .slice(0, 8);
