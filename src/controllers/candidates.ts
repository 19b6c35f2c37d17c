import { unique } from '../collections.ts';
import { isCustom, ServiceAccounts } from '../kube/builtins.ts';
import { isDelegateOf, isWorkloadOf } from './catalogue/lookup.ts';
import type { Operator } from './catalogue/types.ts';
import { type Clues, isNamesake } from './clues.ts';
import { type Account, type Accounts, holderOf, isHeldBy, ownsDomain, watchRoleOf } from './holders.ts';
import {
  distinctive,
  domainWords,
  isAlike,
  isControllerName,
  likeness,
  mentions,
  sideJobsOf,
  squash,
  tokens,
  within,
} from './names.ts';
import { groupsWritten } from './rbac.ts';
import { atLeast, type Candidate, hasControllerRole, type Lease, type Sign, type Workload } from './types.ts';
import type { Runner } from './workloads.ts';

/** What else is installed, which tells other products from this one. */
interface Installed {
  operators: Operator[];
  /** The vendor's word of each custom API group that the cluster serves, such as `fluxcd`. */
  products: string[];
  runners: Runner[];
  /** The storage drivers that a workload evidently serves. */
  driversOf(runner: Runner): string[];
}

export const productsOf = (groups: string[]): string[] =>
  unique(groups)
    .filter((group) => isCustom({ group }) && !group.endsWith('k8s.io'))
    .flatMap((group) => domainWords(group).slice(-1));

/** Each workload that has the rights, the name or the Lease of the controller, and each such account without one. */
export function candidatesOf(clues: Clues, accounts: Accounts, leases: Lease[], installed: Installed): Candidate[] {
  const find = (namespace: string, name: string) =>
    accounts.all.find((account) => account.namespace === namespace && account.name === name);

  function candidate(account: Account, runner?: Runner, lease?: Lease): Candidate[] {
    const { name, namespace, grants: _, ...access } = account;
    const signs = signsOf(clues, installed, account, runner, lease);
    const ref = { type: ServiceAccounts, name, namespace };
    const drivers = runner && installed.driversOf(runner);
    const workload = runner && withLeaderFirst(runner.workload, leases);
    const watchRole = access.mayWriteIn.length ? undefined : watchRoleOf(clues, account);
    return signs === 'another product' ? [] : [{ account: ref, workload, ...access, watchRole, lease, drivers, signs }];
  }

  const used = new Set<Account | undefined>();
  const workloads = installed.runners.flatMap((runner) => {
    const { namespace = '' } = runner.workload;
    const [own, shared] = [find(namespace, runner.account), find(namespace, '*')];
    const known = own ?? shared;
    const account: Account = { rights: 'none', mayWriteIn: [], grants: [], ...known, name: runner.account, namespace };
    if (!usesControllersAccount(clues, runner)) used.add(own).add(shared);
    if (known && accounts.copies.has(known)) return [];
    const [lease] = leases
      .filter((lease) => lease.certain && holderOf(lease, installed.runners) === runner)
      .sort((a, b) => b.renewedAt - a.renewedAt);
    const hasRights = known && accounts.relevant.includes(known);
    // Many vendors have a Backup, so the Kind alone says little of one whose rights are for other namespaces.
    const kindCounts = account.rights === 'none' || namesProduct(clues, runner.name);
    const isNamed = isNamesake(kindCounts ? clues : { ...clues, kinds: [] }, runner.name);
    const isFound =
      accounts.watchers.includes(known as Account) &&
      (runsController(clues, runner) || servesDriver(clues, installed, runner));
    return hasRights || lease?.fresh || isNamed || isFound ? candidate(account, runner, lease) : [];
  });
  const unused = accounts.relevant.filter((account) => !used.has(account));
  return [...workloads, ...unused.flatMap((account) => candidate(account))];
}

function withLeaderFirst(workload: Workload, leases: Lease[]): Workload {
  const pods = workload.pods?.map((pod) => ({
    ...pod,
    isLeader: leases.some(({ fresh, holder }) => fresh && isHeldBy(holder, pod.item.name)),
  }));
  return { ...workload, pods: pods?.sort((a, b) => +b.isLeader - +a.isLeader) };
}

