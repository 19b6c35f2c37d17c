import { RESOURCE_POLICY } from '../controllers/helm/manifest.ts';
import { releaseNameOf } from '../controllers/helm/marks.ts';
import { askFor, fullName } from '../engine/phrases.ts';
import { isMarkedProtected, Namespaces } from '../kube/builtins.ts';
import type { Item } from '../kube/objects.ts';
import { getWhole } from '../kube/reader/listing.ts';
import type { Reader } from '../kube/reader/reader.ts';
import { plainRelease } from '../syntax/target.ts';
import { requestWords } from '../syntax/words.ts';
import { listOf, request, type Text, t } from '../text/text.ts';
import { readProtection } from './protected.ts';
import { readWhyTicked } from './ticked.ts';
import { type Recheck, unchecked } from './types.ts';
import { isGitOpsManaged, servingOnly } from './users.ts';

/** Judges what a release has left. Clearing it takes all of that, so one doubt about one object is a doubt about all. */
export async function checkRelease(
  reader: Reader,
  { name, namespace }: { name: string; namespace?: string },
  left: Item[],
): Promise<Recheck> {
  const stays = (note: Text): Recheck => ({ standing: 'shared', note });
  if (!namespace) return stays(t`Its marks do not say which namespace it was in.`);
  const doubt = (why: Text) =>
    stays(t`${why} To uninstall it: ${request(requestWords(plainRelease(name, namespace)))}`);
  // Tiller's records outlive the namespace.
  const items = left.filter((item) => releaseNameOf(item) !== name);

  const kept = items.find((item) => RESOURCE_POLICY in item.annotations);
  if (kept) return stays(t`An annotation keeps ${fullName(kept)} on purpose. To delete them: ${listOf(items, askFor)}`);
  const whyProtected = await reader.once(readProtection);
  // An uninstall may take its own objects out of kube-system.
  const guarded = items.find(
    (item) => whyProtected(item) && (item.namespace !== 'kube-system' || isMarkedProtected(item)),
  );
  if (guarded) return stays(t`${fullName(guarded)} is protected: ${whyProtected(guarded) ?? []}`);
  // It may have been created since the namespaces were listed.
  const home = await getWhole(reader.cluster, { type: Namespaces, name: namespace });
  if (!home.complete) return unchecked(home);
  if (home.items.length) return doubt(t`Its namespace has not gone, so it may be alive in Helm's SQL driver.`);

  const adopted = items.find(isGitOpsManaged);
  if (adopted) return doubt(t`Argo CD or Flux has deployed ${fullName(adopted)} too.`);
  const exclusive = await servingOnly(reader, namespace, items);
  const used = items.find((item) => !exclusive.includes(item));
  if (used) return doubt(t`Something else may use ${fullName(used)}.`);
  const ticked = items.map(await reader.once(readWhyTicked)).find((why) => why);
  return ticked ? stays(ticked) : { standing: 'unused' };
}
