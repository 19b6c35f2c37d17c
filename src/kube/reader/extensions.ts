import type { V1APIService } from '@kubernetes/client-node';
import { unique } from '../../collections.ts';
import type { Cluster } from '../api/cluster.ts';
import { type Discovery, discover } from '../api/discovery.ts';
import { ApiServices, isCustom } from '../builtins.ts';
import { apiVersionOf, groupOf } from '../objects.ts';
import { narrow, type Reading, readingOf, type Unreadable } from '../reading.ts';
import { listWhole } from './listing.ts';

/** Leaves out the APIServices that the API server keeps for its own groups and for every CRD. */
const NOT_AUTOMATIC = { labelSelector: '!kube-aggregator.kubernetes.io/automanaged' };

export const apiVersionServedBy = ({ spec }: V1APIService): string => `${spec?.group}/${spec?.version}`;

export const availability = ({ status }: V1APIService) => status?.conditions?.find(({ type }) => type === 'Available');

/** Discovery, with what the APIServices add: which types an extension server has, and which servers are down. */
export async function discoverWithExtensions(cluster: Cluster) {
  const [{ types, failed, down: stale }, apiServices] = await Promise.all([
    discover(cluster.kube),
    listWhole<V1APIService>(cluster, ApiServices, NOT_AUTOMATIC),
  ]);
  const extensions = narrow(apiServices, ({ body }) => body.spec?.service);
  const known = extensions.complete ? extensions.items.map(({ body }) => body) : undefined;
  // An APIService can call itself Available while its discovery fails, and the other way round for a moment.
  const unavailable = (known ?? [])
    .filter((api) => availability(api)?.status !== 'True' || failed.includes(apiVersionServedBy(api)))
    .map(apiVersionServedBy);
  const down = unique([...stale, ...unavailable]);
  const discovery: Discovery = {
    types: types
      .filter((type) => !down.includes(apiVersionOf(type)))
      .map((type) => ({
        ...type,
        aggregated: known?.some(({ spec }) => spec?.group === type.group) ?? isCustom(type),
      })),
    failed: unique([...down, ...failed]),
    down,
  };
  return { discovery, extensions };
}

export const removedApi = (type: string): Unreadable => ({
  type,
  reason: 'error',
  message: 'its APIService was removed, and its server may still hold the objects',
});

/** The groups that could not be discovered, or only the given one. */
export const undiscovered = ({ failed, down }: Discovery, group?: string): Unreadable[] =>
  failed
    .filter((type) => group === undefined || groupOf(type) === group)
    .map((type) =>
      down.includes(type)
        ? { type, reason: 'unavailable', message: 'its APIService is not answering' }
        : { type, reason: 'error', message: 'its discovery failed' },
    );

/** A type that is not served has no objects, unless its group could not be discovered. */
export const unservedIn = (discovery: Discovery, group: string): Reading<never> =>
  readingOf([], undiscovered(discovery, group));
