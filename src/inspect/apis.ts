import type { V1APIService } from '@kubernetes/client-node';
import { ApiServices, isCustom, Services } from '../model/builtins.ts';
import { flatMapAsync } from '../model/collections.ts';
import type { ResourceType } from '../model/objects.ts';
import { excerpt } from '../model/redact.ts';
import type { UnavailableApi } from '../model/snapshot.ts';
import { orNone, type Reader } from './reader.ts';

/** Leaves out the APIServices that the API server keeps for its own groups and for every CRD. */
export const AGGREGATED = { labelSelector: '!kube-aggregator.kubernetes.io/automanaged' };

/** A Service that could not be read is not known to be missing. */
export async function serviceIsMissing(reader: Reader, namespace = '', name = ''): Promise<boolean> {
  const { items, unreadable, corrupt } = await reader.get({ type: Services, namespace, name });
  return items.length + unreadable.length + corrupt.length === 0;
}

/** An APIService can call itself Available while its discovery is stale, and the other way round for a moment. */
export async function unavailableApis(reader: Reader): Promise<UnavailableApi[]> {
  return flatMapAsync(orNone(await reader.whole<V1APIService>(ApiServices, AGGREGATED)), async ({ item, body }) => {
    const { service, group, version } = body.spec ?? {};
    const available = body.status?.conditions?.find(({ type }) => type === 'Available');
    const stale = reader.discovery.failed.includes(`${group}/${version}`);
    if (!service || (available?.status === 'True' && !stale)) return [];
    return [
      {
        item,
        service: `${service.namespace}/${service.name}`,
        dead: await serviceIsMissing(reader, service.namespace, service.name),
        message: excerpt((available?.status === 'False' && available.message) || 'its discovery is stale'),
      },
    ];
  });
}

/** Tells which types an extension server may serve. If that cannot be read, any custom one may. */
export async function aggregatedTypes(reader: Reader): Promise<(type: ResourceType) => boolean> {
  const apis = await reader.whole<V1APIService>(ApiServices, AGGREGATED);
  if (apis instanceof Error) return isCustom;
  const groups = new Set(apis.flatMap(({ body: { spec } }) => (spec?.service ? [spec.group] : [])));
  return ({ group }) => groups.has(group);
}