/** One of its containers, commands or images has the controller's name. */
const runsController = (clues: Clues, { programs }: Runner) =>
  programs.some((program) => isControllerName(program) && isNamesake(clues, program));

/** A third party can put its finalizer on any driver's volumes. */
const servesDriver = ({ drivers, domain, words }: Clues, installed: Installed, runner: Runner) =>
  installed
    .driversOf(runner)
    .some(
      (one) =>
        drivers.includes(one) &&
        (/^external-|kubernetes\.io$/.test(domain) || words.some((word) => mentions(one, word))),
    );

/** `fleet` of a finalizer `fleet.addons.acme.io` on a type of `acme.io`. */
const addOnWords = ({ domain, type }: Clues) =>
  domain.endsWith(`.${type.group}`)
    ? domainWords(domain).filter((word) => !mentions(type.group, word) && !type.resource.includes(word))
    : [];

const namesProduct = ({ words }: Clues, name: string) => words.some((word) => mentions(name, word));

const withoutSuffix = (account: string) => account.replace(/-(sa|serviceaccount|service-account)$/, '');

/** Whether a workload runs as an account that is named after something else. */
function borrowsAccount({ name, account }: Runner): boolean {
  const [own, lent] = [tokens(name), tokens(withoutSuffix(account))];
  return account !== 'default' && !within(own, lent) && !within(lent, own) && !isAlike(name, account);
}

/** `kettle-extensions` running as `kettle-controller` is not the workload that this account was made for. */
const usesControllersAccount = (clues: Clues, runner: Runner) =>
  borrowsAccount(runner) &&
  isControllerName(runner.account) &&
  isNamesake(clues, runner.account) &&
  !isControllerName(runner.name) &&
  tokens(runner.name)[0] === tokens(runner.account)[0];

