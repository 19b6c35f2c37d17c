import type { V1Lease } from '@kubernetes/client-node';
import { isCustom } from '../../kubernetes/builtins.ts';
import type { Lease } from '../../model/controller.ts';
import type { Found } from '../reads/listing.ts';
import { type Clues, isNamesake } from './clues.ts';
import { distinctive, domainWords, mentions } from './names.ts';
import type { Runner } from './workloads.ts';

/** The Leases that are named after the controller. */
export function leasesOf(clues: Clues, leases: Found<V1Lease>[], now: number): Lease[] {
  const domains = [clues.domain, ...(isCustom(clues.type) ? [clues.type.group] : [])];
  return leases.flatMap(({ item: { type, name, namespace }, body: { spec } }) => {
    // Kubebuilder names a Lease with a hash and the project's domain.
    const suffix = name.replace(/^[^.]*/, '');
    const inDomain = domainWords(suffix).length > 0 && domains.some((domain) => `.${domain}`.endsWith(suffix));
    const stem = name.replace(/([-_.](leader|election|lock|lease))+$/, '');
    const certain = inDomain || (distinctive(stem).length > 0 && isNamesake(clues, stem));
    if (!certain && !clues.words.some((word) => mentions(name, word))) return [];
    const renewedAt = Date.parse(String(spec?.renewTime));
    const holder = spec?.holderIdentity;
    // A controller that shuts down in good order empties the holder.
    const fresh = holder !== '' && now - renewedAt < Math.max(2 * (spec?.leaseDurationSeconds ?? 0), 60) * 1000;
    return renewedAt ? [{ type, name, namespace, holder: holder ?? '', renewedAt, fresh, certain }] : [];
  });
}

/** A holder starts with its pod's name. That pod may have gone, and then its name still starts with its workload's. */
export const holderOf = ({ holder }: Pick<Lease, 'holder'>, runners: Runner[]): Runner | undefined =>
  runners.find(({ pods }) =>
    pods.some((pod) => holder === pod || holder.startsWith(`${pod}_`) || holder.startsWith(`${pod}-`)),
  ) ?? runners.find(({ name }) => holder.startsWith(`${name}-`) && podSuffix.test(holder.slice(name.length)));

/** What Kubernetes adds to a workload's name: an ordinal, or random letters that are never vowels. */
const podSuffix = /^-(\d+|([b-df-hj-np-tv-z\d]{5,10}-)?[b-df-hj-np-tv-z\d]{5})($|[-_])/;
