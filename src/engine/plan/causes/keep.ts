import { cachedOn, groups, uniqueBy } from '../../../collections.ts';
import { DEFAULT_KEEP_BACKUPS } from '../../../config/rules.ts';
import { keptMarkOf } from '../../../kube/kept.ts';
import { type Item, is, type Manifest } from '../../../kube/objects.ts';
import { claimOf, holdingOf, snapshotHandleOf, storageKinds, storageOf } from '../../../kube/storage.ts';
import { keptKey, type Leftover } from '../../../leftovers/types.ts';
import { spellDuration } from '../../../syntax/values.ts';
import { list, listOf, type Text, t } from '../../../text/text.ts';
import { keepData } from '../../actions/keep.ts';
import { keptBy, markedBy, memberOf } from '../../graph/queries.ts';
import { agree, dataName, dataNames, named, timeOfDay } from '../../phrases.ts';
import { isFinished, lineage, type Scope } from '../../scope.ts';
import { effectsOf } from '../effects/effects.ts';
import { sum } from '../effects/impact.ts';
import type { Diagnose, Facts, Finding, Kept, Label, Operation } from '../finding.ts';
import { milestone } from '../order/milestones.ts';

/** A date that an earlier run has set is never brought forward. */
export function keptFor({ now }: Facts, item: Item, body: Manifest, duration = 0): Kept {
  const earlier = Date.parse(keptMarkOf(item, body)?.until ?? '') || 0;
  return { item, body, until: new Date(Math.max(earlier, duration && now + duration)).toISOString() };
}

export const hasExpired = ({ now }: Facts, { until }: Kept): boolean => Date.parse(until) <= now;

/** What each unfinished target keeps. */
export const keptIn = cachedOn((facts: Facts) =>
  facts.scopes
    .filter((scope) => !isFinished(scope))
    .flatMap((scope) =>
      keptBy(facts.graph, scope).map(({ to, body }) => ({ scope, ...keptFor(facts, to, body, scope.memory.keepData) })),
    ),
);

/** The step that keeps it. It is in the plan even if an earlier run has marked it, since the time counts from now. */
export const keeping = ({ item, body, until }: Kept, label: Label, duration: number, target: number): Operation => ({
  action: keepData(item, body, until),
  label,
  needs: [],
  targets: [target],
  argument: duration,
  optional: !!keptMarkOf(item, body),
});

export function keptLeftovers(all: Kept[]): Leftover[] {
  return groups(all, ({ until }) => until).flatMap((same) => {
    const alike = same.length > 1 ? { shared: describeKept(same) } : undefined;
    return same.map((one) => ({
      key: keptKey(one.item),
      text: describeKept([one]),
      commands: [],
      followUp: false,
      alike,
      details: {
        uid: one.item.uid,
        claim: claimOf(one.body),
        handle: storageOf(one.body).handle ?? snapshotHandleOf(one.body),
        size: holdingOf(one.item, one.body).size,
      },
    }));
  });
}

const describeKept = (same: [Kept, ...Kept[]]): Text =>
  t`The data of ${listOf(same, ({ item, body }) => dataName(item, body), 50)} is kept until ${timeOfDay(Date.parse(same[0].until))}.`;

