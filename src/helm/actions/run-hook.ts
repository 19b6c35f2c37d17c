import { type Action, type ActionContext, creating, type Outcome } from '../../actions/action.ts';
import { patchCurrent, unlessProtected } from '../../actions/change.ts';
import { poll } from '../../actions/poll.ts';
import { deleteObject } from '../../cluster/delete.ts';
import { tolerate } from '../../cluster/errors.ts';
import { createObject, getObject, METADATA } from '../../cluster/objects.ts';
import { follow } from '../../cluster/watch.ts';
import { marks } from '../../kubernetes/builtins.ts';
import { type Item, type Manifest, type Ref, toItem } from '../../kubernetes/objects.ts';
import { Problem } from '../../text/problem.ts';
import { request, t } from '../../text/text.ts';
import { HOOK_TIMEOUT, hookState, isJobOrPod } from '../release.ts';

interface HookRun {
  ref: Ref;
  manifest: Manifest;
  digest: string;
  /** The release record that remembers that the hook passed. */
  record: Item;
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
  await patchCurrent(kube, hook.record, ({ annotations }) => {
    const passed = new Set([...(annotations[marks.hooksPassed]?.split(' ').slice(1) ?? []), digest]);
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
