import { DaemonSets, Deployments, Pods, StatefulSets } from '../../kubernetes/builtins.ts';
import { type Item, is } from '../../kubernetes/objects.ts';
import { decodable, take } from '../../model/reading.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { everything } from '../reads/contents.ts';
import type { Reader } from '../reads/reader.ts';
import { controllerFinder } from './find.ts';
import { byController, finalizerHolds } from './held.ts';

/** The controllers of this many pairs of finalizer and type are looked for. */
const MOST_CONTROLLERS = 500;

export const isWorkload = (item: Item) => [Deployments, StatefulSets, DaemonSets, Pods].some((type) => is(item, type));

/**
 * An inspection looks for the controllers of what its targets wait for. This looks for those of all else that is
 * `going` and, if a workload goes, of everything in the cluster, since that workload may be one of them.
 */
export async function controllersBeyond(reader: Reader, known: Snapshot['controllers'], going: Item[]) {
  const unread: string[] = [];
  const isWide = going.some(isWorkload);
  const items = isWide
    ? take(decodable(await everything(reader)), (gaps) => unread.push(...gaps.unreadable.map(({ type }) => type)))
    : going;
  const holds = finalizerHolds(items);
  const kinds = byController(holds);
  if (!kinds.length) return { holds, controllers: known, unread };

  const find = await reader.once(controllerFinder);
  const found = await Promise.all(
    kinds.slice(0, MOST_CONTROLLERS).map(async ({ key, finalizer, items }) => {
      const controller = await find(finalizer, items);
      unread.push(...controller.unread);
      return [key, controller] as const;
    }),
  );
  unread.push(...kinds.slice(MOST_CONTROLLERS).map(({ key }) => key));
  return { holds, controllers: new Map([...known, ...found]), unread };
}
