import { flatMapAsync } from '../../collections.ts';
import { lacksPermission } from '../../kube/api/errors.ts';
import { ConfigMaps, marks, Policies } from '../../kube/builtins.ts';
import { type Ref, typeName } from '../../kube/objects.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { seenIn } from '../../kube/reading.ts';
import { holdingOf, storageKinds } from '../../kube/storage.ts';
import { dryRun } from '../actions/dry-run.ts';
import type { NamespaceLimit } from '../snapshot.ts';

/** No limit may cover this namespace. */
const OUTSIDE: Ref = { type: ConfigMaps, namespace: 'default', name: 'unstick-probe' };

/** The patterns of the policy from `init --namespaces`, if one holds for these credentials. Use it through `reader.once`. */
export async function limitingPatterns(reader: Reader): Promise<string[] | undefined> {
  const { kube } = reader.cluster;
  const type = reader.served(typeName(Policies));
  // Credentials that cannot list policies have none of unstick's roles.
  const policies = seenIn(type ? await reader.whole(type) : { complete: true, items: [] }).flatMap(({ item, body }) => {
    const patterns = body.metadata.annotations?.[marks.namespaces]?.split(',');
    return patterns ? [{ item, patterns }] : [];
  });
  const [first] = policies;
  if (!first) return undefined;
  const { error } = await dryRun(kube, { verb: 'CREATE', ref: OUTSIDE });
  if (!error) return undefined;
  const denying = policies.find(({ item }) => error.raw.message.includes(`Policy '${item.name}'`));
  if (denying || lacksPermission(error)) return denying?.patterns;
  // A webhook answered before the policy could. None is asked about a write to the policy, which only full rights allow.
  const edit = await dryRun(kube, { verb: 'UPDATE', ref: first.item });
  return edit.error && lacksPermission(edit.error) ? first.patterns : undefined;
}

export async function readNamespaceLimit(reader: Reader): Promise<NamespaceLimit | undefined> {
  const patterns = await reader.once(limitingPatterns);
  if (!patterns) return undefined;
  // A volume that cannot be read is not known to be inside.
  const volumes = await flatMapAsync(storageKinds, async ({ data }) => {
    const type = reader.served(typeName(data));
    return type ? seenIn(await reader.whole(type)) : [];
  });
  const claimedIn = new Map(volumes.map(({ item, body }) => [item.uid, holdingOf(item, body).claim?.namespace]));
  return { patterns, claimedIn };
}
