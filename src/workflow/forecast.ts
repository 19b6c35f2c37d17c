import { isNeverPrunedByArgo } from '../catalogue/argo-cd.ts';
import { isNeverPrunedByFlux } from '../catalogue/flux.ts';
import type { TargetRequest } from '../commands/target.ts';
import { flatMapAsync, groups } from '../data/collections.ts';
import type { Reader } from '../inspect/reads/reader.ts';
import { refKey } from '../kubernetes/objects.ts';
import type { Forecast } from '../model/forecast.ts';
import { seenIn } from '../model/reading.ts';
import { forecastOf } from '../plan/forecast/forecast.ts';
import { fullName } from '../plan/phrases.ts';
import { plan } from '../targets/kinds.ts';
import { t } from '../text/text.ts';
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

  const snapshot = await inspectRequests(reader, requestsForNamed(pruned), { missing: 'skip' }, true);
  const found = forecastOf(snapshot, plan(snapshot, reader.cluster.rules));
  const goingKeys = new Set(snapshot.scopes.flatMap(({ members }) => members.map(({ item }) => refKey(item))));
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
