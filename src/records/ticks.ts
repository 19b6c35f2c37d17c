import type { Kube } from '../kube/api/client.ts';
import { tolerate } from '../kube/api/errors.ts';
import { getObject, objectPath } from '../kube/api/requests.ts';
import { ConfigMaps } from '../kube/builtins.ts';
import { dig } from '../text/json.ts';
import { atHome, createAtHome, homeMetadata } from './home.ts';

// What was found has no run in whose record a tick could be noted. Each key is a leftover's id.

const ref = atHome(ConfigMaps, 'ticks');

export const readTicks = async (kube: Kube): Promise<Set<string>> =>
  new Set(Object.keys(dig(await getObject(kube, ref), 'data') ?? {}));

/** A merge patch leaves the ticks of others alone. */
export async function writeTicks(kube: Kube, ticked: { id: string; what: string }[], by: string): Promise<void> {
  const at = new Date(kube.now()).toISOString();
  const data = Object.fromEntries(ticked.map(({ id, what }) => [id, JSON.stringify({ what, by, at })]));
  if (await createAtHome(kube, ref, { metadata: homeMetadata(ref, 'ticks'), data }).catch(tolerate(409))) return;
  await kube.text({ method: 'PATCH', path: objectPath(ref), body: { data } });
}
