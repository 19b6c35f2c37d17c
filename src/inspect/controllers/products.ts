import { isWorkloadOf } from '../../catalogue/lookup.ts';
import { unique } from '../../data/collections.ts';
import { isCustom } from '../../kubernetes/builtins.ts';
import type { Operator } from '../../model/catalogue.ts';
import { atLeast, type Sign } from '../../model/controller.ts';
import type { Clues } from './clues.ts';
import type { Account } from './holders.ts';
import { domainWords, mentions } from './names.ts';
import { groupsWritten } from './rbac.ts';
import type { Runner } from './workloads.ts';

/** What tells other products from this one. */
export interface Surroundings {
  operators: Operator[];
  /** The owner's word of each custom API group that the cluster serves, such as `fluxcd`. */
  products: string[];
  runners: Runner[];
}

export const productsOf = (groups: string[]): string[] =>
  unique(groups)
    .filter((group) => isCustom({ group }) && !group.endsWith('k8s.io'))
    .flatMap((group) => domainWords(group).slice(-1));

const neighboursOf = (runner: Runner, { runners }: Surroundings) =>
  runners.filter((other) => other !== runner && other.workload.namespace === runner.workload.namespace);

/** The other workloads that run as the same account. */
export const matesOf = (runner: Runner, around: Surroundings): Runner[] =>
  neighboursOf(runner, around).filter(({ account }) => account === runner.account);

/** Whether a candidate is known for other work, by the catalogue or by the types that it manages. */
export function productSigns(
  clues: Clues,
  around: Surroundings,
  account: Account,
  signs: Sign[],
  runner?: Runner,
): Sign[] {
  const { name = account.name, images = [], programs = [] } = runner ?? {};
  const isCatalogued = (workload: string) => around.operators.some((row) => isWorkloadOf(row, workload));
  // A product's other workloads run the same image, or as the same account.
  const family = (runner ? neighboursOf(runner, around) : []).filter(
    (other) =>
      (other.account === account.name && other.account !== 'default') ||
      other.images.some((image) => images.includes(image)),
  );
  const inCatalogue = [name, ...family.map((other) => other.name)].some(isCatalogued) || programs.includes('unstick');

  const written = groupsWritten(account.grants);
  const isFrom = (product: string) =>
    mentions(name, product) ||
    // An image's publisher also publishes tools that anyone's controller may be built on.
    (images.some((image) => mentions(image, product)) && written.any.flatMap(domainWords).includes(product));
  const hasOwnTypes =
    written.asController.some((group) => group !== clues.type.group) ||
    around.products.some((product) => !clues.words.includes(product) && isFrom(product));

  if (!inCatalogue && !hasOwnTypes) return [];
  if (!couldStillBeIt(clues, account, signs, inCatalogue)) return ['another product'];
  return isCatalogued(name) && !signs.includes('catalogued')
    ? ['has other work', 'catalogued for other types']
    : ['has other work'];
}

/** Whether a workload that is known for other work might look after this finalizer as well. */
function couldStillBeIt({ type, words }: Clues, account: Account, signs: Sign[], inCatalogue: boolean): boolean {
  const has = (...some: Sign[]) => some.some((sign) => signs.includes(sign));
  if (isCustom(type) && atLeast(account, 'group')) return true;
  if (has('is the manager', 'much like the manager', 'part of the manager', 'runs the manager')) return true;
  if (account.rights === 'none') {
    return has('owns the domain') || (has('named as its controller') && has('named for the product'));
  }
  if (has('catalogued', 'named for the product', 'wrote the status')) return true;
  const isSameMaker = has('image of the product', 'writes related types');
  // One maker's products share a domain, as Argo CD and Argo Workflows do.
  if (account.rights === 'general') return isSameMaker && !(inCatalogue && has('not the manager'));
  if (isSameMaker || has('named for the kind', 'wrote the object')) return true;
  return !inCatalogue && !has('not the manager') && (has('could run the manager') || !words.length);
}
