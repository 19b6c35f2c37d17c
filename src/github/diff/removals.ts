import { groupBy, uniqueBy } from '../../collections.ts';
import { type Discovery, typeOfKind } from '../../kube/api/discovery.ts';
import { groupOf, typeName } from '../../kube/objects.ts';
import { excerpt } from '../../text/redact.ts';
import { flatten, type Text, t } from '../../text/text.ts';
import { identityOf, type Opaque } from './change.ts';
import type { Diff, Source } from './compare.ts';
import type { ManifestObject } from './manifests.ts';

interface Removals {
  removed: { type: string; name: string; namespace?: string }[];
  /** What may have been removed too. It is named and never guessed at. */
  undetermined: Text[];
}

/** Whether a change takes anything away, as far as that can be told without a cluster. */
export function removesAnything({ before, after, opaque }: Diff): boolean {
  const kept = new Set(after.flatMap(({ objects }) => objects.map(identityOf)));
  const unclearIn = (side: Source[]) =>
    groupBy(
      side.flatMap(({ unclearKinds }) => unclearKinds),
      (kind) => kind,
    );
  const stillUnclear = unclearIn(after);
  const unreadableIn = (side: Source[]) => side.filter(({ mayHoldAnything }) => mayHoldAnything).length;
  return (
    opaque.some(({ isRemoved }) => isRemoved) ||
    before.some(({ objects }) => objects.some((object) => !kept.has(identityOf(object)))) ||
    unreadableIn(before) > unreadableIn(after) ||
    [...unclearIn(before)].some(([kind, files]) => files.length > (stillUnclear.get(kind)?.length ?? 0))
  );
}

/** The objects whose manifests a change removes, less those that only moved. */
export function removalsIn(diff: Diff, discovery: Discovery, defaultNamespace?: string): Removals {
  const place = (object: ManifestObject) => {
    const served = typeOfKind(discovery, object.group, object.kind);
    const namespace = served?.namespaced ? (object.namespace ?? defaultNamespace) : undefined;
    return served ? [{ ...object, type: typeName(served), namespaced: served.namespaced, namespace }] : [];
  };
  const key = (type: string, name: string, namespace?: string) => `${type}/${name}/${namespace ?? ''}`;
  const remaining = diff.after.flatMap(({ objects }) => objects.flatMap(place));
  const kept = new Set(remaining.map(({ type, name, namespace }) => key(type, name, namespace)));
  const unclear = new Set(diff.after.flatMap(({ unclearKinds }) => unclearKinds));
  const mayBeAnywhere = diff.after.some(({ mayHoldAnything }) => mayHoldAnything);
  const removed: Removals['removed'] = [];
  const undetermined = diff.opaque.map(aboutOpaque);
  if (diff.isPartial) undetermined.push(t`Not every kustomization was read, and the others may use the same files.`);

  function doubtAbout({ kind, type, name, namespace, namespaced }: ReturnType<typeof place>[number]) {
    if (namespaced && !namespace) return t`its namespace is not written. Give it with ${'/unstick -n NAMESPACE'}`;
    if (kept.has(key(type, name))) return t`it may have moved to a manifest that has no namespace`;
    if (mayBeAnywhere) return t`it may have moved into a file that cannot be read`;
    return unclear.has(kind) ? t`it may have moved into a template` : undefined;
  }

  for (const { path, objects, unclearKinds, mayHoldAnything, doubt: aboutFile } of diff.before) {
    if (mayHoldAnything) undetermined.push(t`${path}: it cannot be read as manifests.`);
    else if (unclearKinds.length) undetermined.push(t`${path}: it is a template, or its names are generated.`);
    for (const { kind, name, group } of objects.filter((object) => !place(object).length)) {
      const silent = discovery.failed.find((apiVersion) => groupOf(apiVersion) === group);
      if (silent) undetermined.push(t`${kind} ${name} in ${path}: ${silent} is not answering.`);
    }
    for (const object of objects.flatMap(place)) {
      const { kind, type, name, namespace } = object;
      if (kept.has(key(type, name, namespace))) continue;
      const doubt = aboutFile ?? doubtAbout(object);
      if (doubt) undetermined.push(t`${kind} ${name} in ${path}: ${doubt}.`);
      else removed.push({ type, name, namespace });
    }
  }
  return {
    removed: uniqueBy(removed, (object) => JSON.stringify(object)),
    undetermined: uniqueBy(undetermined, flatten),
  };
}

const aboutOpaque = ({ path, entry }: Opaque): Text =>
  t`${entry ? t`${excerpt(entry)} in ` : []}${path}: only a tool can tell which objects it makes.`;
