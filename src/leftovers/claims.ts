import type { V1LabelSelector } from '@kubernetes/client-node';
import { memoize } from '../collections.ts';
import { isClaimOf, podUses } from '../controllers/templates.ts';
import { fullName } from '../engine/phrases.ts';
import { isCustom, StatefulSets } from '../kube/builtins.ts';
import { type Item, selects } from '../kube/objects.ts';
import type { Found } from '../kube/reader/listing.ts';
import { isSwept, type Reader } from '../kube/reader/reader.ts';
import { decodable, type Gaps, isServedToNobody, merge, seenIn } from '../kube/reading.ts';
import { dig } from '../text/json.ts';
import { t } from '../text/text.ts';
import type { Recheck } from './types.ts';

const usesIn = (reader: Reader) => memoize((namespace?: string) => podUses(reader, namespace));

async function customResources(reader: Reader) {
  const types = reader.discovery.types.filter((type) => type.namespaced && isCustom(type) && isSwept(type));
  return decodable(merge(await Promise.all(types.map((type) => reader.list(type)))));
}

/** A StatefulSet that was made again without one of its templates has not gone. */
function belongsTo({ item, body }: Found, { name, labels }: Item): boolean {
  const selector = dig(body, 'spec', 'selector') as V1LabelSelector;
  return isClaimOf(body, name) || (name.replace(/-\d+$/, '').endsWith(`-${item.name}`) && selects(selector, labels));
}

/** Judges a claim that a StatefulSet had. */
export async function checkClaim(reader: Reader, claim: Item): Promise<Recheck | Gaps> {
  const { name, namespace, labels, owners } = claim;
  const statefulSets = await reader.whole(StatefulSets, { namespace });
  if (!statefulSets.complete) return statefulSets;
  if (owners.length || statefulSets.items.some((one) => belongsTo(one, claim))) return { standing: 'in-use' };
  const uses = await reader.once(usesIn)(namespace);
  if (seenIn(uses).some(({ claims }) => claims.includes(name))) return { standing: 'in-use' };
  if (!uses.complete) return uses;

  // An operator may delete its StatefulSet to pause or resize it. It labels the claims with its own object's name.
  const custom = await reader.once(customResources);
  const parent = seenIn(custom).find((one) => one.namespace === namespace && Object.values(labels).includes(one.name));
  if (parent) return { standing: 'shared', note: t`Its labels name ${fullName(parent)}, which may need it again.` };
  const isUnread = !custom.complete && !custom.unreadable.every(({ reason }) => isServedToNobody(reason));
  return isUnread ? custom : { standing: 'unused' };
}
