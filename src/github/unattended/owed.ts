import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { Person } from '../../engine/approval/types.ts';
import { unattendedId, unattendedRecords } from '../../engine/run/unattended.ts';
import type { Cluster } from '../../kube/api/cluster.ts';
import { tolerate } from '../../kube/api/errors.ts';
import { listObjects } from '../../kube/api/list.ts';
import { deleteObject, getObject, METADATA } from '../../kube/api/requests.ts';
import { ConfigMaps } from '../../kube/builtins.ts';
import { type Item, toItem } from '../../kube/objects.ts';
import { atHome, createAtHome, homeMetadata, LIFETIME, ofKind } from '../../records/home.ts';
import { StoredText } from '../../syntax/stored-text.ts';
import { Target } from '../../syntax/target.ts';
import { digText, tryParse } from '../../text/json.ts';
import { expected } from '../../text/text.ts';
import type { RepositoryCluster } from '../cluster.ts';
import type { Repository } from '../repository.ts';

// An unattended run leaves nothing on GitHub until its report. So the cluster keeps a note that the report is owed, from
// before the run until it is posted. Finding those that a crash has left costs no request to GitHub.

const FILE = 'report.json';

/** Where a report belongs, and what it needs that the runs' records lack. */
const OwedReport = z.object({
  version: z.literal(1),
  key: z.string(),
  repository: z.string(),
  thread: z.number(),
  requesters: z.array(Person),
  closedAt: z.string().optional(),
  only: z.string().optional(),
  targets: z.array(Target),
  cautions: z.array(StoredText),
});
export type OwedReport = z.infer<typeof OwedReport>;

/** It survives a rename. Two GitHub servers can share a cluster, and give out the same ids. */
const identityOf = ({ url, id }: Repository) => `${new URL(url).host}/${id}`;

const refOf = (cluster: Cluster, key: string) => atHome(ConfigMaps, `report-${unattendedId(cluster, key)}`);

async function findNote(cluster: Cluster, key: string): Promise<Item | undefined> {
  const manifest = await getObject(cluster.kube, refOf(cluster, key), METADATA);
  return manifest && toItem(ConfigMaps, manifest);
}

export async function noteOwed(
  { cluster, repository }: RepositoryCluster,
  owed: Omit<OwedReport, 'version' | 'repository'>,
): Promise<void> {
  const ref = refOf(cluster, owed.key);
  const data = { [FILE]: JSON.stringify({ version: 1, repository: identityOf(repository), ...owed }) };
  await createAtHome(cluster.kube, ref, { metadata: homeMetadata(ref, 'report'), data }).catch(tolerate(409));
}

/** A note that stays does no harm: the next scan finds the report posted, and clears it then. */
export async function clearOwed(cluster: Cluster, key: string): Promise<void> {
  await findNote(cluster, key)
    .then((note) => note && deleteObject(cluster.kube, note))
    .catch(expected);
}

/** Those of one repository. A newer unstick's are left to it. */
export async function listOwed({ cluster, repository }: RepositoryCluster): Promise<OwedReport[]> {
  const notes = await listObjects(cluster.kube, ConfigMaps, { ...ofKind('report'), whole: true }, (manifest) =>
    OwedReport.safeParse(tryParse(digText(manifest, 'data', FILE) ?? '')),
  );
  return notes.flatMap(({ data }) => (data?.repository === identityOf(repository) ? [data] : []));
}

/**
 * Where a report stands. `in hand`: a live process is at work on it, or has posted it meanwhile. Only a further sign of
 * life tells such a process from one that was killed a moment ago, so this can take as long as a sign of life counts.
 */
export async function stateOfReport(cluster: Cluster, key: string): Promise<'not owed' | 'in hand' | 'abandoned'> {
  let firstSign: number | undefined;
  for (;;) {
    const signs = (await unattendedRecords(cluster, key)).map(({ aliveAt }) => aliveAt || 0);
    const note = await findNote(cluster, key);
    if (!note) return firstSign === undefined ? 'not owed' : 'in hand';
    const sign = Math.max(note.createdAt, ...signs);
    firstSign ??= sign;
    if (sign !== firstSign) return 'in hand';
    // A time far in the future, which a wrong clock can write, is not waited for.
    if (Math.abs(cluster.kube.now() - sign) >= LIFETIME) return 'abandoned';
    await sleep(1000);
  }
}
