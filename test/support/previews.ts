import { conversation, shown } from './conversation.ts';
import { configMap, namespace, uniqueName } from './manifests.ts';

/** The operator's settings that make `STEM-NUMBER` the previews of acme/platform, and delete them unattended. */
export const previewRules = (stem) => ({
  previews: [{ repository: 'acme/platform', namespace: `${stem}-{number}` }],
  autoApprove: [{ namespaces: [`${stem}-*`], allow: ['delete'] }],
});

/** A pull request, and its preview with one ConfigMap. */
export async function openPreview({ admin }, repo, stem, metadata = {}) {
  const pull = repo.openPull('alice');
  const name = `${stem}-${pull}`;
  const created = await admin.create(namespace(name, metadata));
  await admin.create(configMap(name, 'settings'));
  const state = async () => {
    const found = await admin.get(created);
    if (!found) return 'gone';
    return found.metadata.deletionTimestamp ? 'deleting' : 'live';
  };
  return { pull, name, created, state, thread: () => repo.replies(pull).map(({ body }) => shown(body)) };
}

/** A `conversation` whose repository has previews. */
export async function withPreviews(plane, context, options = {}) {
  const stem = uniqueName('pr');
  const world = await conversation(plane, context, {
    ...options,
    cluster: { ...previewRules(stem), ...options.cluster },
  });
  return {
    ...world,
    stem,
    open: (metadata) => openPreview(plane, world.repo, stem, metadata),
    /** Closes a preview's pull request, and resolves to all that unstick has said there. */
    async close({ pull, thread }, ahead = 0) {
      await world.answers(() => world.repo.closePull('carol', pull, ahead), pull);
      return thread();
    },
  };
}
