import { type Discovery, typeOfKind } from '../../cluster/discovery.ts';
import { uniqueBy } from '../../data/collections.ts';
import { groupOf, typeName } from '../../kubernetes/objects.ts';
import { type Text, t } from '../../text/text.ts';
import type { ChangedFile, Diff } from './diff.ts';
import type { ManifestObject } from './manifests.ts';

interface Removals {
  removed: { type: string; name: string; namespace?: string }[];
  /** What may have been removed too. It is named and never guessed at. */
  undetermined: Text[];
}

/** The objects whose manifests a change removes, less those that only moved. */
export function removalsIn({ files, opaque }: Diff, discovery: Discovery, defaultNamespace?: string): Removals {
  const place = (object: ManifestObject) => {
    const served = typeOfKind(discovery, object.group, object.kind);
    const namespace = served?.namespaced ? (object.namespace ?? defaultNamespace) : undefined;
    return served ? [{ ...object, type: typeName(served), namespaced: served.namespaced, namespace }] : [];
  };
  const key = (type: string, name: string, namespace?: string) => `${type}/${name}/${namespace ?? ''}`;
  const remaining = files.flatMap(({ after }) => after.objects.flatMap(place));
  const kept = new Set(remaining.map(({ type, name, namespace }) => key(type, name, namespace)));
  const unclear = new Set(files.flatMap(({ after }) => after.unclearKinds));
  const removed: Removals['removed'] = [];
  const undetermined = opaque.map((path) => t`${path}: only a tool can tell which objects it makes.`);

  for (const { path, before, kustomization } of files) {
    if (before.unclearKinds.length) undetermined.push(t`${path}: it is a template, or its names are generated.`);
    for (const { kind, name, group } of before.objects.filter((object) => !place(object).length)) {
      const silent = discovery.failed.find((apiVersion) => groupOf(apiVersion) === group);
      if (silent) undetermined.push(t`${kind} ${name} in ${path}: ${silent} is not answering.`);
    }
    for (const { kind, type, name, namespace, namespaced } of before.objects.flatMap(place)) {
      if (kept.has(key(type, name, namespace))) continue;
      const doubt =
        kustomizeDoubt(kustomization, namespace) ??
        (namespaced && !namespace
          ? t`its namespace is not written. Give it with ${'/unstick -n NAMESPACE'}`
          : kept.has(key(type, name))
            ? t`it may have moved to a manifest that has no namespace`
            : (unclear.has(kind) || unclear.has('*')) && t`it may have moved into a template`);
      if (doubt) undetermined.push(t`${kind} ${name} in ${path}: ${doubt}.`);
      else removed.push({ type, name, namespace });
    }
  }
  return { removed: uniqueBy(removed, (object) => JSON.stringify(object)), undetermined };
}

/** A patch looks like a whole manifest, and removing it removes no object. */
function kustomizeDoubt(kustomization: ChangedFile['kustomization'], namespace?: string): Text | undefined {
  if (!kustomization) return undefined;
  if (!kustomization.lists) return t`its kustomization does not list it as a resource, so it may be a patch`;
  const moves = namespace && kustomization.namespace && kustomization.namespace !== namespace;
  return kustomization.rewritesNames || moves ? t`its kustomization changes names or namespaces` : undefined;
}
