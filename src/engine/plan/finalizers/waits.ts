import { groupBy, memoize, unique } from '../../../collections.ts';
import { isAtWork, judgementFor } from '../../../controllers/judge.ts';
import { DO_NOT_DISRUPT, type Lack, type Tone, type Wait } from '../../../controllers/waits/types.ts';
import type { Item, Ref } from '../../../kube/objects.ts';
import type { Advice } from '../../../syntax/stored-text.ts';
import { list, listOf, type Text, t } from '../../../text/text.ts';
import { awaitedBy, storedIn, waitOf } from '../../graph/queries.ts';
import { agree, distinct, forKubectl, fullName, named } from '../../phrases.ts';
import { lineage, type Member } from '../../scope.ts';
import { howToConfirm, howToRestoreProject, needsConfirming } from '../causes/deployers.ts';
import { goingIn, storedData } from '../effects/breaks.ts';
import type { Facts } from '../finding.ts';
import { type Milestone, milestone } from '../order/milestones.ts';
import { createAgain, dealWith, explainLeads } from './leads.ts';
import type { Standing } from './standing.ts';

/** `sentences` are added to the cause, each after a space. `advice` takes the place of the controller's logs. */
interface Explanation {
  sentences: Text;
  advice?: Advice;
  /** Whether this says why the controller does not finish. */
  isAnswer: boolean;
  evidence: Text[];
  tone?: Tone;
}

/** What the controller of some objects waits for or lacks, in words. They all have the same standing. */
export function explainWait(facts: Facts, finalizer: string, items: Item[], { kind }: Standing): Explanation {
  const waits = items.map((item) => waitOf(facts.graph, item, finalizer));
  const blockers = distinct(waits.flatMap((wait) => wait.blockers));
  const users = distinct(waits.flatMap((wait) => wait.users));
  const evictions = waits.flatMap((wait) => wait.evictions);
  const lack = waits.find((wait) => wait.lack)?.lack;
  const isWorking = items.some((item) => isAtWork(judgementFor(facts, item, finalizer)));
  const going = new Set(facts.doomed.map(({ item }) => item.uid));
  const outside = [...blockers, ...users].find(({ uid }) => !going.has(uid));

  const referrers = referrersStaying(facts, finalizer, items);
  const stored = items.flatMap((item) => storedIn(facts.graph, item)).filter(({ claim }) => !going.has(uidOf(claim)));
  const it = agree(items, 'it', 'them');
  const leads = explainLeads(facts, finalizer, items);

  const sentences = [
    ...(blockers.length ? sayBlockers(facts, finalizer, items) : []),
    ...(kind === 'loop' ? t` That wait leads back to it, so nothing in the loop can finish by itself.` : []),
    ...(evictions.length ? t` It cannot drain the node: ${list(evictions.map(refusal), 5)}.` : []),
    ...(lack ? t` Waiting cannot help: ${lacking(lack)}` : []),
    ...(referrers.length
      ? t` ${list(referrers.map(fullName))} still ${agree(referrers, 'refers', 'refer')} to ${it}, which may be what the controller waits for.`
      : []),
    ...(stored.length ? t` ${agree(items, 'It', 'They')} may hold the data of ${listOf(stored, storedData, 5)}.` : []),
    ...(lack ? [] : leads.sentences),
  ];
  const advice = [
    lack && restore(facts, lack),
    evictions.length > 0 && allowEvictions(evictions),
    outside && (isWorking || blockers.includes(outside)) && dealWith(outside),
    !lack && !leads.isMoot && leads.advice,
    isWorking &&
      stored.length > 0 && {
        text: t`Move or delete those claims first. A storage operator waits for that.`,
        commands: [],
      },
    isWorking && referrers[0] && dealWith(referrers[0]),
    isWorking && !lack && !leads.isMoot && leads.guess,
  ].find((one) => typeof one === 'object');
  const isAnswer = !!lack || leads.isMoot || (isWorking && blockers.length + evictions.length > 0);
  return { sentences, advice, isAnswer, evidence: leads.evidence, tone: leads.tone };
}

const uidOf = (ref?: Ref | Item) => (ref && 'uid' in ref ? ref.uid : '');

/** The live objects that refer to these, and do not go with the plan. */
export const referrersStaying = (facts: Facts, finalizer: string, items: Item[]): Item[] =>
  distinct(items.flatMap((item) => awaitedBy(facts.graph, item, 'referrer', finalizer))).filter(
    ({ uid }) => !goingIn(facts).has(uid),
  );

/** The first few show what the others are like. */
const SHOWN = 3;

