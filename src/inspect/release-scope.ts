import { Namespaces } from '../model/builtins.ts';
import { flatMapAsync, unique } from '../model/collections.ts';
import { is } from '../model/objects.ts';
import { TILLER_HOME } from '../model/release.ts';
import type { Scope } from '../model/snapshot.ts';
import type { ReleaseTarget } from '../model/target.ts';
import { helmReleasesOf } from './flux.ts';
import { emptyScope, gatherer } from './members.ts';
import type { Reader } from './reader.ts';
import { lastingHooks, releaseHooks } from './release-hooks.ts';
import { releaseObjects } from './release-objects.ts';
import { decodeRecords, findRecords } from './release-records.ts';

async function recordsOf(reader: Reader, { name, namespace, tillerNamespace }: ReleaseTarget) {
  const homes = tillerNamespace ? [tillerNamespace] : unique([TILLER_HOME, namespace]);
  const read = async (where: string, labels: string) => decodeRecords(reader, await findRecords(reader, where, labels));
  const [helm, tiller] = await Promise.all([
    read(namespace, `owner=helm,name=${name}`),
    flatMapAsync(homes, async (home) => {
      const records = await read(home, `OWNER=TILLER,NAME=${name}`);
      // A name is unique within one Tiller, so one revision tells where they all point.
      const claimed = records.findLast(({ stored }) => stored)?.stored?.namespace;
      return claimed === namespace || (claimed === undefined && tillerNamespace) ? records : [];
    }),
  ]);
  return { helm, tiller };
}

export async function releaseScope(reader: Reader, index: number, asked: ReleaseTarget, previous?: Scope) {
  // These reads are needed later, and overlap with decoding. A failure surfaces where they are awaited.
  if (previous) reader.expect(objectsOf(previous));
  else if (!asked.unlock) reader.sweep({ namespace: asked.namespace }).catch(() => undefined);
  const { helm, tiller } = await recordsOf(reader, asked);
  const migrated = helm.length > 0 && tiller.length > 0;
  // After a migration the objects are the new release's. Naming Tiller's namespace asks for Tiller's release alone.
  const onlyTiller = asked.tillerNamespace !== undefined;
  const current = helm.length && !onlyTiller ? helm : tiller;
  const records = onlyTiller ? tiller : [...tiller, ...helm];
  const latest = current.at(-1);
  const uids = records.map(({ revision }) => revision.item.uid);
  const target = { ...asked, records: asked.records ?? uids };
  const scope = emptyScope(index, target);
  if (latest && !uids.some((uid) => target.records.includes(uid))) {
    return Object.assign(scope, { successor: latest.revision.item });
  }

  const status = latest?.revision.status;
  const hasObjects = !target.unlock && !(onlyTiller && helm.length) && status !== 'uninstalled';
  // Once this run has purged the records, the inspection before knows what they named.
  const purged = !latest && previous !== undefined;
  const lacksManifest = latest ? current.some(({ stored }) => !stored) : !purged;
  const [{ doomed, ...sorted }, hooks, lasting] = await Promise.all([
    releaseObjects(
      reader,
      scope,
      target,
      hasObjects ? current : [],
      hasObjects && lacksManifest && !onlyTiller && !latest?.revision.tiller,
    ),
    hasObjects && latest ? releaseHooks(reader, latest, target.namespace) : [],
    hasObjects ? lastingHooks(reader, current, target) : [],
  ]);
  sorted.kept.push(...lasting.map((item) => ({ item, why: 'hook' as const })));
  scope.release = { ...sorted, revisions: records.map((r) => r.revision), latest: latest?.revision, migrated, hooks };
  if (status === 'uninstalling' || status === 'uninstalled') scope.since = latest?.revision.changedAt;
  else if (purged) scope.since = previous.since;

  const gather = gatherer(reader, scope, previous);
  for (const { revision } of records) gather.add(revision.item, 'record');
  for (const item of [...doomed, ...(purged ? await stillThere(reader, previous) : [])]) {
    const isHome = is(item, Namespaces) && item.name === target.namespace;
    if (isHome && target.keepHistory) sorted.kept.push({ item, why: 'history' });
    else gather.add(item, 'target');
  }
  if (purged) scope.release.unproven = new Set([...sorted.unproven, ...(previous.release?.unproven ?? [])]);
  await gather.finish();
  const manager = (await helmReleasesOf(reader, target)).find(({ deletedAt }) => deletedAt === undefined);
  if (manager && !target.unlock) scope.recreator = { item: manager, by: 'Flux' };
  return scope;
}

const objectsOf = ({ members }: Scope) => members.flatMap(({ role, item }) => (role === 'target' ? item : []));

const stillThere = (reader: Reader, previous: Scope) =>
  flatMapAsync(objectsOf(previous), async (item) =>
    (await reader.get(item)).items.filter(({ uid }) => uid === item.uid),
  );
