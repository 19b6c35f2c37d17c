import { isNeverPrunedByArgo } from '../catalogue/argo-cd.ts';
import { isNeverPrunedByFlux } from '../catalogue/flux.ts';
import type { Cluster } from '../cluster/cluster.ts';
import type { TargetRequest } from '../commands/target.ts';
import { flatMapAsync, groups, unique } from '../data/collections.ts';
import { controllersBeyond, isWorkload } from '../inspect/controllers/beyond.ts';
import { createReader, type Reader } from '../inspect/reads/reader.ts';
import { refKey } from '../kubernetes/objects.ts';
import type { Forecast } from '../model/forecast.ts';
import { seenIn } from '../model/reading.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { abandonments, describe } from '../plan/forecast/abandoned.ts';
import { forecastOf, goingWithMerge } from '../plan/forecast/forecast.ts';
import { fullName } from '../plan/phrases.ts';
import { plan } from '../targets/kinds.ts';
import { list, type Text, t } from '../text/text.ts';
import { inspectRequests } from './propose.ts';

interface Named {
  type: string;
  name: string;
  namespace?: string;
}

export const requestsForNamed = (objects: Named[]): TargetRequest[] =>
  groups(objects, ({ type, namespace }) => `${type} ${namespace}`).map((same) => {
    const { type, namespace } = same[0];
    return { kind: 'named', type, namespace, names: same.map(({ name }) => name) };
  });

/** What happens once these objects' manifests have left Git and they are pruned. It changes nothing. */
export async function forecast(reader: Reader, removed: Named[]): Promise<Forecast> {
  const refs = removed.flatMap((object) => {
    const type = reader.served(object.type);
    return type ? [{ ...object, type, object }] : [];
  });
  reader.expect(refs);
  // A read that fails here is made again below, and then stops the forecast.
  const live = await flatMapAsync(refs, async (ref) => seenIn(await reader.get(ref)));
  const spared = live.filter((item) => isNeverPrunedByArgo(item) || isNeverPrunedByFlux(item));
  const sparedKeys = new Set(spared.map(refKey));
  const pruned = refs.filter((ref) => !sparedKeys.has(refKey(ref))).map(({ object }) => object);

  const inspected = await inspectRequests(reader, requestsForNamed(pruned), { missing: 'skip' });
  const going = goingIn(inspected);
  const { holds, controllers, unread } = await controllersBeyond(reader, inspected.controllers, going);
  const snapshot = { ...inspected, controllers, unordered: true };
  const found = forecastOf(snapshot, plan(snapshot, reader.cluster.rules), holds, unread);

  const goingKeys = new Set(going.map(refKey));
  const staying = spared
    .filter((item) => !goingKeys.has(refKey(item)))
    .map((item) => ({
      key: refKey(item),
      text: t`${fullName(item)} asks not to be pruned, so it stays.`,
      commands: [],
      followUp: false,
    }));
  return { ...found, leaks: [...found.leaks, ...staying] };
}

const goingIn = ({ scopes }: Snapshot) =>
  scopes.flatMap(({ members }) => goingWithMerge(members)).map(({ item }) => item);

/** For a plan, which looks after its own objects: the operators that it deletes while other objects need them. */
export async function stillNeeded(cluster: Cluster, inspected: Snapshot): Promise<Text[]> {
  const going = goingIn(inspected);
  if (!going.some(isWorkload)) return [];
  const { holds, controllers, unread } = await controllersBeyond(
    await createReader(cluster),
    inspected.controllers,
    going,
  );
  const snapshot = { ...inspected, controllers };
  const keys = new Set(going.map(refKey));
  const elsewhere = holds.filter(({ item }) => !keys.has(refKey(item)));
  return [
    ...abandonments(snapshot, elsewhere, keys).map((one) => t`${describe(snapshot, one, keys).headline}.`),
    ...(unread.length
      ? [t`It may remove an operator that is still needed: ${list(unique(unread), 5)} could not be read.`]
      : []),
  ];
}
