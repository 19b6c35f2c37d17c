import { scanView } from '../../render/scan.ts';
import { scan } from '../../workflow/scan.ts';
import { withCluster } from '../cluster.ts';
import { resolveGone } from '../incident/from-scan.ts';
import { incidentList } from '../incident/views.ts';
import { requirePart } from '../people.ts';
import { type Command, printing, type Request, reply } from '../request.ts';
import { chooseCluster } from '../terms.ts';

export async function scanCluster(request: Request, command: Command<'scan'>): Promise<void> {
  const terms = chooseCluster(request.terms, command.cluster);
  await requirePart(request, terms, 'requesters');
  const options = printing(request.terms, terms.cluster);
  await withCluster(request.settings, terms, async (cluster) => {
    const found = await scan(cluster);
    const resolved = await resolveGone(request.repository, cluster, found, options);
    await reply(
      request,
      [...scanView(found), ...incidentList('Resolved, since the target has gone', resolved)],
      options,
    );
  });
}
