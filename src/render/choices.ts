import { uniqueBy } from '../collections.ts';
import { approvedSteps, flagsFor, flagWords, inOrder, isWork } from '../engine/approval/steps.ts';
import type { Plan, Step } from '../engine/plan/types.ts';
import type { Consent } from '../syntax/consent.ts';
import { commandLine, list, type Text, t, words } from '../text/text.ts';
import { code, type Document, type Inline, joined, paragraph } from './document.ts';

/** The flags that make an offered command go to one cluster, whichever context is current when it is pasted. */
export interface Aim {
  unstick: string[];
  kubectl: string[];
}

/** Gives each cluster's aim by its name. */
export type Aims = (cluster: string) => Aim;

export const noAim: Aims = () => ({ unstick: [], kubectl: [] });

/** For clusters of the operator's configuration. What people call them in their own kubeconfigs is not known. */
export const byClusterName: Aims = (name) => ({ unstick: ['--cluster', name], kubectl: [] });

/** A quoted word, which is to be left alone, or else kubectl at the start of a command. */
const quotedOrKubectl = /'[^']*'|\\'|(^|\| )kubectl(?= )/g;

/** A copy of a result or document, or of any part of one, in which every request and shell command has the aim's flags. */
export function aimed<T>(value: T, aim: Aim): T {
  const kubectl = commandLine(['kubectl', ...aim.kubectl]);
  const aimLine = (line: string) =>
    line.replace(quotedOrKubectl, (match, before?: string) => (before === undefined ? match : before + kubectl));
  function visit(part: unknown, field?: string): unknown {
    if (Array.isArray(part)) {
      if (field === 'request') return [...part, ...aim.unstick];
      return field === 'commands' || field === 'lines' ? part.map(aimLine) : part.map((each) => visit(each));
    }
    if (typeof part !== 'object' || part === null) return part;
    return Object.fromEntries(Object.entries(part).map(([name, inner]) => [name, visit(inner, name)]));
  }
  return visit(value) as T;
}

/** How a plan can be run. */
export interface Offer {
  /** Without consent flags, such as `/unstick approve 7f3a9c21`. */
  command: string;
  /** The flags that this cluster allows. */
  allow: readonly Consent[];
  /** A sentence on who may give that command, unless anyone may. */
  who?: Inline;
}

const meaning: Record<Consent, string> = {
  delete: 'begins a deletion that nobody had begun',
  repair: 'restarts or starts a controller, so that its own cleanup runs',
  force: 'overrides something that may still be working, or be there on purpose',
  etcd: 'deletes keys directly in etcd',
};

/** Such as "step 2" or "steps 1–3, 5". */
export function stepNumbers(numbers: number[]): Text {
  const all = new Set(numbers);
  const ends = numbers.filter((number) => !all.has(number + 1));
  const starts = numbers.filter((number) => !all.has(number - 1));
  const ranges = starts.map((start, at) => words(start === ends[at] ? `${start}` : `${start}–${ends[at]}`));
  return t`${words(numbers.length === 1 ? 'step' : 'steps')} ${list(ranges, 8)}`;
}

/** One way to approve a plan. */
interface Choice {
  flags: Consent[];
  /** The steps that it runs, by number. */
  runs: number[];
  /** The steps that it leaves out, and without which the targets do not finish. */
  lacks: Step[];
}

/** The ways to approve a plan here, the most careful first. */
function choicesFor({ steps }: Plan, allow: readonly Consent[]): Choice[] {
  const flagsOf = flagsFor((consent) => approvedSteps(steps, consent));
  const needs = approvedSteps(steps, allow).map(flagsOf);
  // A command that runs nothing but optional steps is no real alternative.
  const sets = [...needs.filter((flags) => approvedSteps(steps, flags).some(isWork)), inOrder(needs.flat())];
  // Where a repair is possible, nothing is forced until that has had its turn.
  const repairs = needs.filter((flags) => flags.includes('repair')).flat();
  const gentlest = (flags: Consent[]) =>
    flags.includes('force') && !repairs.includes('force') ? inOrder([...flags, ...repairs]) : flags;
  const options = uniqueBy(needs.length || !steps.length ? sets.map(gentlest) : [], String);
  return options.sort((a, b) => a.length - b.length).map((flags) => choiceOf(steps, flags));
}

