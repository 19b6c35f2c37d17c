import { Namespaces } from '../../kubernetes/builtins.ts';
import type { Item } from '../../kubernetes/objects.ts';
import type { Breakage, Finalized } from '../../model/breakage.ts';
import { type Reading, seenIn, take, type Unreadable } from '../../model/reading.ts';
import { unavailableApis } from '../admission/apis.ts';
import { readCatalogue } from '../controllers/catalogue.ts';
import { controllerFinder } from '../controllers/find.ts';
import { byController, finalizerHolds } from '../controllers/held.ts';
import type { Reader } from '../reads/reader.ts';
import { deadConversions } from './conversion.ts';
import { deadWebhooks } from './webhooks.ts';

/** Reads what may make a later deletion hang. `everything` is a sweep of the whole cluster. */
export async function readBreakage(reader: Reader, everything: Reading): Promise<Breakage> {
  const unreadable: Unreadable[] = [];
  const items = take(everything, (gaps) => unreadable.push(...gaps.unreadable));
  const live = items.filter(({ deletedAt }) => deletedAt === undefined);
  const [apis, webhooks, conversions, finalized, catalogue] = await Promise.all([
    reader.once(unavailableApis),
    deadWebhooks(reader, live),
    deadConversions(reader, items, unreadable),
    readFinalized(reader, live),
    reader.once(readCatalogue),
  ]);
  // What could not be listed here is a gap of the sweep too, and is reported with it.
  return { apis: seenIn(apis), ...webhooks, conversions, finalized, catalogue };
}

async function readFinalized(reader: Reader, live: Item[]): Promise<Finalized[]> {
  const bodies = new Map(seenIn(await reader.whole(Namespaces)).map(({ item, body }) => [item.uid, body]));
  const holds = finalizerHolds(live, bodies);
  if (!holds.length) return [];
  const find = await reader.once(controllerFinder);
  return Promise.all(
    byController(holds).map(async ({ finalizer, items }) => ({
      finalizer,
      items,
      controller: await find(finalizer, items),
    })),
  );
}
