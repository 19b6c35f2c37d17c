import { randomUUID } from 'node:crypto';
import { unique } from '../../collections.ts';
import { ticketFor } from '../../engine/approval/steps.ts';
import { run } from '../../engine/run/run.ts';
import { unattendedId } from '../../engine/run/unattended.ts';
import { createReader } from '../../kube/reader/reader.ts';
import { isClearable } from '../../leftovers/survey.ts';
import { approversOf } from '../../records/types.ts';
import { outcomeTitle } from '../../render/run.ts';
import { requestWords } from '../../syntax/words.ts';
import { expiredData, keptByRuns, RELEASE } from '../../targets/expired.ts';
import { proposeAgain } from '../../targets/propose.ts';
import { expected, list, request, type Text, t } from '../../text/text.ts';
import type { RepositoryCluster } from '../cluster.ts';
import { timeLeft } from '../runs/comment.ts';
import type { Settings } from '../settings.ts';

type Limits = Pick<Settings, 'deadline' | 'signal'>;

/** For a scheduled scan: releases the kept data whose date has passed. Returns what there is to say about that. */
export async function releaseExpired(opened: RepositoryCluster, limits: Limits): Promise<Text[]> {
  if (opened.policy.readOnly || timeLeft(limits) <= 0 || limits.signal?.aborted) return [];
  const said = await release(opened, limits).catch((error) => expected(error).text);
  return said ? [t`Expired data: ${said}`] : [];
}

async function release({ cluster }: RepositoryCluster, limits: Limits): Promise<Text | undefined> {
  const expired = (await keptByRuns(await createReader(cluster))).tracked.filter(isClearable);
  if (!expired.length) return undefined;
  const plan = await proposeAgain(cluster, [expiredData]);
  const changes = plan.steps.flatMap((step) => step.changes);
  if (!changes.length) return plan.refusals[0];
  // Whoever approved a deletion approved the end of its data, and nothing else, such as an exemption.
  if (changes.some(({ action }) => action !== RELEASE))
    return t`something is in the way, so it needs a person: ${request(requestWords(expiredData))}`;

  const key = randomUUID();
  const result = await run(
    cluster,
    {
      id: key,
      ticket: ticketFor(unattendedId(cluster, key), plan),
      consent: ['delete'],
      skip: [],
      requestedBy: ['a scheduled scan'],
      approvedBy: unique(expired.flatMap(({ origin }) => approversOf(origin.record))),
      source: 'schedule',
    },
    { timeout: timeLeft(limits), signal: limits.signal },
  );
  const names = list(changes.map(({ object }) => object.name));
  return result.kind === 'ran' ? t`${names}: ${outcomeTitle(result.attempt)}, by plan ${result.record.id}.` : undefined;
}
