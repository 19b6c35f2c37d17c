import { flatMapAsync, groups, unique } from '../../../collections.ts';
import { type Judgement, judgementFor } from '../../../controllers/judge.ts';
import { controllerKey } from '../../../controllers/types.ts';
import { leadsIn } from '../../../controllers/waits/errors.ts';
import { namedIn } from '../../../controllers/waits/likely.ts';
import {
  crashAfter,
  gistOf,
  isAbout,
  type LogLine,
  logReader,
  mostTelling,
  toneOf,
} from '../../../controllers/waits/logs.ts';
import { referencesIn } from '../../../controllers/waits/references.ts';
import type { Lead, Log } from '../../../controllers/waits/types.ts';
import { type Item, refKey } from '../../../kube/objects.ts';
import type { Reader } from '../../../kube/reader/reader.ts';
import { excerpt } from '../../../text/redact.ts';
import type { Snapshot } from '../../snapshot.ts';
import type { Edge } from '../graph.ts';
import type { FindWithEvidence } from '../search.ts';
import { obstaclesIn } from './blockers.ts';

/** Of many objects that one controller holds, and of workloads that are equally likely to be it, this many are looked at. */
const SAMPLE = 3;
/** Clocks differ, and a deletion's time is in whole seconds. */
const SLACK = 5000;

/** What a stuck object's controller has logged about it. Anyone may be able to write there, so this only adds words. */
export const logged: FindWithEvidence = async (search, examined) => {
  // Nobody reads what a run's later inspections would say.
  if (search.previous) return [];
  const snapshot = await examined;
  const holds = (await obstaclesIn(search, snapshot)).filter(({ wait }) => !wait.blockers.length);
  const sample = groups(holds, ({ member, finalizer }) => controllerKey(finalizer, member.item.type)).flatMap((same) =>
    same.slice(0, SAMPLE),
  );
  return flatMapAsync(sample, async ({ member: { item }, finalizer }): Promise<Edge[]> => {
    const likely = judgementFor(snapshot, item, finalizer)?.workloads.slice(0, SAMPLE) ?? [];
    const scheduled = likely.filter(({ workload }) => workload.pods?.some(({ isScheduled }) => isScheduled));
    const logs = await Promise.all(scheduled.map((controller) => logOn(search.reader, snapshot, item, controller)));
    const log = logs.find(({ tone }) => tone && tone !== 'chatter') ?? logs[0];
    return log ? [{ relation: 'logs', from: item, finalizer, log }] : [];
  });
};

const latest = (lines: LogLine[]) =>
  lines
    .slice(-20)
    .map(({ text }) => text)
    .reverse();

/** Unless logs may be quoted, this keeps nothing but names that the cluster confirms. */
async function logOn(
  reader: Reader,
  snapshot: Snapshot,
  item: Item,
  controller: Judgement['workloads'][number],
): Promise<Log> {
  const { workload, account, state } = controller;
  const { quoteLogs } = reader.cluster.rules;
  const all = await reader.once(logReader)(workload);
  if (!all) return { workload, isRead: false, lines: [], mentions: [], leads: [] };

  const isFailing = state === 'failing';
  const recent = all.filter(({ at }) => !(at < (item.deletedAt ?? 0) - SLACK));
  const about = recent.filter(({ text }) => isAbout(text, item));
  // A controller that crashes, or may not list a type, never gets as far as the object.
  const general = (isFailing ? all : recent).filter(({ text }) => ['waits', 'trouble'].includes(toneOf(text)));
  const [own, others, mentions] = await Promise.all([
    leadsIn(reader, item, unique(latest(about).map(gistOf)), 'log'),
    leadsIn(reader, item, unique(latest(isFailing || !about.length ? general : []).map(gistOf)), 'log'),
    namedIn(reader, item, latest(about)),
  ]);

  const isOwnRight = (lead: Lead) => lead.kind === 'right' && refKey(lead.account) === refKey(account);
  const named = referencesIn(snapshot.bodies.get(item.uid)?.spec).map(({ name }) => name);
  function isConfirmed(lead: Lead): boolean {
    if (lead.kind === 'right') return isOwnRight(lead) && (!lead.namespace || snapshot.namespaces.has(lead.namespace));
    return (
      lead.kind === 'missing' &&
      named.includes(lead.ref.name) &&
      [item.namespace, undefined].includes(lead.ref.namespace)
    );
  }
  const crash = isFailing ? crashAfter(all, about) : undefined;
  const shown = crash ? mostTelling([crash]) : mostTelling(isFailing ? [...general, ...about] : about);
  return {
    workload,
    isRead: true,
    tone: crash ? 'crash' : shown[0]?.tone,
    lines: quoteLogs ? shown.map(({ text }) => excerpt(text, 400)) : [],
    mentions: mentions.filter((one) => refKey(one) !== refKey(workload)).slice(0, 5),
    leads: [...own, ...others.filter((lead) => isFailing || isOwnRight(lead))].filter(
      (lead) => quoteLogs || isConfirmed(lead),
    ),
  };
}
