import { isHelmHook } from '../../controllers/helm/marks.ts';
import { decodeRecord, withStatus } from '../../controllers/helm/record.ts';
import { isPendingStatus, type ReleaseStatus } from '../../controllers/helm/stored.ts';
import {
  type Action,
  type ActionContext,
  creating,
  type Outcome,
  patchCurrent,
  poll,
  replaceCurrent,
  unlessProtected,
  updating,
} from '../../engine/actions/action.ts';
import { tolerate } from '../../kube/api/errors.ts';
import { follow } from '../../kube/api/list.ts';
import { createObject, deleteObject, getObject, METADATA } from '../../kube/api/requests.ts';
import { marks } from '../../kube/builtins.ts';
import { type Item, type Manifest, type Ref, toItem } from '../../kube/objects.ts';
import { Problem, request, t } from '../../text/text.ts';
import { HOOK_TIMEOUT, hookState, isJobOrPod, passedBefore } from './release.ts';

interface HookRun {
  ref: Ref;
  manifest: Manifest;
  digest: string;
  /** The release record that remembers that the hook passed. */
  record: Item;
  /** What shows that an earlier uninstall was undone. The record forgets the hooks that passed for that one. */
  restored?: Item;
  /** An object of the hook's name that is to be awaited or replaced. */
  existing?: { item: Item; replace: boolean };
  deleteOnFailure: boolean;
  /** The request that goes on without hooks. */
  without: string[];
}

export const runHook = (hook: HookRun): Action => ({
  kind: 'run-hook',
  ...creating(hook.ref),
  updates: [hook.record],
  deletes: hook.existing ? [hook.existing.item] : [],
  perform: (context) => perform(context, hook),
});

async function perform(context: ActionContext, hook: HookRun): Promise<Outcome> {
  const { kube } = context;
  const { ref, existing, digest } = hook;
  const item = existing && !existing.replace ? existing.item : await start(context, hook);
  const name = t`${ref.type.kind} ${ref.name}`;
  const state = isJobOrPod(ref)
    ? await context.idle(t`the hook ${name}, which ${request(hook.without)} would skip`, () => outcomeOf(context, item))
    : 'succeeded';
  if (state !== 'succeeded') {
    if (hook.deleteOnFailure) await deleteObject(kube, item);
    const ending = state === 'failed' ? t`failed` : t`did not finish`;
    throw new Problem(
      t`The hook ${name} ${ending}. It may be a deliberate guard. To go on without hooks: ${request(hook.without)}`,
    );
  }
  await patchCurrent(kube, hook.record, (record) => {
    const noted = passedBefore(record, hook.restored) ? undefined : record.annotations[marks.hooksPassed];
    const passed = new Set([...(noted?.split(' ').slice(1) ?? []), digest]);
    return {
      metadata: { annotations: { [marks.hooksPassed]: [new Date(kube.now()).toISOString(), ...passed].join(' ') } },
    };
  });
  // A hook that ran may have changed anything.
  return isJobOrPod(ref) ? 'reinspect' : 'changed';
}

async function start(context: ActionContext, { ref, manifest, digest, existing }: HookRun): Promise<Item> {
  const { kube, signal } = context;
  const found = await getObject(kube, ref, METADATA);
  const stale = found && unlessProtected(ref, found);
  // What was not inspected is replaced only if this run made it, as a hook of the earlier event.
  if (stale && (stale.uid === existing?.item.uid || marks.hook in stale.annotations)) {
    await deleteObject(kube, stale);
    const isGone = async () => (await getObject(kube, ref, METADATA))?.metadata.uid !== stale.uid;
    await context.idle(t`the earlier ${ref.type.kind} ${ref.name} to go`, () => poll(60_000, signal, isGone));
  }
  const annotations = { ...manifest.metadata.annotations, [marks.hook]: digest };
  const metadata = { ...manifest.metadata, namespace: ref.namespace, annotations };
  const created =
    (await createObject(kube, ref, { ...manifest, metadata }).catch(tolerate(409))) ??
    (await getObject(kube, ref, METADATA));
  if (created?.metadata.annotations?.[marks.hook] !== digest || created.metadata.uid === stale?.uid) {
    throw new Problem(t`The hook cannot be created, because another ${ref.type.kind} ${ref.name} exists.`);
  }
  return toItem(ref.type, created);
}

/** Watches a Job or Pod to its end. One that goes, or runs out of time, is left as `running`. */
async function outcomeOf({ kube, signal }: ActionContext, item: Item): Promise<ReturnType<typeof hookState>> {
  let state: ReturnType<typeof hookState> = 'running';
  const over = new AbortController();
  const timer = setTimeout(() => over.abort(), item.createdAt + HOOK_TIMEOUT - kube.now());
  const options = { namespace: item.namespace, fieldSelector: `metadata.name=${item.name}`, whole: true };
  await follow(kube, item.type, options, AbortSignal.any([signal, over.signal]), (present, changed) => {
    const last = present.get(item.uid) ?? changed;
    if (last?.metadata.uid === item.uid) state = hookState(item, last);
    if (state !== 'running' || !present.has(item.uid)) over.abort();
  });
  clearTimeout(timer);
  signal.throwIfAborted();
  return state;
}

/** Deletes a hook's object if it is the inspected one or one that this run made, and is a hook at all. */
export const cleanHook = (ref: Ref, existing?: Item): Action => ({
  kind: 'clean-hook',
  subject: ref,
  verb: 'DELETE',
  updates: [],
  deletes: existing ? [existing] : [],
  borrows: false,
  async perform({ kube }) {
    const found = await getObject(kube, ref, METADATA);
    const item = found && unlessProtected(ref, found);
    const isHook = item && (marks.hook in item.annotations || (item.uid === existing?.uid && isHelmHook(item)));
    return isHook && (await deleteObject(kube, item)).existed ? 'changed' : 'unneeded';
  },
});

export const setStatus = (item: Item, status: ReleaseStatus): Action => ({
  kind: 'set-status',
  ...updating(item),
  async perform({ kube }) {
    const changed = await replaceCurrent(kube, item, (record) => {
      const stored = decodeRecord(item, record);
      // A helm that was only slow may have finished its revision meanwhile.
      if (!('status' in stored) || (status === 'failed' && !isPendingStatus(stored.status))) return undefined;
      // A restored record says "uninstalling" already, and needs the time of this uninstall.
      const begins = status === 'uninstalling';
      if (stored.status === status && !begins) return undefined;
      const annotations = { ...record.metadata.annotations, ...(begins && { [marks.uninstalling]: item.uid }) };
      const { labels, release } = withStatus(item, record, status, kube.now());
      return {
        ...record,
        metadata: { ...record.metadata, annotations, labels: { ...record.metadata.labels, ...labels } },
        data: { ...(record.data as object), release },
      };
    });
    return changed ? 'changed' : 'unneeded';
  },
});