function sayBlockers({ graph }: Facts, finalizer: string, items: Item[]): Text {
  const waiting = distinct(items)
    .map((item) => ({ item, blockers: awaitedBy(graph, item, 'blocker', finalizer) }))
    .filter(({ blockers }) => blockers.length);
  const sentences = waiting.slice(0, SHOWN).flatMap(({ item, blockers }) => {
    const who = distinct(items).length > 1 ? named([item]) : t`It`;
    return t` ${who} waits for ${list(blockers.map(fullName))}, which ${agree(blockers, 'is', 'are')} being deleted too.`;
  });
  return waiting.length > SHOWN ? t`${sentences} The same goes for ${waiting.length - SHOWN} more.` : sentences;
}

const refusal = ({ pod, budget }: Wait['evictions'][number]): Text =>
  budget
    ? t`${named([budget])} does not let ${fullName(pod)} be evicted`
    : t`${fullName(pod)} is annotated ${DO_NOT_DISRUPT}`;

function lacking(lack: Lack): Text {
  switch (lack.kind) {
    case 'terminating':
      return t`to clean up, it has to create something in namespace ${lack.namespace}, and a terminating namespace refuses that.`;
    case 'credentials':
    case 'project':
      return t`it needs ${fullName(lack.ref)}, which no longer exists.`;
    case 'confirmation':
      return needsConfirming(lack.objects);
  }
}

function restore(facts: Facts, lack: Lack): Advice | undefined {
  switch (lack.kind) {
    case 'terminating':
      return undefined;
    case 'credentials':
      return createAgain(facts, lack.ref);
    case 'project':
      return createAgain(facts, lack.ref) && howToRestoreProject(lack.ref, lack.destination);
    case 'confirmation':
      return howToConfirm(lack.application);
  }
}

function allowEvictions(evictions: Wait['evictions']): Advice {
  const commands = evictions.map(({ pod, budget }) =>
    budget ? `kubectl describe ${forKubectl(budget)}` : `kubectl annotate ${forKubectl(pod)} ${DO_NOT_DISRUPT}-`,
  );
  const text = evictions.some(({ budget }) => budget)
    ? t`Add a ready replica on another node, or relax the budget, and the drain goes on by itself.`
    : t`Take the annotation off once the pod may be stopped, and the drain goes on by itself.`;
  return { text, commands: unique(commands).slice(0, 3) };
}

/** Who uses the objects that guards hold. */
export function guardsIn({ graph, catalogue, doomed, provisional }: Facts) {
  const members = memoize(() => groupBy(doomed, ({ item }) => item.uid));

  function usersOf(finalizer: string, item: Item) {
    const users = awaitedBy(graph, item, 'guard', finalizer);
    const unread = graph
      .from(item, 'may wait for')
      .flatMap((edge) => (edge.finalizer === finalizer ? edge.unread : []));
    return {
      staying: users.filter(({ uid }) => !members().has(uid)),
      going: users.flatMap(({ uid }) => members().get(uid) ?? []),
      unread,
    };
  }

  /** Whether one member can only go once another has begun to, or waits for it through guards of its own. */
  function dependsOn(user: Member, used: Item, seen = new Set<string>()): boolean {
    if (lineage(user).some(({ item }) => item.uid === used.uid)) return true;
    if (seen.has(user.item.uid)) return false;
    seen.add(user.item.uid);
    return user.item.finalizers.some((name) =>
      usersOf(name, user.item).going.some((next) => dependsOn(next, used, seen)),
    );
  }

  /** The users that go with the plan do not count, so they have to be gone first. Owners and circles cannot be. */
  const goFirst = (finalizer: string, member: Member): Member[] =>
    usersOf(finalizer, member.item).going.filter(
      (user) => !dependsOn(user, member.item) && !lineage(member).includes(user),
    );

  return {
    /** Taking the finalizer off needs `--force`, whatever became of its controller. */
    inUse(finalizer: string, item: Item): boolean {
      const { staying, unread } = usersOf(finalizer, item);
      return staying.length > 0 || unread.length > 0 || catalogue.unread !== undefined;
    },

    goFirst,

    /** If a user's deletion is not approved, there is no point in waiting for it. */
    requires: (finalizer: string, member: Member): Milestone[] =>
      unique(
        goFirst(finalizer, member).flatMap((user) => [
          milestone.begun(user.scope.index),
          ...lineage(user).map(({ item }) => milestone.deleted(item)),
        ]),
      ),

    /** Sentences to add to the cause, each after a space. */
    explain(finalizer: string, items: Item[]): Text {
      const all = items.map((item) => usersOf(finalizer, item));
      const staying = distinct(all.flatMap((users) => users.staying));
      const unread = unique(all.flatMap((users) => users.unread));
      const it = agree(items, 'it', 'them');
      return [
        ...(staying.length
          ? t` ${list(staying.map(fullName))} still ${agree(staying, 'uses', 'use')} ${it}, and the finalizer is there to wait for that.`
          : []),
        ...(unread.length ? t` Something may still use ${it}: ${list(unread)} cannot be read.` : []),
        // It is the least of what a provisional plan lacks, and the evidence names it.
        ...(catalogue.unread && !provisional ? t` ${catalogue.unread}` : []),
      ];
    },
  };
}
