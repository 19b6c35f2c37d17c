import type { V1ConfigMap } from '@kubernetes/client-node';
import { HOME_NAMESPACE } from '../../config/rules.ts';
import { ConfigMaps } from '../../kube/builtins.ts';
import { getWhole } from '../../kube/reader/listing.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { expected, t } from '../../text/text.ts';
import { parseRows } from './parse.ts';
import cloudResources from './rows/cloud-resources.json' with { type: 'json' };
import data from './rows/data.json' with { type: 'json' };
import gitops from './rows/gitops.json' with { type: 'json' };
import machines from './rows/machines.json' with { type: 'json' };
import network from './rows/network.json' with { type: 'json' };
import platforms from './rows/platforms.json' with { type: 'json' };
import storage from './rows/storage.json' with { type: 'json' };
import workloads from './rows/workloads.json' with { type: 'json' };
import type { Catalogue, OperatorRow } from './types.ts';

/** A test checks these against the schema, so that no run has to. */
export const shipped = [
  cloudResources,
  data,
  gitops,
  machines,
  network,
  platforms,
  storage,
  workloads,
].flat() as OperatorRow[];

const NAME = 'operators';

/** The users' rows, then the shipped ones. Use it through `reader.once`. */
export async function readCatalogue({ cluster }: Pick<Reader, 'cluster'>): Promise<Catalogue> {
  const reading = await getWhole(cluster, { type: ConfigMaps, name: NAME, namespace: HOME_NAMESPACE });
  const configMap = t`The ConfigMap ${NAME} in ${HOME_NAMESPACE}`;
  if (!reading.complete) {
    const why = reading.unreadable[0]?.message ?? '';
    return {
      operators: shipped,
      unread: t`${configMap}, which may describe your own operators, cannot be read: ${why}.`,
    };
  }
  try {
    const rows = reading.items.flatMap(({ body }) => parseRows(body as V1ConfigMap));
    return { operators: [...rows.map((row) => ({ ...row, custom: true as const })), ...shipped] };
  } catch (error) {
    const edit = `kubectl edit configmap ${NAME} -n ${HOME_NAMESPACE}`;
    const unread = t`${configMap} cannot be used. ${expected(error).text} To correct it: ${edit}`;
    return { operators: shipped, invalid: true, unread };
  }
}
