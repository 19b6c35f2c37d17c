import { flatMapAsync, groups, uniqueBy } from '../../../collections.ts';
import { judgementFor } from '../../../controllers/judge.ts';
import { controllerKey } from '../../../controllers/types.ts';
import { leadsIn } from '../../../controllers/waits/errors.ts';
import { namedIn } from '../../../controllers/waits/likely.ts';
import { gistOf, isAbout, isTrouble, logReader, mostTelling, saysItWaits } from '../../../controllers/waits/logs.ts';
import { referencesIn } from '../../../controllers/waits/references.ts';
import type { Lead } from '../../../controllers/waits/types.ts';
import { refKey } from '../../../kube/objects.ts';
import { excerpt } from '../../../text/redact.ts';
import type { Edge } from '../graph.ts';
import type { FindWithEvidence } from '../search.ts';
import { obstaclesIn } from './blockers.ts';

/** Of many objects that one controller holds, this many are looked for in its log. */
const SAMPLE = 3;
/** Clocks differ, and a deletion's time is in whole seconds. */
const SLACK = 5000;

/**
 * What a stuck object's controller has logged about it. Anyone who can make a controller log can write there, so these
 * edges only add words to a plan. Unless logs may be quoted, they keep nothing but names that the cluster confirms.
 */
export const logged: FindWithEvidence = async (search, examined) => {
  const { reader, previous } = search;
  // Nobody reads what a run's later inspections would say.
  if (previous) return [];
  const snapshot = await examined;
  const { quoteLogs } = reader.cluster.rules;
  const holds = (await obstaclesIn(search, snapshot)).filter(({ wait }) => !wait.blockers.length);
  const sample = groups(holds, ({ member, finalizer }) => controllerKey(finalizer, member.item.type)).flatMap((same) =>
    same.slice(0, SAMPLE),
  );
  return flatMapAsync(sample, async ({ member: { item }, finalizer }): Promise<Edge[]> => {
    const [controller] = judgementFor(snapshot, item, finalizer)?.workloads ?? [];
    if (!controller?.workload.pods?.some(({ isScheduled }) => isScheduled)) return [];
    const { workload, account, state } = controller;
    const edge = { relation: 'logs', from: item, finalizer } as const;
    const all = await reader.once(logReader)(workload);
    if (!all) return [{ ...edge, log: { workload, isRead: false, count: 0, lines: [], mentions: [], leads: [] } }];

    const recent = all.filter(({ at }) => !(at < (item.deletedAt ?? 0) - SLACK));
    const about = recent.filter(({ text }) => isAbout(text, item));
    // A controller that crashes, or may not list a type, never gets as far as the object.
    const general = about.length ? [] : (state === 'failing' ? all : recent).filter(({ text }) => isTrouble(text));
    const texts = (lines: typeof all) =>
      uniqueBy(
        lines.toReversed().map(({ text }) => gistOf(text)),
        String,
      ).slice(0, 20);
    const [own, others, mentions] = await Promise.all([
      leadsIn(reader, item, texts(about), 'log'),
      leadsIn(reader, item, texts(general), 'log'),
      namedIn(
        reader,
        item,
        about.slice(-20).map(({ text }) => text),
      ),
    ]);
    const isOwnRight = (lead: Lead) => lead.kind === 'right' && refKey(lead.account) === refKey(account);
    const named = referencesIn(snapshot.bodies.get(item.uid)?.spec).map(({ name }) => name);
    const isConfirmed = (lead: Lead) =>
      lead.kind === 'right'
        ? isOwnRight(lead) && (!lead.namespace || snapshot.namespaces.has(lead.namespace))
        : lead.kind === 'missing' &&
          named.includes(lead.ref.name) &&
          lead.ref.namespace === (lead.ref.namespace && item.namespace);
    const leads = [...own, ...others.filter((lead) => state === 'failing' || isOwnRight(lead))];
    const shown = mostTelling(state === 'failing' ? [...general, ...about] : about);
    const log = {
      workload,
      isRead: true,
      hasTrouble: about.some(({ text }) => isTrouble(text)),
      saysItWaits: shown.some(({ text }) => saysItWaits(text)),
      count: shown.length,
      lines: quoteLogs ? shown.map(({ text }) => excerpt(text, 400)) : [],
      mentions: mentions.filter((one) => refKey(one) !== refKey(workload)).slice(0, 5),
      leads: leads.filter((lead) => quoteLogs || isConfirmed(lead)),
    };
    return [{ ...edge, log }];
  });
};
