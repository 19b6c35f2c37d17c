import { groups, unique } from '../collections.ts';
import { flagWords, isRunnable } from '../engine/approval/steps.ts';
import { isVerified, type Plan, type Step } from '../engine/plan/types.ts';
import { Namespaces } from '../kube/builtins.ts';
import { count, list, type Text, t } from '../text/text.ts';
import { causeItem, firstFew, isStuck, leftoverItems, state } from './advice.ts';
import { choices, type Offer } from './choices.ts';
import {
  alert,
  bullets,
  capitalised,
  code,
  type Document,
  fold,
  type Inline,
  inline,
  joined,
  type ListItem,
  numbered,
  paragraph,
  section,
  strong,
  title,
} from './document.ts';
import { changesFold, inventoryFold, inventorySections, inventorySummary, treeFold } from './inventory.ts';

interface PlanOptions {
  id?: string;
  /** Added to the line under the title, such as the incident. */
  byline?: Inline;
  /** Placed after the causes, such as earlier incidents. */
  remarks?: Document;
  /** How to run it, or why it cannot be run, as for a forecast or a read-only cluster. */
  next?: Offer | Inline;
  /** The comment that asks for the same, which is all that a provisional plan offers. */
  comment?: string;
  /**
   * `folded`, the default, has everything, with the details below the first screen. A terminal cannot fold and shows
   * its last screen, so the others end with what to type: `full` has everything, `summary` has a few lines of inventory,
   * and `brief` has no inventory.
   */
  layout?: 'folded' | 'full' | 'summary' | 'brief';
}

const FIRST_STEPS = 10;

const inventories = { folded: inventoryFold, full: inventorySections, summary: inventorySummary, brief: () => [] };

export function planView(
  plan: Plan,
  { id, byline, remarks = [], next, comment, layout = 'folded' }: PlanOptions = {},
): Document {
  const folded = layout === 'folded';
  const complete = folded || layout === 'full';
  const few = (items: (ListItem | Inline)[], shown: number, noun: string) =>
    folded ? firstFew(items, shown, noun) : bullets(items);
  const [only] = plan.targets.length === 1 ? plan.targets : [];
  // The title names the first few, so those that have gone come last.
  const titles = plan.targets
    .toSorted((a, b) => +(a.state === 'gone') - +(b.state === 'gone'))
    .map((each) => each.title);
  const unverified = unique(plan.targets.flatMap((target) => target.unverified));
  const refusals = refusalsOf(plan);
  const causes = plan.causes.map((cause) => causeItem(cause, !folded));

  const leftBehind = leftoverItems(plan.leftovers, !folded);
  const stuck = plan.targets.some(isStuck);

  const answers = [
    ...title(t`Plan${id ? t` ${id}` : []}${titles.length ? t` for ${list(titles, 2)}` : []}`),
    ...paragraph(
      joined([t`On ${plan.cluster.name}`, only ? state(only, plan.at) : count(titles.length, 'target'), byline]),
    ),
    ...alert('caution', plan.cautions),
    ...alert('warning', [
      ...refusals,
      ...(unverified.length && !refusals.length ? [t`Could not be read: ${list(unverified, 5)}.`] : []),
    ]),
    ...section(causesHeading(plan, stuck), few(causes, 3, 'causes')),
    ...remarks,
    ...section(plan.provisional ? 'Likely steps' : 'Steps', stepList(plan, folded)),
    ...section('Left behind', few(leftBehind, 3, 'things left behind')),
    ...notSeen(plan, complete),
    ...section('Notes', few(plan.notes, 2, 'notes')),
  ];
  const evidence = plan.causes.filter((cause) => folded && cause.evidence.length);
  const details = [
    // These are for afterwards, and would push what to type off a phone's screen.
    ...fold(
      'Commands for what is left behind',
      bullets(leftoverItems(plan.leftovers.filter(({ commands }) => folded && commands.length))),
    ),
    ...fold('Evidence', bullets(evidence.map((cause) => ({ text: cause.summary, blocks: bullets(cause.evidence) })))),
    // Nothing holds what is not being deleted.
    ...(complete || (layout === 'summary' && stuck) ? treeFold(plan) : []),
    ...fold(
      `Targets (${titles.length})`,
      bullets(only ? [] : plan.targets.map((each) => t`${each.title}: ${state(each, plan.at)}`)),
    ),
    ...inventories[layout](plan),
    ...(complete ? changesFold(plan) : []),
  ];
  const whatToType = section('Next', plan.provisional && comment ? handOver(comment) : nextBlocks(plan, next));
  return folded ? [...answers, ...whatToType, ...details] : [...answers, ...details, ...whatToType];
}

