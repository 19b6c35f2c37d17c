import type { V1Lease } from '@kubernetes/client-node';
import { groups, uniqueBy } from '../collections.ts';
import { isCustom } from '../kube/builtins.ts';
import type { Item } from '../kube/objects.ts';
import type { Found } from '../kube/reader/listing.ts';
import { type Clues, isNamesake } from './clues.ts';
import { distinctive, domainWords, mentions, squash } from './names.ts';
import { accessTo, allows, type Grant, groupsWritten, isWrittenFor } from './rbac.ts';
import { type Access, atLeast, type Controller, type Lease, mayWrite } from './types.ts';
import type { Runner } from './workloads.ts';

/** A ServiceAccount, with its own grants and those to its whole namespace. */
export interface Account extends Access {
  name: string;
  namespace: string;
  grants: Grant[];
}

const isToAccount = (grant: Grant): grant is Grant & { subject: { namespace: string } } =>
  grant.subject.kind === 'ServiceAccount';

export function accountsIn(grants: Grant[], { type }: Clues): Account[] {
  const own = grants.filter(isToAccount);
  return groups(own, ({ subject }) => subject.namespace).flatMap((local) => {
    const shared = local.filter(({ subject }) => subject.name === '*');
    return groups(local, ({ subject }) => subject.name).map((granted) => {
      const { name, namespace } = granted[0].subject;
      const grants = [...granted, ...shared];
      return { name, namespace, grants, ...accessTo(type, grants) };
    });
  });
}

/** A controller keeps its rights on its own types when it loses those on the Secrets that it holds in a namespace. */
export const ownsDomain = ({ domain, type }: Clues, grants: Grant[]): boolean =>
  !`.${domain}`.endsWith(`.${type.group}`) &&
  groupsWritten(grants).any.some((group) => `.${domain}`.endsWith(`.${group}`));

export const watchRoleOf = ({ type }: Clues, { grants }: Account): Item | undefined =>
  grants.find(({ role }) => isWrittenFor(role, type) && allows(role, 'watch', type))?.role.item;

export type Accounts = ReturnType<typeof relevantAccounts>;

/** `relevant`: may update the held objects, or evidently once could. `copies`: serve other namespaces. */
export function relevantAccounts(accounts: Account[], clues: Clues, held: Item[]) {
  const places = uniqueBy(held, ({ namespace }) => namespace);
  const permitted = (account: Account) => places.some((item) => mayWrite(account, item));
  const elsewhere = accounts.filter(
    (account) =>
      !permitted(account) && ((isCustom(clues.type) && atLeast(account, 'type')) || ownsDomain(clues, account.grants)),
  );
  // An operator that is installed once in each namespace has many copies, and none of them serves another's.
  const confined = elsewhere.filter(({ grants, namespace }) => grants.every((grant) => grant.namespace === namespace));
  const copies = new Set(new Set(confined.map(({ namespace }) => namespace)).size > 1 ? confined : []);
  const relevant = [...accounts.filter(permitted), ...elsewhere.filter((account) => !copies.has(account))];
  // A controller that never had the right to update a type still has to watch it.
  const watchers = (isCustom(clues.type) || clues.drivers.length ? accounts : []).filter(
    (account) => account.rights === 'none' && !relevant.includes(account) && watchRoleOf(clues, account),
  );
  return { all: accounts, relevant, copies, watchers };
}

const everyone = ['system:authenticated', 'system:serviceaccounts'];
const forPeople = /(^|[-:_])(admin|edit|editor|developer)s?(-role)?$/;

/** Users and groups that may be a controller outside the cluster, as opposed to people who may edit the type. */
export function outsidersIn(grants: Grant[], clues: Clues): Controller['outsiders'] {
  const others = grants.filter(({ subject }) => subject.kind !== 'ServiceAccount');
  return groups(others, ({ subject }) => `${subject.kind} ${subject.name}`).flatMap((granted) => {
    const { kind, name } = granted[0].subject;
    const isNamed = everyone.includes(name) || (kind === 'User' && isNamesake(clues, name.replace(/@.*/, '')));
    const suspicious = granted.filter((grant) => {
      const access = accessTo(clues.type, [grant]);
      if (isNamed || (kind === 'User' && access.rights === 'status')) return true;
      const least = kind === 'User' && isCustom(clues.type) ? 'type' : 'status';
      return atLeast(access, least) && !forPeople.test(grant.role.item.name);
    });
    const { role } = accessTo(clues.type, suspicious);
    return role ? [{ name, role, mayWriteIn: accessTo(clues.type, granted).mayWriteIn }] : [];
  });
}

export const isLeaseOf = (driver: string, lease: string): boolean => squash(lease).endsWith(squash(driver));

/** The Leases that are named after the controller. */
export function leasesOf(clues: Clues, leases: Found<V1Lease>[], now: number): Lease[] {
  const domains = [clues.domain, ...(isCustom(clues.type) ? [clues.type.group] : [])];
  return leases.flatMap(({ item: { type, name, namespace }, body: { spec } }) => {
    // Kubebuilder names a Lease with a hash and the project's domain.
    const suffix = name.replace(/^[^.]*/, '');
    const inDomain = domainWords(suffix).length > 0 && domains.some((domain) => `.${domain}`.endsWith(suffix));
    const stem = name.replace(/([-_.](leader|election|lock|lease))+$/, '');
    const certain = inDomain || (distinctive(stem).length > 0 && isNamesake(clues, stem));
    const isRelated =
      clues.words.some((word) => mentions(name, word)) || clues.drivers.some((driver) => isLeaseOf(driver, name));
    if (!certain && !isRelated) return [];
    const renewedAt = Date.parse(String(spec?.renewTime));
    const holder = spec?.holderIdentity;
    // A controller that shuts down in good order empties the holder.
    const fresh = holder !== '' && now - renewedAt < Math.max(2 * (spec?.leaseDurationSeconds ?? 0), 60) * 1000;
    return renewedAt ? [{ type, name, namespace, holder: holder ?? '', renewedAt, fresh, certain }] : [];
  });
}

export const isHeldBy = (holder: string, pod: string): boolean =>
  holder === pod || holder.startsWith(`${pod}_`) || holder.startsWith(`${pod}-`);

/** A holder starts with its pod's name. That pod may have gone, and then its name still starts with its workload's. */
export const holderOf = ({ holder }: Pick<Lease, 'holder'>, runners: Runner[]): Runner | undefined =>
  runners.find(({ pods }) => pods.some((pod) => isHeldBy(holder, pod))) ??
  runners.find(({ name }) => holder.startsWith(`${name}-`) && podSuffix.test(holder.slice(name.length)));

/** What Kubernetes adds to a workload's name: an ordinal, or random letters that are never vowels. */
const podSuffix = /^-(\d+|([b-df-hj-np-tv-z\d]{5,10}-)?[b-df-hj-np-tv-z\d]{5})($|[-_])/;
