import { groups, unique } from '../collections.ts';
import { flagWords, isRunnable } from '../engine/approval/steps.ts';
import { isVerified, type Plan, type Step } from '../engine/plan/types.ts';
import { Namespaces } from '../kube/builtins.ts';
import { count, list, type Text, t } from '../text/text.ts';
import { causeItem, isStuck, leftoverItems, state } from './advice.ts';
import { advise, type Offer } from './choices.ts';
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
  numbered,
  paragraph,
  section,
  strong,
  title,
  withSectionsFolded,
} from './document.ts';
import { changesFold, inventoryFold, inventorySections, inventorySummary, treeFold } from './inventory.ts';
import { opening } from './opening.ts';

interface PlanOptions {
  id?: string;
  /** Added to the line under the title, such as the incident. */
  byline?: Inline;
  /** Placed after the first screen, such as earlier incidents. */
  remarks?: Document;
  /** How to run it, or why it cannot be run, as for a forecast or a read-only cluster. */
  next?: Offer | Inline;
  /** The comment that asks for the same, which is all that a provisional plan offers. */
  comment?: string;
  /**
   * `folded`, the default, has everything, with all but the first screen in folds. A terminal cannot fold and shows
   * its last screen, so the others end with the command again: `full` has everything, `summary` has a few lines of
   * inventory, and `brief` has no inventory.
   */
  layout?: 'folded' | 'full' | 'summary' | 'brief';
}

const inventories = { folded: inventoryFold, full: inventorySections, summary: inventorySummary, brief: () => [] };

export function planView(
  plan: Plan,
  { id, byline, remarks = [], next, comment, layout = 'folded' }: PlanOptions = {},
): Document {
  const folded = layout === 'folded';
  const complete = folded || layout === 'full';
  const [only] = plan.targets.length === 1 ? plan.targets : [];
  // The title names the first few, so those that have gone come last.
  const titles = plan.targets
    .toSorted((a, b) => +(a.state === 'gone') - +(b.state === 'gone'))
    .map((each) => each.title);
  const unverified = unique(plan.targets.flatMap((target) => target.unverified));
  const refusals = refusalsOf(plan);
  const stuck = plan.targets.some(isStuck);
  const isOpen = isRunnable(plan);
  const offer = next && !Array.isArray(next) && isOpen ? next : undefined;
  const advised = offer && advise(plan, offer);
  const command = code(advised?.command ? [advised.command] : []);

  const heading = [
    ...title(t`Plan${id ? t` ${id}` : []}${titles.length ? t` for ${list(titles, 2)}` : []}`),
    ...paragraph(
      joined([t`On ${plan.cluster.name}`, only ? state(only, plan.at) : count(titles.length, 'target'), byline]),
    ),
  ];
  const verdict = advised ? [...paragraph(advised.outlook), ...command] : paragraph(whyNoCommand(plan, next));
  const firstScreen = isOpen ? opening(plan, advised?.steps ?? plan.steps, heading, verdict) : [...heading, ...verdict];
  const caveats = folded ? (plan.caveats ?? []) : plan.cautions;
  const warnings = [
    ...alert('caution', caveats),
    ...alert('warning', [
      ...refusals,
      ...(unverified.length && !refusals.length ? [t`Could not be read: ${list(unverified, 5)}.`] : []),
    ]),
  ];
  const why = causesHeading(plan, stuck);
  const sections = [
    ...section('What it costs', bullets(plan.cautions.filter((caution) => !caveats.includes(caution)))),
    ...section(why, bullets(plan.causes.map((cause) => causeItem(cause, true)))),
    ...section(plan.provisional ? 'Likely steps' : 'Steps', stepList(plan)),
    ...section('Left behind', bullets(leftoverItems(plan.leftovers))),
    ...notSeen(plan, complete),
    ...section('Notes', bullets(plan.notes)),
  ];
  const details = [
    // Nothing holds what is not being deleted.
    ...(complete || (layout === 'summary' && stuck) ? treeFold(plan) : []),
    ...fold(
      `Targets (${titles.length})`,
      bullets(only ? [] : plan.targets.map((each) => t`${each.title}: ${state(each, plan.at)}`)),
    ),
    ...inventories[layout](plan),
    ...(complete ? changesFold(plan) : []),
  ];
  const alternatives = section('Other commands', advised?.alternatives ?? []);
  const handedOver = plan.provisional && comment ? handOver(comment) : [];
  if (!folded) {
    const last = section('Next', handedOver.length ? handedOver : [...paragraph(advised?.legend), ...verdict]);
    return [...firstScreen, ...warnings, ...remarks, ...sections, ...details, ...alternatives, ...last];
  }
  // Where no command will do, the causes are what a reader has to act on.
  const open = isOpen && !advised?.awaitsPerson ? [] : [why];
  return [
    ...firstScreen,
    ...warnings,
    ...paragraph(joined([command.length > 0 && offer?.who, advised?.legend], ' ')),
    ...handedOver,
    ...remarks,
    ...withSectionsFolded([...sections, ...alternatives], open),
    ...details,
  ];
}

function causesHeading({ causes }: Plan, stuck: boolean): string {
  if (stuck) return 'Why it is stuck';
  return causes.every(({ kind }) => kind === 'live' || kind === 'helm') ? 'Where it stands' : 'What is in the way';
}

function stepList({ steps, waits }: Plan): Document {
  const stepText = ({ summary, needs }: Step) =>
    joined([capitalised(summary), needs.length > 0 && strong(t`needs ${flagWords(needs).join(' ')}`)]);
  const awaited = [...waits.slice(0, 3), waits.length > 3 && t`${waits.length - 3} more`];
  const waiting = waits.length ? joined(awaited, ', and for ') : undefined;
  return [
    ...numbered(steps.map(stepText)),
    ...paragraph(
      waiting &&
        (steps.length ? inline`The run waits for ${waiting}.` : inline`Nothing to change yet. Wait for ${waiting}.`),
    ),
  ];
}

/** Undefined for a plan that is about to be run or asked about. */
function whyNoCommand(plan: Plan, next: PlanOptions['next']): Inline | undefined {
  if (Array.isArray(next)) return next;
  if (isRunnable(plan))
    return plan.isBlocked ? t`The steps cannot finish the job. A person has to do the rest.` : undefined;
  if (refusalsOf(plan).length) return t`Nothing can be run. The warning says why.`;
  if (!plan.targets.every(isVerified)) return t`There is no step to run. Deal with the cause, then ask again.`;
  const todo = plan.leftovers.some(({ followUp }) => followUp);
  return todo ? t`There is no step to run. What is left behind is yours to deal with.` : t`Nothing is left to do.`;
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