function choiceOf(steps: Step[], flags: Consent[]): Choice {
  const run = approvedSteps(steps, flags);
  const lacks = steps.filter((step) => !step.optional && !run.includes(step));
  return { flags, runs: run.map(({ number }) => number), lacks };
}

/** What to type. */
export interface Advised {
  /** The steps that the recommended command runs. */
  steps: Step[];
  /** Says whether it finishes the job, and leads up to it. */
  outlook: Text;
  /** There is none if this cluster allows no step. */
  command?: string;
  /** A person has to follow some advice before the command is of use. */
  awaitsPerson: boolean;
  alternatives: Document;
  /** Explains the command's flags. */
  legend: Inline;
}

/** Recommends the most careful command that finishes, unless that overrides a controller and something gentler is left. */
export function advise(plan: Plan, { command, allow }: Offer): Advised {
  const { steps, causes, isBlocked } = plan;
  const choices = choicesFor(plan, allow);
  const overrides = ({ flags, runs }: Choice) =>
    flags.includes('force') && steps.some((step) => step.overridesController && runs.includes(step.number));
  const gentle = choices.filter((one) => !overrides(one));
  const isCurable = causes.some(({ hasCure }) => hasCure);
  // Only a plan for a deletion that has begun has nothing to do but to force.
  const awaitsPerson = isCurable && !gentle.length && !!choices[0] && !choices[0].flags.includes('delete');
  const among = gentle.length ? gentle : choices;
  const best = awaitsPerson ? choiceOf(steps, []) : (among.find(({ lacks }) => !lacks.length) ?? among.at(-1));

  const flagsOf = flagsFor((consent) => approvedSteps(steps, consent));
  const lacking = ({ flags, lacks }: Choice) => inOrder(lacks.flatMap(flagsOf)).filter((flag) => !flags.includes(flag));
  const barred = choiceOf(steps, [...allow]);
  function outlook(choice: Choice): Text {
    const more = list(flagWords(lacking(choice)));
    if (awaitsPerson) return t`A person has to act: see “Try first”. Then verify with this:`;
    if (isBlocked) return t`This cannot finish the job, and a person has to do the rest:`;
    if (!steps.length) return t`Nothing has to be changed yet. To wait and verify:`;
    if (!choice.lacks.length) {
      return choice.flags.includes('delete')
        ? t`This begins a deletion and should finish:`
        : t`This should finish the job:`;
    }
    if (!choice.lacks.every(({ overridesController }) => overridesController)) {
      return t`This cannot finish the job, which takes ${more}:`;
    }
    return choice.flags.includes('repair')
      ? t`Try this first. If it does not finish, the last resort is to add ${more}:`
      : t`This will not finish the job unless a controller lets go. The rest takes ${more}:`;
  }
  const typed = ({ flags }: Choice) => [command, ...flagWords(flags)].join(' ');
  const others = choices.filter((one) => one !== best);
  const alternatives = others.flatMap((one) => {
    const which = one.runs.length === steps.length ? t`every step` : t`only ${stepNumbers(one.runs)}`;
    const lead = overrides(one) && best && !overrides(best) ? t`As a last resort, for` : t`For`;
    const short = isBlocked || one.lacks.length ? t`, which does not finish the job` : [];
    return [...paragraph(t`${lead} ${which}${short}:`), ...code([typed(one)])];
  });
  const unrun = steps.filter(({ number }) => !barred.runs.includes(number));
  const forbidden = flagWords(unrun.flatMap(flagsOf).filter((flag) => !allow.includes(flag)));
  const limit = t`This cluster does not allow ${list(forbidden)}, so ${stepNumbers(unrun.map(({ number }) => number))} cannot run here.`;
  const explained = (flags: Consent[]) =>
    joined(
      inOrder(flags).map((flag) => t`${`--${flag}`} ${words(meaning[flag])}.`),
      ' ',
    );
  const further = others.flatMap(({ flags }) => flags).filter((flag) => !best?.flags.includes(flag));
  return {
    steps: steps.filter(({ number }) => best?.runs.includes(number)),
    outlook: best ? outlook(best) : limit,
    command: best && typed(best),
    awaitsPerson,
    alternatives: [
      ...alternatives,
      ...paragraph(joined([explained(further), !!best && unrun.length > 0 && limit], ' ')),
    ],
    legend: explained(best?.flags ?? []),
  };
}
