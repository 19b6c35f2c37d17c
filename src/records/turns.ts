import type { Kube } from '../kube/api/client.ts';
import type { Cluster } from '../kube/api/cluster.ts';
import { tolerate } from '../kube/api/errors.ts';
import { getObject, objectPath } from '../kube/api/requests.ts';
import { ConfigMaps } from '../kube/builtins.ts';
import { getWhole } from '../kube/reader/listing.ts';
import { permitted, seenIn } from '../kube/reading.ts';
import { dig } from '../text/json.ts';
import { atHome, createAtHome, homeMetadata } from './home.ts';

// When a run last cleared a controller's way, or restarted it. A cleanup can outlast that run, and the next plan must
// not take the controller for one that has sat on the object since its deletion.

const ref = atHome(ConfigMaps, 'turns');
const KEPT = { milliseconds: 7 * 86_400_000, entries: 10_000 };

const entriesOf = (configMap: unknown) =>
  Object.entries(dig(configMap, 'data') ?? {}).map(([key, at]) => [key, Number(at) || 0] as const);

/** Epoch milliseconds by `turnKey`. Undefined if they could not be read, for any reason but the credentials. */
export async function readTurns(cluster: Cluster): Promise<Map<string, number> | undefined> {
  const reading = permitted(await getWhole(cluster, ref));
  return reading.complete ? new Map(entriesOf(seenIn(reading)[0]?.body)) : undefined;
}

/** Begins these turns now. A merge patch leaves those of other runs alone. */
export async function beginTurns(kube: Kube, keys: string[]): Promise<void> {
  const now = kube.now();
  const begun = Object.fromEntries(keys.slice(0, KEPT.entries).map((key) => [key, String(now)]));
  const stored = await getObject(kube, ref);
  const manifest = { metadata: homeMetadata(ref, 'turns'), data: begun };
  if (!stored && (await createAtHome(kube, ref, manifest).catch(tolerate(409)))) return;
  const over = entriesOf(stored)
    .sort((a, b) => b[1] - a[1])
    .filter(([, at], index) => now - at > KEPT.milliseconds || index + keys.length >= KEPT.entries);
  const data = { ...Object.fromEntries(over.map(([key]) => [key, null])), ...begun };
  await kube.text({ method: 'PATCH', path: objectPath(ref), body: { data } });
}
