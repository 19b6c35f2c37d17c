import { isDelegateOf, isWorkloadOf } from '../../catalogue/lookup.ts';
import { atLeast, type Sign } from '../../model/controller.ts';
import { type Clues, signsInName } from './clues.ts';
import { type Account, ownsDomain } from './holders.ts';
import { distinctive, domainWords, likeness, mentions, sideJobsOf, squash, tokens, within } from './names.ts';
import { matesOf, productSigns, type Surroundings } from './products.ts';
import { groupsWritten } from './rbac.ts';
import type { Runner } from './workloads.ts';

const nameOf = ({ name }: Account) => name.replace(/-(sa|serviceaccount|service-account)$/, '');

/** Whether a workload runs as an account that is named after something else. */
export function borrows({ name }: Runner, account: Account): boolean {
  const [own, lent] = [tokens(name), tokens(nameOf(account))];
  const isAlike = within(own, lent) || within(lent, own) || likeness(name, account.name) === 'alike';
  return account.name !== 'default' && !isAlike;
}

/** The signs of a workload, or of an account that has none. */
export function signsOf(clues: Clues, around: Surroundings, account: Account, runner?: Runner): Sign[] {
  const { type, operator, words, managers } = clues;
  const { name = nameOf(account), programs = [], images = [] } = runner ?? {};
  const inName = signsInName(clues, name);
  const ownWords = [type.kind, clues.domain, type.group].flatMap(tokens);
  const isSideJob = sideJobsOf(name).some((job) => !ownWords.includes(job)) && !inName.includes('is the manager');
  const isGuest = runner && borrows(runner, account);
  // A catalogued name can be that of a container, as a CSI driver's provisioner is.
  const runsCatalogued = operator && !isSideJob && !isGuest && programs.some((one) => isWorkloadOf(operator, one));
  const run = managers.filter((manager) => programs.some((program) => squash(program) === squash(manager)));
  const fitsNone = !run.length && !managers.some((manager) => likeness(name, manager));
  const otherGroups = groupsWritten(account.grants).any.filter((group) => group !== type.group);

  const found: (Sign | false | undefined)[] = [
    runsCatalogued && !inName.includes('catalogued') && 'catalogued',
    operator && atLeast(account, 'type') && programs.some((one) => isDelegateOf(operator, one)) && 'runs its delegate',
    run.length > 0 && (run.flatMap(distinctive).length ? 'runs the manager' : 'could run the manager'),
    images.some((image) => words.some((word) => mentions(image, word))) && 'image of the product',
    otherGroups.flatMap(domainWords).some((word) => words.includes(word)) && 'writes related types',
    ownsDomain(clues, account.grants) && 'owns the domain',
    fitsNone && managers.flatMap(distinctive).length > 0 && 'not the manager',
    isSideJob && 'side job',
    isGuest && 'borrows its account',
    runner && matesOf(runner, around).length > 0 && 'shares its account',
  ];
  const signs = [...inName, ...found.filter((sign) => typeof sign === 'string')];
  return [...signs, ...productSigns(clues, around, account, signs, runner)];
}
