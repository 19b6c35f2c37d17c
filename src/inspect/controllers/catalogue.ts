import type { V1ConfigMap } from '@kubernetes/client-node';
import { shipped } from '../../catalogue/shipped.ts';
import { parseRows } from '../../config/catalogue.ts';
import { ConfigMaps } from '../../kubernetes/builtins.ts';
import type { Catalogue } from '../../model/catalogue.ts';
import { HOME_NAMESPACE } from '../../model/rules.ts';
import { expected } from '../../text/problem.ts';
import { t } from '../../text/text.ts';
import { getWhole } from '../reads/listing.ts';
import type { Reader } from '../reads/reader.ts';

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
