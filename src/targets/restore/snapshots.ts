import { isA } from '../../backup/saved/kinds.ts';
import { flatMapAsync } from '../../collections.ts';
import { remove } from '../../engine/actions/delete.ts';
import { named } from '../../engine/phrases.ts';
import type { Label, Operation } from '../../engine/plan/finding.ts';
import { restoring } from '../../engine/plan/order/milestones.ts';
import { marks, SnapshotContents, Snapshots } from '../../kube/builtins.ts';
import { markOf } from '../../kube/kept.ts';
import { apiVersionOf, type Manifest, type ResourceType, typeName } from '../../kube/objects.ts';
import { type Found, getWhole } from '../../kube/reader/listing.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { itemsOrThrow } from '../../kube/reading.ts';
import { holdingOf, isReclaimed } from '../../kube/storage.ts';
import { dig, digText } from '../../text/json.ts';
import { t } from '../../text/text.ts';
import type { Import, RestoreScope } from './types.ts';

/**
 * Creating a saved snapshot again would take a new one. So one whose content was kept or retained is imported: it is
 * created from a new content that names the stored snapshot. The snapshot controller refuses the old content for that.
 */
export async function importsAmong(reader: Reader, objects: Manifest[]): Promise<Import[]> {
  const [contents, snapshots] = [SnapshotContents, Snapshots].map((type) => reader.served(typeName(type)));
  if (!contents || !snapshots) return [];
  const read = async (type: ResourceType, name?: string, namespace?: string): Promise<Found | undefined> =>
    name ? itemsOrThrow(await getWhole(reader.cluster, { type, name, namespace }))[0] : undefined;

  return flatMapAsync(
    objects.filter((object) => isA(object, Snapshots)),
    async (saved): Promise<Import[]> => {
      const { name, namespace, uid, labels, annotations, ownerReferences } = saved.metadata;
      const imported = `imported-${uid}`;
      const [live, made, old] = await Promise.all([
        read(snapshots, name, namespace),
        read(contents, imported),
        read(contents, digText(saved, 'status', 'boundVolumeSnapshotContentName')),
      ]);
      if (live && digText(live.body, 'spec', 'source', 'volumeSnapshotContentName') !== imported) return [];
      const source = old && isLeftBy(old, saved) ? old : undefined;
      // A content that an earlier restore made serves only the snapshot that it made too.
      if (made ? !live && holdingOf(made.item, made.body).claim?.uid : !source) return [];

      const volumeSnapshotClassName = dig(saved, 'spec', 'volumeSnapshotClassName');
      const snapshot = {
        apiVersion: saved.apiVersion,
        kind: saved.kind,
        metadata: { name, namespace, uid, labels, annotations, ownerReferences },
        spec: { volumeSnapshotClassName, source: { volumeSnapshotContentName: imported } },
      };
      const content = source ? [contentFor(source, imported, saved)] : [];
      const needed = [
        { type: contents, name: imported },
        { type: snapshots, name, namespace },
      ];
      const replaced = source && markOf(source.body) ? source.item : undefined;
      return [{ saved, objects: [...content, snapshot], needed, replaced }];
    },
  );
}

const handleOf = (content: Manifest) =>
  digText(content, 'status', 'snapshotHandle') ?? digText(content, 'spec', 'source', 'snapshotHandle');

const isLeftBy = ({ item, body }: Found, snapshot: Manifest): boolean =>
  item.deletedAt === undefined &&
  !isReclaimed(item, body) &&
  !!handleOf(body) &&
  holdingOf(item, body).claim?.uid === snapshot.metadata.uid;

/** Of the annotations, the driver needs those that name its credentials. The others are about the old snapshot's end. */
function contentFor({ item, body }: Found, name: string, { metadata }: Manifest): Manifest {
  const annotations = Object.entries(body.metadata.annotations ?? {}).filter(
    ([key]) => key !== marks.kept && !/\/volumesnapshot-being-/.test(key),
  );
  return {
    apiVersion: apiVersionOf(item.type),
    kind: item.type.kind,
    metadata: { name, uid: item.uid, labels: body.metadata.labels, annotations: Object.fromEntries(annotations) },
    spec: Object.assign({}, body.spec, {
      deletionPolicy: markOf(body)?.policy ?? 'Retain',
      source: { snapshotHandle: handleOf(body) },
      volumeSnapshotRef: { name: metadata.name, namespace: metadata.namespace },
    }),
  };
}

/** The saved objects, with what imports a snapshot in that snapshot's place. */
export function withImports(objects: Manifest[], imports: Import[]): Manifest[] {
  const instead = new Map(imports.map((one) => [one.saved, one.objects]));
  return objects.flatMap((object) => instead.get(object) ?? object);
}

const retire: Label = {
  key: 'retire',
  say: (refs) => t`delete the kept ${named(refs)}, which the import replaces. No data goes with that`,
};

/** A kept content still has the policy Retain, so only its object goes. The new content has the policy that it had. */
export const retireContents = ({ imports, index }: RestoreScope): Operation[] =>
  imports.flatMap(({ replaced, needed }) =>
    replaced
      ? { action: remove(replaced), label: retire, needs: [], targets: [index], after: needed.map(restoring.exists) }
      : [],
  );