/** Keeps the data that a deletion would destroy, if that was asked for. Otherwise it says how to ask. */
export const keep: Diagnose = (facts) => {
  if (facts.unordered) return [];
  const open = facts.scopes.filter((scope) => !isFinished(scope) && scope.state !== 'missing');
  const kept = keptIn(facts);
  const names = dataNames(kept);
  const label: Label = { key: 'keep', say: (refs) => t`keep the data of ${names(refs)}, by switching to Retain` };
  const asked = open.filter(({ memory }) => memory.keepData);
  const steps = groups(kept, ({ scope }) => scope).map((own): Finding => {
    const { index, memory } = own[0].scope;
    const marked = new Set(markedBy(facts.graph, own[0].scope).map(({ to }) => to.uid));
    const operations = own.flatMap((one) =>
      marked.has(one.item.uid)
        ? {
            ...keeping(one, label, memory.keepData ?? 0, index),
            prepares: true,
            leads: true,
            undoneIfLive: claimAndAbove(facts, one),
            provides: [milestone.kept(index)],
          }
        : [],
    );
    return { targets: [index], operations, leftovers: keptLeftovers(own) };
  });
  const distinct = uniqueBy(kept, ({ item }) => item.uid);
  const { keepBackups = DEFAULT_KEEP_BACKUPS } = facts.rules;
  const outlastsBackup = kept.some(({ until }) => Date.parse(until) - facts.now > keepBackups);
  const summary: Finding = {
    targets: kept.map(({ scope }) => scope.index),
    cautions: [
      ...groups(distinct, ({ until }) => until).map((same) =>
        hasExpired(facts, same[0])
          ? t`${describeKept(same)} That has passed, so the next release destroys it. To keep it for a week, ask again with ${'--keep-data 7d'}.`
          : t`${describeKept(same)} Until then, a restore brings it back.`,
      ),
      ...exemptedFirst(facts, asked),
    ],
    notes: outlastsBackup
      ? [
          t`A backup in the cluster, with its Secrets, stays for as long as that data, and so for longer than the usual ${spellDuration(keepBackups)}.`,
        ]
      : [],
  };
  return [...steps, summary, notKept(facts, asked), offer(open.filter(({ memory }) => !memory.keepData))];
};

/** A claim that has outlived a run may still be due to go with its owner or its namespace. */
function claimAndAbove({ graph }: Facts, { item, scope }: Kept & { scope: Scope }): Item[] | undefined {
  const [claim] = graph.to(item, 'keeps').flatMap(({ from }) => memberOf(scope, from) ?? []);
  return claim && scope.state === 'live' ? lineage(claim).map((member) => member.item) : undefined;
}

/** An exemption that the keeping step needs may also be all that a deletion under way was waiting for. */
function exemptedFirst(facts: Facts, asked: Scope[]): Text[] {
  const exposed = keptIn(facts).filter(({ scope }) => scope.state !== 'live' && asked.includes(scope));
  const first = facts.admission.blocks.filter(({ writes }) =>
    writes.some(({ ref, target }) => target === undefined || exposed.some(({ item }) => item === ref)),
  );
  const names = list(first.map(({ interceptor }) => interceptor.name));
  return exposed.length && first.length
    ? [t`The exemption from ${names} has to come first, and may let Kubernetes destroy that data before it is kept.`]
    : [];
}

function notKept(facts: Facts, scopes: Scope[]): Finding {
  const targets = scopes.map(({ index }) => index);
  const { data, elsewhere } = sum(effectsOf(facts, { targets }));
  const owners = elsewhere.map(({ item }) => item).filter((item) => !storageKinds.some(({ claim }) => is(item, claim)));
  const cautions = [
    data.length > 0 &&
      t`Not kept: the data of ${listOf(data, (item) => dataName(item, facts.bodies.get(item.uid)), 10)}, since ${named(data)} ${agree(data, 'is', 'are')} deleted too. To save the data, first set the policy to Retain yourself.`,
    owners.length > 0 &&
      t`Not kept: whatever the controller of ${named(owners)} deletes elsewhere. Only this cluster's volumes and snapshots can be kept.`,
  ];
  return { targets, cautions: cautions.filter((text) => text !== false) };
}

function offer(scopes: Scope[]): Finding {
  const destroying = scopes.filter(({ members }) =>
    members.some(({ role, parent, item }) => role === 'reclaimed' && parent && item.deletedAt === undefined),
  );
  return {
    targets: destroying.map(({ index }) => index),
    cautions: [
      t`To keep that data for a week, so that a restore can bring it back, ask again with ${'--keep-data 7d'}.`,
    ],
  };
}
