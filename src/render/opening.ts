import { unique, uniqueBy } from '../collections.ts';
import { qualified, tally } from '../engine/phrases.ts';
import type { DataName, ObjectName, Plan, Step } from '../engine/plan/types.ts';
import { count, flatten, list, listOf, type Text, t } from '../text/text.ts';
import { type Document, type Inline, joined, moment, paragraph, strong } from './document.ts';
import { plainText } from './plain-text.ts';

// The first screen of a plan: what is lost, in as many words as a phone has room for.

export const PHONE = { columns: 42, lines: 10 };

export const linesOnPhone = (document: Document): number =>
  plainText(document, { width: PHONE.columns }).split('\n').filter(Boolean).length;

/** One loss, with its particulars and without. */
type Loss = { long: Inline; short: Inline };

const loss = (long: Text, short = long): Loss => ({ long, short });
const grave = (long: Text, short = long): Loss => ({ long: strong(long), short: strong(short) });

/** Puts the losses between `above` and `below`. The lesser ones lose their particulars first, and then their place. */
export function opening(plan: Plan, steps: Step[], above: Document, below: Document): Document {
  const losses = lossesOf(plan, steps);
  const caveats = plan.caveats?.length ? [t`See the caution.`] : [];
  const screen = (sentences: Inline[]) => [...above, ...paragraph(joined(sentences, ' ')), ...below];
  const shortened = losses.map((_, cut) =>
    losses.map(({ long, short }, at) => (at < losses.length - cut ? long : short)),
  );
  const briefest = losses.map(({ short }) => short);
  const fewer = briefest.map((_, cut) => briefest.slice(0, -cut)).slice(1);
  const screens = [
    ...[...shortened, briefest].map((sentences) => screen([...sentences, ...caveats])),
    ...fewer.map((sentences) => screen([...sentences, t`There is more: read on.`])),
  ];
  return screens.find((one) => linesOnPhone(one) <= PHONE.lines) ?? screens.at(-1) ?? [];
}

const fullName = (object: ObjectName) => t`${object.kind} ${qualified(object)}`;
const holding = ({ claim, size, ...object }: DataName) => t`${qualified(claim ?? object)}${size ? t` (${size})` : []}`;

const stores = (data: DataName[]) =>
  data.every(({ kind }) => kind === 'PersistentVolume')
    ? count(data.length, 'volume')
    : count(data.length, 'snapshot', 'volumes and snapshots');

/** The worst first. */
function lossesOf(plan: Plan, steps: Step[]): Loss[] {
  const { data, kept, objects, pods, loadBalancers, breaks, elsewhere, complete } = plan.impact;
  const sure = data.filter(({ isPossible }) => !isPossible);
  const destroys = sure.length ? t`Destroys` : t`May destroy`;
  const sharing = breaks.filter(({ loses }) => loses === 'data');
  const stranded = breaks.filter(({ loses }) => loses !== 'data');
  const surely = (some: typeof breaks, one: Text, other: Text) => (some.some(({ sure }) => sure) ? one : other);
  const [shared, strands] = [surely(sharing, t`Destroys`, t`May destroy`), surely(stranded, t`Leaves`, t`May leave`)];
  const outside = elsewhere.filter(({ kind }) => kind !== 'unknown');
  const deleted = uniqueBy(
    outside.map(({ what, cluster }) => what ?? t`objects in cluster ${cluster ?? ''}`),
    flatten,
  );
  const skips = steps.flatMap(({ skips = [] }) => skips);
  const leaks = uniqueBy(
    skips.flatMap(({ leak }) => (leak ? [leak] : [])),
    flatten,
  );
  const others = otherNamespaces(plan);
  const risks = uniqueBy(
    steps.flatMap(({ risk }) => (risk ? [risk] : [])),
    flatten,
  );
  const forced = steps.find(({ needs, risk, skips }) => needs.includes('force') && !risk && !skips?.length);
  const stopped = [
    ...(pods.length ? [count(pods.length, 'running pod')] : []),
    ...(loadBalancers.length ? [count(loadBalancers.length, 'load balancer')] : []),
  ];
  const deletes = t`Deletes ${count(objects.length, 'object')}`;
  const isHarmless = complete && !data.length && !kept.length && !sharing.length && !elsewhere.length;
  return [
    data.length > 0 &&
      grave(
        t`${destroys} the data of ${listOf([...sure, ...data.filter(({ isPossible }) => isPossible)], holding, sure.length === 1 ? 1 : 2)}.`,
        t`${destroys} ${sure.length && sure.length < data.length ? t`up to ` : []}${stores(data)}.`,
      ),
    sharing.length > 0 &&
      grave(
        t`${shared} data that is shared with ${listOf(sharing, ({ object }) => fullName(object), 1)}.`,
        t`${shared} shared data.`,
      ),
    outside.length > 0 && grave(t`Deletes ${list(deleted, 2)}.`, t`Deletes things outside this cluster.`),
    !complete && grave(t`Some losses are unknown, since not all could be read.`, t`Some losses are unknown.`),
    leaks.length > 0 && grave(t`May leak ${list(leaks, 2)}.`, t`May leak outside resources.`),
    ...risks.slice(0, 2).map((risk) => loss(risk, [])),
    others.length > 0 &&
      loss(t`Also affects ${namespaces(others)} ${list(others)}.`, t`Also affects ${list(others, 1)}.`),
    stranded.length > 0 &&
      loss(
        t`${strands} ${listOf(stranded, ({ object }) => fullName(object), 1)} without a controller.`,
        t`${strands} ${count(stranded.length, 'object')} stranded.`,
      ),
    steps.some(({ needs }) => needs.includes('etcd')) && loss(t`Deletes keys directly in etcd.`),
    !outside.length &&
      elsewhere.length > 0 &&
      loss(t`A controller's cleanup may delete things outside the cluster.`, t`May delete things outside too.`),
    !leaks.length &&
      skips.length > 0 &&
      loss(
        t`Skips the cleanup of ${tally(skips.map(({ of }) => of))}, so anything made for ${skips.length > 1 ? t`them` : t`it`} outside the cluster stays.`,
        t`Skips ${count(skips.length, 'cleanup')}.`,
      ),
    objects.length > 0 &&
      loss(t`${deletes}${stopped.length ? t`, and stops ${joined(stopped, ' and ') as Text}` : []}.`, t`${deletes}.`),
    !!kept[0] && loss(t`Keeps ${stores(kept)} until ${moment(kept[0].until)}.`, t`Keeps ${stores(kept)}.`),
    objects.length > 0 && isHarmless && loss(t`No volume loses data.`, []),
    !!forced && !breaks.length && loss(t`Needs ${'--force'} to ${forced.summary}.`, []),
  ].filter((one) => one !== false);
}

const namespaces = (names: string[]) => (names.length === 1 ? t`namespace` : t`namespaces`);

/** Those that lose something, and that no target is or is in. */
function otherNamespaces({ targets, impact }: Plan): string[] {
  const named = new Set(
    targets.flatMap(({ target }) => [
      target.namespace,
      'type' in target && target.type === 'namespaces' && target.name,
    ]),
  );
  const losers = [
    ...impact.breaks.map(({ object }) => object),
    ...impact.data.flatMap(({ claim }) => claim ?? []),
    ...impact.objects,
  ];
  const homes = losers.flatMap(({ kind, name, namespace }) => (kind === 'Namespace' ? name : (namespace ?? [])));
  return unique(homes).filter((name) => !named.has(name));
}