/** The signs of a workload, or of an account that has none. One that has other work and no sign is ruled out. */
function signsOf(
  clues: Clues,
  installed: Installed,
  account: Account,
  runner?: Runner,
  lease?: Lease,
): Sign[] | 'another product' {
  const { type, operator, words, managers } = clues;
  const { name = withoutSuffix(account.name), programs = [], images = [] } = runner ?? {};
  const hasRights = atLeast(account, 'type');
  const isReconciler = hasControllerRole(account, type);
  const other = otherWork(clues, installed, account, runner);

  // A field manager such as `manager` or `controller` could be anybody's.
  const isManagerKnown = managers.flatMap(distinctive).length > 0;
  const fit = managers.map((manager) => likeness(name, manager));
  const isLikeManager = fit.some((degree) => degree && degree !== 'longer');
  const runsManager = managers.some((manager) => programs.some((program) => squash(program) === squash(manager)));
  const isNotManager = isManagerKnown && !runsManager && !fit.some(Boolean);

  const ownWords = [type.kind, clues.domain, type.group].flatMap(tokens);
  const isSideJob = sideJobsOf(name).some((job) => !ownWords.includes(job));
  // A catalogued name can be that of a container, as a CSI driver's provisioner is.
  const names = runner && !isSideJob && !borrowsAccount(runner) ? [name, ...programs] : [name];
  const hasProduct = namesProduct(clues, name);
  // A Kind, or a pattern such as `provider-*`, fits many products. One with other work needs rights to back its name.
  const nameCounts = hasProduct || hasRights || !other;
  const hasKind = nameCounts && isControllerName(name) && clues.kinds.some((kind) => mentions(name, kind));
  const writesProduct = groupsWritten(account.grants).any.some(
    (group) => group !== type.group && domainWords(group).some((word) => words.includes(word)),
  );
  const isSameVendor = writesProduct || images.some((image) => namesProduct(clues, image));

  const signs = signsThatHold({
    delegate: operator && hasRights && programs.some((program) => isDelegateOf(operator, program)),
    catalogued:
      operator && (nameCounts || account.rights !== 'none') && names.some((one) => isWorkloadOf(operator, one)),
    'named for kind': hasKind && !isNotManager,
    'field manager': fit.includes('same'),
    'like field manager': isLikeManager,
    'wrote status': clues.statusWriters.some((writer) => isAlike(name, writer)),
    'serves driver': runner && servesDriver(clues, installed, runner),
    'named in finalizer':
      isCustom(type) &&
      hasRights &&
      addOnWords(clues).some((word) => [name, ...images].some((one) => mentions(one, word))),
    'owns domain': ownsDomain(clues, account.grants) || (!isCustom(type) && hasRights && writesProduct),
    'named as controller':
      nameCounts && (isNamesake(clues, name) || (runner && account.rights === 'none' && runsController(clues, runner))),
    related:
      hasProduct ||
      hasKind ||
      lease?.fresh ||
      (isManagerKnown && !isNotManager) ||
      (nameCounts && clues.authors.some((author) => isAlike(name, author))) ||
      // One vendor's products share a domain, as Argo CD and Argo Workflows do.
      (isSameVendor && (hasRights || other !== 'in catalogue' || !isNotManager)),
  });
  // One with other work, and nothing that connects it, is still in doubt if the clues are too common to exclude it.
  const isUnconnected = other && !isReconciler && !signs.length;
  const mayHaveAddedIt = hasRights && other === 'own types' && (runsManager || !words.length);
  if (isUnconnected && !mayHaveAddedIt) return 'another product';

  const domain = domainWords(clues.domain);
  const isThirdParty = domain.length > 0 && !domain.some((word) => mentions(type.group, word) || mentions(name, word));
  const sharesAccount = neighboursOf(runner, installed).some((neighbour) => neighbour.account === account.name);
  const isInOtherRow = operator?.workloads?.length && isCatalogued(installed, name);
  const against = signsThatHold({
    'side job': isSideJob,
    'maybe another':
      (isNotManager && (isThirdParty || !isReconciler)) ||
      // The rights of a shared account may be there for a workload that has been removed.
      (sharesAccount && isManagerKnown && !isLikeManager && !hasKind) ||
      isUnconnected ||
      // A vendor's operators name their Leases after one domain.
      (other && account.rights === 'none' && signs.every((sign) => sign === 'related')) ||
      isInOtherRow,
  });
  return signs.includes('catalogued') || signs.includes('field manager') ? signs : [...signs, ...against];
}

const signsThatHold = (tests: Partial<Record<Sign, unknown>>) =>
  (Object.keys(tests) as Sign[]).filter((sign) => tests[sign]);

const neighboursOf = (runner: Runner | undefined, { runners }: Installed) =>
  runners.filter((other) => runner && other !== runner && other.workload.namespace === runner.workload.namespace);

const isCatalogued = ({ operators }: Installed, name: string) => operators.some((row) => isWorkloadOf(row, name));

/** What a candidate is known for, if anything: it is part of a catalogued product, or it manages types of its own. */
function otherWork({ type, words }: Clues, installed: Installed, account: Account, runner?: Runner) {
  const { name = account.name, images = [], programs = [] } = runner ?? {};
  // A product's other workloads run the same image, or as the same account.
  const family = neighboursOf(runner, installed).filter(
    (other) =>
      (other.account === account.name && other.account !== 'default') ||
      other.images.some((image) => images.includes(image)),
  );
  const names = [name, ...family.map((other) => other.name)];
  if (programs.includes('unstick') || names.some((one) => isCatalogued(installed, one))) return 'in catalogue';

  const written = groupsWritten(account.grants);
  const isFrom = (product: string) =>
    mentions(name, product) ||
    // An image's publisher also publishes tools that anyone's controller may be built on.
    (images.some((image) => mentions(image, product)) && written.any.flatMap(domainWords).includes(product));
  const hasOwnTypes =
    written.asController.some((group) => group !== type.group) ||
    installed.products.some((product) => !words.includes(product) && isFrom(product));
  return hasOwnTypes ? 'own types' : undefined;
}
