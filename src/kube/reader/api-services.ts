import type { UnavailableApi } from '../../engine/snapshot.ts';
import { excerpt } from '../../text/redact.ts';
import { Services } from '../builtins.ts';
import { isAbsent, type Reading, readingOf, refine } from '../reading.ts';
import { apiVersionServedBy, availability } from './extensions.ts';
import type { Reader } from './reader.ts';

/** A Service that could not be read is not known to be missing. */
export const serviceIsMissing = async (reader: Reader, namespace = '', name = ''): Promise<boolean> =>
  isAbsent(await reader.get({ type: Services, namespace, name }));

export async function unavailableApis(reader: Reader): Promise<Reading<UnavailableApi>> {
  const { extensions, discovery } = reader;
  if (!extensions.complete) return refine(extensions, () => []);
  const down = extensions.items.filter(({ body }) => discovery.down.includes(apiVersionServedBy(body)));
  return readingOf(
    await Promise.all(
      down.map(async ({ item, body }) => {
        const { namespace, name } = body.spec?.service ?? {};
        const available = availability(body);
        return {
          item,
          service: `${namespace}/${name}`,
          dead: await serviceIsMissing(reader, namespace, name),
          message: excerpt((available?.status === 'False' && available.message) || 'its discovery is stale'),
        };
      }),
    ),
  );
}
