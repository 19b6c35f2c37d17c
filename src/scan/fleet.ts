import { once } from 'node:events';
import pLimit from 'p-limit';
import type { Cluster } from '../kube/api/cluster.ts';
import type { RunRecord, UnreadableRecord } from '../records/types.ts';
import { excerpt } from '../text/redact.ts';
import { Problem, type Text, t } from '../text/text.ts';

/** What one cluster answered. */
export interface Answer {
  cluster: { name: string; uid: string };
}

/** The answers of several clusters to one question. Each name that was asked is in exactly one of the lists. */
export interface Fleet<T extends Answer> {
  clusters: T[];
  /** Nothing is known about these. */
  unreachable: { name: string; reason: Text }[];
  /** Second names for a cluster that is among `clusters`. */
  duplicates: { name: string; sameAs: string }[];
}

/** One cluster's runs, newest first. */
export interface ClusterHistory extends Answer {
  records: RunRecord[];
  /** Any of these may be a run that was asked for. */
  unreadable: UnreadableRecord[];
}

export const fleetOfOne = <T extends Answer>(answer: T): Fleet<T> => ({
  clusters: [answer],
  unreachable: [],
  duplicates: [],
});

/** How long each of several clusters has to answer, while a person waits for all of them. */
export const CLUSTER_LIMIT = 60_000;
/** A scan holds the metadata of a whole cluster in memory. */
const AT_ONCE = 32;

/** `signal` ends the connections and the credential plugin of a cluster that has been given up. */
export type Opener = (signal?: AbortSignal) => Promise<Cluster>;

/**
 * Opens a cluster, asks it and closes it. With a `limit` it is given up, wherever it has got to, after so many
 * milliseconds or at `stop`.
 */
export async function askCluster<T>(
  open: Opener,
  ask: (cluster: Cluster) => Promise<T>,
  limit?: number,
  stop?: AbortSignal,
): Promise<T> {
  async function answer(signal?: AbortSignal) {
    const cluster = await open(signal);
    return ask(cluster).finally(() => cluster.close());
  }
  if (limit === undefined) return answer();

  const giveUp = new AbortController();
  const givenUp = once(giveUp.signal, 'abort').then(() => Promise.reject(giveUp.signal.reason));
  const tooSlow = t`It had not finished answering after ${limit / 1000} s. Asked by itself, and without ${'--timeout'}, a cluster has no time limit.`;
  const timer = setTimeout(() => giveUp.abort(new Problem(tooSlow)), limit);
  const onStop = () => giveUp.abort(new Problem(t`unstick is shutting down.`));
  if (stop?.aborted) onStop();
  stop?.addEventListener('abort', onStop);
  return Promise.race([givenUp, answer(giveUp.signal)]).finally(() => {
    clearTimeout(timer);
    stop?.removeEventListener('abort', onStop);
  });
}

/**
 * Asks every cluster at once. Whatever goes wrong with one is its own affair. `covers` tells whether an answer holds
 * all that another does.
 */
export async function askFleet<T extends Answer>(
  names: string[],
  ask: (name: string) => Promise<T>,
  covers: (one: T, other: T) => boolean,
): Promise<Fleet<T>> {
  const outcomes = await pLimit(AT_ONCE).map(names, (name) =>
    ask(name).catch((error: unknown) => ({ name, reason: reasonOf(error) })),
  );
  return {
    ...withoutDuplicates(
      outcomes.flatMap((outcome) => ('cluster' in outcome ? [outcome] : [])),
      covers,
    ),
    unreachable: outcomes.flatMap((outcome) => ('cluster' in outcome ? [] : [outcome])),
  };
}

const reasonOf = (error: unknown): Text =>
  error instanceof Problem
    ? error.text
    : t`unstick met an error of its own: ${excerpt(String(error))}. Ask for this cluster by itself, and report that.`;

/**
 * The same UID is not enough to leave an answer out: two contexts can have different rights, and a cluster that was
 * restored from another's snapshot has its UID.
 */
function withoutDuplicates<T extends Answer>(answers: T[], covers: (one: T, other: T) => boolean) {
  const standsFor = (one: T, other: T) => one.cluster.uid === other.cluster.uid && covers(one, other);
  let clusters: T[] = [];
  for (const answer of answers) {
    if (clusters.some((kept) => standsFor(kept, answer))) continue;
    clusters = [...clusters.filter((kept) => !standsFor(answer, kept)), answer];
  }
  const duplicates = answers.flatMap((answer) => {
    const kept = clusters.includes(answer) ? undefined : clusters.find((one) => standsFor(one, answer));
    return kept ? [{ name: answer.cluster.name, sameAs: kept.cluster.name }] : [];
  });
  return { clusters, duplicates };
}
