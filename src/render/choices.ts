import { uniqueBy } from '../collections.ts';
import { approvedSteps, flagsFor, flagWords, inOrder, isWork } from '../engine/approval/steps.ts';
import type { Plan } from '../engine/plan/types.ts';
import type { Consent } from '../syntax/consent.ts';
import { commandLine, list, type Text, t, words } from '../text/text.ts';
import { code, type Document, type Inline, inline, joined, paragraph } from './document.ts';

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
  /** Who is to type it, such as "Someone other than alice comments". */
  lead: Inline;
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

/** The exact commands to choose from, the most careful first. */
export function choices({ steps, causes }: Plan, { command, allow, lead }: Offer): Document {
  if (!steps.length) return [...paragraph(inline`${lead}, to wait and verify:`), ...code([command])];
  const flagsOf = flagsFor((consent) => approvedSteps(steps, consent));
  const needs = steps.map((step) => [step.number, flagsOf(step)] as const);
  const runs = (consent: readonly Consent[]) => approvedSteps(steps, consent).map(({ number }) => number);
  const possible = new Set(runs(allow));
  const open = needs.filter(([number]) => possible.has(number));
  const widest = inOrder(open.flatMap(([, flags]) => flags));
  // A command that runs nothing but optional steps is no real alternative.
  const optional = new Set(steps.filter((step) => !isWork(step)).map(({ number }) => number));
  const sets = [
    ...open.map(([, flags]) => flags).filter((flags) => runs(flags).some((number) => !optional.has(number))),
    widest,
  ];
  // Where a repair is possible, nothing is forced until that has had its turn.
  const repairs = open.filter(([, flags]) => flags.includes('repair')).flatMap(([, flags]) => flags);
  const gentlest = (flags: Consent[]) =>
    flags.includes('force') && !repairs.includes('force') ? inOrder([...flags, ...repairs]) : flags;
  const options = uniqueBy(open.length ? sets.map(gentlest) : [], String).sort((a, b) => a.length - b.length);
  const isCurable = causes.some(({ hasCure }) => hasCure);
  const isForcing = (flags: Consent[]) => flags.includes('force') && steps.some((step) => step.overridesController);
  // Only a plan for a deletion that has begun has nothing to do but to force.
  const verifies = isCurable && !!options[0] && isForcing(options[0]) && !options[0].includes('delete');

  const scope = (flags: Consent[]) =>
    runs(flags).length === steps.length ? t`every step:` : t`only ${stepNumbers(runs(flags))}:`;
  const offered = options.flatMap((flags, at) => {
    const plain = options.length === 1 && possible.size === steps.length;
    const opening = plain ? inline`${lead}:` : inline`${lead}, for ${scope(flags)}`;
    const other =
      isForcing(flags) && (verifies || repairs.length)
        ? t`or, as a last resort, for ${scope(flags)}`
        : t`or, for ${scope(flags)}`;
    return [...paragraph(at || verifies ? other : opening), ...code([[command, ...flagWords(flags)].join(' ')])];
  });

  const barred = needs.filter(([number]) => !possible.has(number));
  const missing = flagWords(barred.flatMap(([, flags]) => flags).filter((flag) => !allow.includes(flag)));
  const limit = t`This cluster does not allow ${list(missing)}, so ${stepNumbers(barred.map(([number]) => number))} cannot run here.`;
  const legend = widest.map((flag) => t`${`--${flag}`} ${words(meaning[flag])}.`);
  const advised =
    verifies || (isCurable && repairs.length) ? t`Begin with what is marked “Try first” above.` : undefined;
  const check = verifies ? [...paragraph(inline`${lead}, to verify that it has worked:`), ...code([command])] : [];
  return [
    ...paragraph(advised),
    ...check,
    ...offered,
    ...paragraph(joined([...legend, barred.length > 0 && limit], ' ')),
  ];
}
