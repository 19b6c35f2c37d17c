import { flatMapAsync, groups, unique } from '../../collections.ts';
import { serviceCallers } from '../../engine/graph/edges/services.ts';
import { ApiServices, Services } from '../../kube/builtins.ts';
import { is } from '../../kube/objects.ts';
import { isAbsent, merge, refine, seenIn } from '../../kube/reading.ts';
import { list, t } from '../../text/text.ts';
import { wholeObject } from '../check.ts';
import { type FindLeftovers, judged, judgeEach } from './finder.ts';

/** Webhook configurations and APIServices whose Service has gone. One that is merely down is a scan's hazard. */
export const deadCallers: FindLeftovers = async (reader) => {
  const references = await reader.once(serviceCallers);
  const calls = await flatMapAsync(seenIn(references), async ({ item, namespace, name }) =>
    name
      ? [{ item, service: `${namespace}/${name}`, found: await reader.get({ type: Services, namespace, name }) }]
      : [],
  );
  const dead = groups(
    calls.filter(({ found }) => isAbsent(found)),
    ({ item }) => item.uid,
  ).map(async (same) => {
    const services = unique(same.map(({ service }) => service));
    return refine(await wholeObject(reader, same[0].item), (all) => all.map((found) => ({ ...found, services })));
  });
  const gaps = refine(merge<unknown>([references, ...calls.map(({ found }) => found)]), () => []);
  return judgeEach(merge([gaps, ...(await Promise.all(dead))]), ({ item, body, services }) =>
    judged(
      reader,
      is(item, ApiServices) ? 'apiservice' : 'webhook',
      { item, body },
      t`This ${item.type.kind} calls the Service ${list(services)}, which does not exist.`,
    ),
  );
};
