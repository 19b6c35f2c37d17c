import { isWorkloadOf } from '../../catalogue/lookup.ts';
import { isCustom } from '../../model/builtins.ts';
import type { Operator } from '../../model/catalogue.ts';
import { unique } from '../../model/collections.ts';
import { atLeast, type Sign } from '../../model/controller.ts';
import { type Clues, signsInName } from './clues.ts';
import { type Account, ownsDomain } from './holders.ts';
import { distinctive, domainWords, likeness, mentions, sideJobsOf, squash, tokens, within } from './names.ts';
import { groupsWritten } from './rbac.ts';
import type { Runner } from './workloads.ts';

/** What tells other products from this one. */
export interface Surroundings {
  operators: Operator[];
  /** The owner's word of each custom API group that the cluster serves, such as `fluxcd`. */
  products: string[];
  runners: Runner[];
}

/** The signs of a workload, or of an account that has none. */
export function signsOf(clues: Clues, around: Surroundings, account: Account, runner?: Runner): Sign[] {
  const name = runner?.name ?? account.name.replace(/-(sa|serviceaccount|service-account)$/, '');
  const { programs = [], images = [] } = runner ?? {};
  const { operator, words, managers } = clues;
  const signs = new Set(signsInName(clues, name));
  const note = (sign: Sign, holds: unknown) => holds && signs.add(sign);

  const ownWords = [clues.type.kind, clues.domain, clues.type.group].flatMap(tokens);
  const isSideJob = sideJobsOf(name).some((job) => !ownWords.includes(job));
  const borrows = runner && account.name !== 'default' && !isNamedAlike(name, account.name);
  const neighbours = around.runners.filter(({ workload }) => workload.namespace === account.namespace);
  const mates = neighbours.filter((other) => other !== runner && other.account === account.name);
  const run = managers.filter((manager) => programs.some((program) => squash(program) === squash(manager)));
  const written = groupsWritten(account.grants);
  const isRelated = (group: string) => domainWords(group).some((word) => words.includes(word));

  note('side job', isSideJob && !signs.has('is the manager'));
  note('borrows its account', borrows);
  note('shares its account', runner && mates.length);
  note('catalogued', operator && !isSideJob && !borrows && programs.some((program) => isWorkloadOf(operator, program)));
  note(
    'runs the manager',
    run.some((manager) => distinctive(manager).length),
  );
  note('could run the manager', run.length && !signs.has('runs the manager'));
  note(
    'image of the product',
    images.some((image) => words.some((word) => mentions(image, word))),
  );
  note(
    'writes related types',
    written.any.some((group) => group !== clues.type.group && isRelated(group)),
  );
  note('owns the domain', ownsDomain(clues, account.grants));
  const fits = run.length || managers.some((manager) => likeness(name, manager));
  note('not the manager', !fits && managers.some((manager) => distinctive(manager).length));

  const isCatalogued = (other: string) => around.operators.some((row) => isWorkloadOf(row, other));
  note('catalogued for other types', !signs.has('catalogued') && isCatalogued(name));
  // A product's other workloads run the same image, or as the same account.
  const family = neighbours.filter(
    (other) => mates.includes(other) || other.images.some((image) => images.includes(image)),
  );
  const inCatalogue = [name, ...family.map((other) => other.name)].some(isCatalogued) || programs.includes('unstick');
  const hasOwnTypes =
    written.asController.some((group) => group !== clues.type.group) ||
    around.products.some((product) => [name, ...images].some((text) => mentions(text, product)));
  note('another product', (inCatalogue || hasOwnTypes) && !couldStillBeIt(clues, account, signs, inCatalogue));
  return [...signs];
}

function isNamedAlike(workload: string, account: string): boolean {
  const own = tokens(account.replace(/-(sa|serviceaccount|service-account)$/, ''));
  return (
    account === '*' ||
    within(own, tokens(workload)) ||
    within(tokens(workload), own) ||
    likeness(workload, account) === 'alike'
  );
}

/** Whether a workload that is known for other types might look after this finalizer as well. */
function couldStillBeIt({ type, words }: Clues, account: Account, signs: Set<Sign>, inCatalogue: boolean): boolean {
  const has = (...some: Sign[]) => some.some((sign) => signs.has(sign));
  if (isCustom(type) && atLeast(account, 'group')) return true;
  if (has('is the manager', 'much like the manager', 'part of the manager', 'runs the manager')) return true;
  if (has('catalogued') && account.rights !== 'none') return true;
  if (account.rights === 'none')
    return has('owns the domain') || (has('named as its controller') && has('named for the product'));
  if (has('named for the product', 'wrote the status')) return true;
  // One maker's products share a domain, as Argo CD and Argo Workflows do.
  if (has('image of the product', 'writes related types'))
    return !(has('not the manager') && account.rights === 'general');
  return (
    !inCatalogue &&
    atLeast(account, 'type') &&
    !has('not the manager') &&
    (has('could run the manager') || !words.length)
  );
}

export const productsOf = (groups: string[]): string[] =>
  unique(
    unique(groups).flatMap((group) =>
      isCustom({ group }) && !group.endsWith('k8s.io') ? domainWords(group).slice(-1) : [],
    ),
  );
