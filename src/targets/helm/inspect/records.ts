import { flatMapAsync } from '../../../collections.ts';
import { releaseNameOf } from '../../../controllers/helm/marks.ts';
import { decodeRecord, labelledRevision } from '../../../controllers/helm/record.ts';
import type { Revision } from '../../../controllers/helm/stored.ts';
import { isUninstallStatus, type PackedRelease, packer } from '../../../controllers/helm/stored.ts';
import { eachManifest, listObjects } from '../../../kube/api/list.ts';
import { ConfigMaps, Secrets } from '../../../kube/builtins.ts';
import { type Item, type Manifest, managersOf, toItem } from '../../../kube/objects.ts';
import type { Reader } from '../../../kube/reader/reader.ts';

export interface Decoded {
  revision: Revision;
  stored?: PackedRelease;
}

/** The records in one namespace that carry these labels, from both storage drivers. */
export const findRecords = (reader: Reader, namespace: string, labelSelector: string): Promise<Item[]> =>
  flatMapAsync([Secrets, ConfigMaps], async (type) => {
    const { kube } = reader.cluster;
    const items = await listObjects(kube, type, { namespace, labelSelector }, (manifest) => toItem(type, manifest));
    return items.filter(releaseNameOf);
  });

export const hasRecords = async (reader: Reader, name: string, namespace: string): Promise<boolean> =>
  (await findRecords(reader, namespace, `owner=helm,name=${name}`)).length > 0;

export const tillerRecords = async (reader: Reader, name: string, home: string): Promise<Decoded[]> =>
  decodeRecords(reader, await findRecords(reader, home, `OWNER=TILLER,NAME=${name}`));

/** Where the records of one release say that it is installed. One revision speaks for them all. */
export const claimedNamespace = (records: Decoded[]): string | undefined =>
  records.findLast(({ stored }) => stored)?.stored?.namespace;

/**
 * When an uninstall began. By a clock that is ahead, that would seem to be after the restore which undid it. So the
 * API server's own time of the write bounds it, and a record that was created with that content is a copy.
 */
function uninstalledAt({ createdAt }: Item, manifest: Manifest, claimed: number): number {
  const [writer] = managersOf(manifest, 'f:data', 'f:release');
  const written = Date.parse(writer?.time ?? '');
  // The server counts whole seconds.
  if (!(claimed >= written + 1000)) return claimed;
  return written === createdAt ? createdAt - 1 : written;
}

/** Oldest first. The body's revision and status decide; the labels stand in only for a body that is undecodable. */
export async function decodeRecords(reader: Reader, items: Item[]): Promise<Decoded[]> {
  const decoded: Decoded[] = [];
  const pack = packer();
  await eachManifest(reader.cluster.kube, items, (item, manifest) => {
    const labelled = labelledRevision(item);
    const stored = decodeRecord(item, manifest);
    if ('undecodable' in stored) return void decoded.push({ revision: { ...labelled, ...stored } });
    const claimed = stored.changedAt || labelled.changedAt;
    const changedAt = isUninstallStatus(stored.status) ? uninstalledAt(item, manifest, claimed) : claimed;
    decoded.push({
      revision: { ...labelled, number: stored.version, status: stored.status, changedAt },
      stored: pack(stored),
    });
  });
  return decoded.sort((a, b) => a.revision.number - b.revision.number);
}
