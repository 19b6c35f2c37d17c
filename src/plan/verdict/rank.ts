import { isCustom } from '../../kubernetes/builtins.ts';
import type { Ref } from '../../kubernetes/objects.ts';
import type { Operator } from '../../model/catalogue.ts';
import { atLeast, type Candidate, mayWrite, type Rights, type Sign } from '../../model/controller.ts';

const rightsWeight: Record<Rights, number> = { none: 0, general: 0, type: 2, group: 4, status: 5 };

/** Only differences matter. Signs that are not here decide who is ranked at all. */
const signWeight: Partial<Record<Sign, number>> = {
  'runs its delegate': 24,
  catalogued: 12,
  'is the manager': 8,
  'much like the manager': 6,
  'part of the manager': 5,
  'extends the manager': 3,
  'wrote the status': 5,
  'wrote the object': 2,
  'holds the lease': 4,
  'named for the kind': 5,
  'named for the product': 2,
  'named for the part': 2,
  'named as its controller': 1,
  'named as a controller': 1,
  'side job': -6,
};

export const has = ({ signs }: Candidate, ...some: Sign[]): boolean => some.some((sign) => signs.includes(sign));

export const isNamedByManager = (candidate: Candidate): boolean =>
  has(candidate, 'is the manager', 'much like the manager', 'part of the manager');

const isSingledOut = (candidate: Candidate) => has(candidate, 'catalogued', 'is the manager', 'holds the lease');

/** Whether anything but its rights connects a candidate with the finalizer. */
export const isRelated = (candidate: Candidate): boolean =>
  isSingledOut(candidate) ||
  isNamedByManager(candidate) ||
  has(candidate, 'extends the manager', 'runs the manager', 'wrote the status', 'wrote the object') ||
  has(candidate, 'named for the kind', 'named for the product', 'image of the product', 'writes related types');

/** A product's workloads often run one program, so that counts only where the name says less. */
function programWeight(candidate: Candidate): number {
  if (!has(candidate, 'runs the manager') || isNamedByManager(candidate)) return 0;
  return has(candidate, 'extends the manager') ? 1 : 4;
}

function score(candidate: Candidate, held: Ref): number {
  // Many products may update a built-in type. That matters less than whose types they have besides.
  const rights = isCustom(held.type)
    ? rightsWeight[candidate.rights]
    : rightsWeight[candidate.rights] / 2 + (has(candidate, 'writes related types') ? 3 : 0);
  const signs = candidate.signs.reduce((sum, sign) => sum + (signWeight[sign] ?? 0), 0);
  return rights + signs + programWeight(candidate) - (mayWrite(candidate, held) ? 0 : 3);
}

/** Whether a candidate that may update the object could be called its controller, if no other is likelier. */
function qualifies(candidate: Candidate, held: Ref, operator?: Operator): boolean {
  if (has(candidate, 'catalogued', 'is the manager')) return true;
  if (has(candidate, 'side job')) return false;
  if (operator?.workloads?.length && has(candidate, 'catalogued for other types')) return false;
  if (isNamedByManager(candidate) || has(candidate, 'holds the lease', 'wrote the status')) return true;
  if (has(candidate, 'named for the type alone') && has(candidate, 'not the manager')) return false;
  // The rights of a shared account may be there for a workload that has been removed.
  const mayBeSibling = has(candidate, 'not the manager', 'extends the manager', 'runs the manager');
  if (has(candidate, 'shares its account') && mayBeSibling) return false;
  const isNamed = has(candidate, 'runs the manager', 'named for the kind', 'named for the product', 'wrote the object');
  if (!atLeast(candidate, 'type')) {
    return isNamed && !has(candidate, 'not the manager', 'borrows its account') && !operator?.workloads?.length;
  }
  if (!isCustom(held.type)) return isNamed || has(candidate, 'writes related types', 'image of the product');
  return atLeast(candidate, 'group') || isRelated(candidate) || !has(candidate, 'not the manager', 'has other work');
}

/** The same for one that may not. Its rights elsewhere show what it is for, or else its own name does. */
function qualifiesWithoutPermission(candidate: Candidate, held: Ref): boolean {
  if (has(candidate, 'catalogued', 'is the manager')) return true;
  if (has(candidate, 'side job', 'catalogued for other types')) return false;
  if (has(candidate, 'holds the lease', 'much like the manager')) return true;
  // Many makers have a Backup or a Database, so a Kind's name says little of one that has other work.
  const isIdle = candidate.rights === 'none';
  if (has(candidate, 'named as its controller') && (isIdle || has(candidate, 'named for the product'))) return true;
  const hasRights = has(candidate, 'owns the domain') || (isCustom(held.type) && atLeast(candidate, 'type'));
  return hasRights && !has(candidate, 'not the manager');
}

/** `best`: the likeliest candidates, several if nothing tells them apart. `rest`: others that are not ruled out. */
export function rank(
  candidates: Candidate[],
  held: Ref,
  operator?: Operator,
): { best: Candidate[]; rest: Candidate[] } {
  const open = candidates.filter((candidate) => !has(candidate, 'another product'));
  const permitted = open.filter((candidate) => mayWrite(candidate, held));
  const qualified = permitted.filter((candidate) => qualifies(candidate, held, operator));
  const isServed = qualified.some(
    (candidate) =>
      candidate.workload && (isSingledOut(candidate) || (isCustom(held.type) && atLeast(candidate, 'group'))),
  );
  const unpermitted = open.filter(
    (candidate) =>
      !isServed && candidate.workload && !permitted.includes(candidate) && qualifiesWithoutPermission(candidate, held),
  );
  const ranked = [...qualified, ...unpermitted];
  const top = Math.max(...ranked.map((candidate) => score(candidate, held)));
  const tied = ranked.filter((candidate) => score(candidate, held) === top);
  const best = tied.some(({ workload }) => workload) ? tied.filter(({ workload }) => workload) : tied;
  return { best, rest: [...permitted, ...unpermitted].filter((candidate) => !best.includes(candidate)) };
}
