import type { V1LabelSelector } from '@kubernetes/client-node';
import { memoize, uniqueBy } from '../collections.ts';
import { isNeverPrunedByArgo } from '../controllers/gitops/argo-cd.ts';
import { isNeverPrunedByFlux } from '../controllers/gitops/flux.ts';
import { RESOURCE_POLICY } from '../controllers/helm/manifest.ts';
import { isClaimOf, podUses } from '../controllers/templates.ts';
import { fullName } from '../engine/phrases.ts';
import { Claims, Snapshots, StatefulSets } from '../kube/builtins.ts';
import { type Item, is, selects, typeName } from '../kube/objects.ts';
import type { Found } from '../kube/reader/listing.ts';
import type { Reader } from '../kube/reader/reader.ts';
import { type Gaps, merge, seenIn } from '../kube/reading.ts';
import { dig, digText } from '../text/json.ts';
import { type Text, t } from '../text/text.ts';
import { type Declared, declaredIn } from './declared.ts';
import { customTypes, mentionsIn, textsIn, unlessUnserved } from './mentions.ts';
import type { Recheck } from './types.ts';

const usesIn = (reader: Reader) => memoize((namespace?: string) => podUses(reader, namespace));

async function customResources(reader: Reader) {
  const types = customTypes(reader).filter(({ namespaced }) => namespaced);
  return unlessUnserved(merge(await Promise.all(types.map((type) => reader.list(type)))));
}

const ORDINAL = /-\d+$/;

/** The custom resources and the clones that name a claim. A snapshot does so for good, and holds it while it needs it. */
const mentionsOfClaims = (reader: Reader) =>
  memoize(async (namespace?: string) => {
    const here = seenIn(await reader.once(customResources)).filter(
      (one) => one.namespace === namespace && !is(one, Snapshots),
    );
    const types = uniqueBy(
      here.map(({ type }) => type),
      typeName,
    );
    return mentionsIn(
      reader,
      [Claims, ...types],
      (body, item) => {
        const names = textsIn(body.spec, (text) => ORDINAL.test(text));
        return names.length && !(is(item, Claims) && digText(body, 'status', 'phase') === 'Bound')
          ? { item, names }
          : undefined;
      },
      namespace,
    );
  });

/** A StatefulSet that was made again without one of its templates has not gone. */
function belongsTo({ item, body }: Found, { name, labels }: Item): boolean {
  const selector = dig(body, 'spec', 'selector') as V1LabelSelector;
  return isClaimOf(body, name) || (name.replace(ORDINAL, '').endsWith(`-${item.name}`) && selects(selector, labels));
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

  const stays = (note: Text): Recheck => ({ standing: 'shared', note });
  if (RESOURCE_POLICY in claim.annotations || isNeverPrunedByArgo(claim) || isNeverPrunedByFlux(claim))
    return stays(t`It is marked to be kept.`);
  const [custom, mentions, declared] = await Promise.all([
    reader.once(customResources),
    reader.once(mentionsOfClaims)(namespace),
    reader.once(declaredIn)(namespace ?? ''),
  ]);
  // An operator may delete its StatefulSet to pause or resize it. It labels the claims with its own object's name.
  const parent = seenIn(custom).find((one) => one.namespace === namespace && Object.values(labels).includes(one.name));
  if (parent) return stays(t`Its labels name ${fullName(parent)}, which may need it again.`);
  const user = seenIn(mentions).find(({ names }) => names.includes(name));
  if (user) return stays(t`${fullName(user.item)} names it.`);
  // People delete a StatefulSet in order to change what cannot be edited, and then deploy again.
  const isMissing = (one: Declared) => !statefulSets.items.some(({ item }) => item.name === one.name);
  const wanted = seenIn(declared).find((one) =>
    one.kind === StatefulSets.kind
      ? name.replace(ORDINAL, '').endsWith(`-${one.name}`) && isMissing(one)
      : one.kind === Claims.kind && one.name === name,
  );
  if (wanted) return stays(t`${wanted.by} still declares ${wanted.kind} ${wanted.name}.`);
  const all = merge<unknown>([custom, mentions, declared]);
  return all.complete ? { standing: 'unused' } : all;
}