function causesHeading({ causes }: Plan, stuck: boolean): string {
  if (stuck) return 'Why it is stuck';
  return causes.every(({ kind }) => kind === 'live' || kind === 'helm') ? 'Where it stands' : 'What is in the way';
}

function stepList({ steps, waits }: Plan, folded: boolean): Document {
  const stepText = ({ summary, needs }: Step) =>
    joined([capitalised(summary), needs.length > 0 && strong(t`needs ${flagWords(needs).join(' ')}`)]);
  const awaited = [...waits.slice(0, 3), waits.length > 3 && t`${waits.length - 3} more`];
  const waiting = waits.length ? joined(awaited, ', and for ') : undefined;
  const items = steps.map(stepText);
  const shown = folded && items.length > FIRST_STEPS + 1 ? FIRST_STEPS : items.length;
  const hidden = flagWords(steps.slice(shown).flatMap(({ needs }) => needs)).join(' ');
  return [
    ...numbered(items.slice(0, shown)),
    ...fold(
      `${items.length - shown} more steps${hidden && `, with ${hidden} among them`}`,
      numbered(items.slice(shown), shown + 1),
    ),
    ...paragraph(
      waiting &&
        (items.length ? inline`The run waits for ${waiting}.` : inline`Nothing to change yet. Wait for ${waiting}.`),
    ),
  ];
}

function nextBlocks(plan: Plan, next: PlanOptions['next']): Document {
  if (!next || Array.isArray(next)) return paragraph(next);
  if (isRunnable(plan)) return choices(plan, next);
  if (plan.refusals.length) return paragraph(t`Nothing can be run while the warning above holds.`);
  const verified = plan.targets.every(isVerified);
  if (!verified) return paragraph(t`There is no step to run. Deal with what is named above, then ask again.`);
  const todo = plan.leftovers.some(({ followUp }) => followUp);
  return paragraph(
    todo ? t`There is no step to run. What is left behind is yours to deal with.` : t`Nothing is left to do.`,
  );
}

const PROVISIONAL = t`This plan is provisional, and these credentials cannot run it: they may not read all that it depends on. The deletion may have other causes, need other steps, and destroy or leave behind more than is shown. No flag overrides that.`;

export const refusalsOf = ({ provisional, refusals }: Plan): Text[] =>
  provisional ? [PROVISIONAL, ...refusals] : refusals;

const SHOWN = 6;

/** What the credentials may not read, by where it was looked for. */
function notSeen({ provisional, unread, cluster }: Plan, complete: boolean): Document {
  if (!provisional) return [];
  const forbidden = unread.filter(({ reason }) => reason === 'forbidden');
  // The authorizer takes a Namespace to be inside itself.
  const itself = ({ type, namespace }: Plan['unread'][number]) =>
    type === Namespaces.resource ? namespace : undefined;
  const namespaces = unique([
    ...(cluster.uid ? [] : ['kube-system']),
    ...forbidden.flatMap((read) => itself(read) ?? []),
  ]);
  const places = groups(
    forbidden.filter((read) => !itself(read)),
    ({ namespace }) => namespace,
  ).map((same) => {
    const { namespace } = same[0];
    const types = same.map(({ type }) => type).sort((a, b) => rank(a) - rank(b));
    const place = namespace ? t`In namespace ${namespace}` : t`Across the cluster`;
    const more = complete || types.length <= SHOWN ? [] : t`, which ${'--details'} names`;
    return t`${place}: ${list(types, complete ? types.length : SHOWN)}${more}`;
  });
  return section('Not seen', bullets([...places, ...namespaces.map((name) => t`The Namespace ${name} itself`)]));
}

/** Volumes decide whether data is lost. Operators' types are where finalizers are. */
function rank(type: string): number {
  if (type === 'persistentvolumes') return 0;
  return /\.(k8s\.io|apps|batch|policy|autoscaling)$/.test(type) ? 2 : 1;
}

/** How someone who lacks the rights gets it done. */
const handOver = (comment: string): Document => [
  ...paragraph(
    t`To have unstick plan this with its own credentials, and run it once it is approved, comment in your team's GitHub repository:`,
  ),
  ...code([comment]),
  ...paragraph(
    t`Add ${'--cluster NAME'} if that repository has several clusters. In a terminal, it takes the RBAC that ${'unstick init --rbac'} prints.`,
  ),
];
