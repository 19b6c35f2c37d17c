import { hookState, runs } from '../../helm/hook-state.ts';
import { tolerate } from '../../kube/errors.ts';
import { createObject, deleteObject, getObject, METADATA } from '../../kube/objects.ts';
import { follow } from '../../kube/watch.ts';
import type { HookAction } from '../../model/action.ts';
import { marks } from '../../model/builtins.ts';
import { type Item, toItem } from '../../model/objects.ts';
import { Problem } from '../../model/problem.ts';
import { HOOK_TIMEOUT } from '../../model/release.ts';
import { request, t } from '../../model/text.ts';
import { patchCurrent } from '../change.ts';
import { waitFor } from '../conditions.ts';
import type { Effect, Session } from '../session.ts';

export async function runHook(session: Session, hook: HookAction): Promise<Effect> {
  const { kube } = session;
  const { ref, existing, digest } = hook;
  const item = existing && !existing.replace ? existing.item : await start(session, hook);
  const name = t`${ref.type.kind} ${ref.name}`;
  const state = runs(ref)
    ? await session.idle(t`the hook ${name}, which ${request(hook.without)} would skip`, () => outcomeOf(session, item))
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
  return runs(ref) ? 'reinspect' : 'changed';
}

async function start(session: Session, { ref, manifest, digest, existing }: HookAction): Promise<Item> {
  const { kube, signal } = session;
  const found = await getObject(kube, ref, METADATA);
  const stale = found && toItem(ref.type, found);
  // What was not inspected is replaced only if this run made it, as a hook of the earlier event.
  if (stale && (stale.uid === existing?.item.uid || marks.hook in stale.annotations)) {
    await deleteObject(kube, stale);
    await session.idle(t`the earlier ${ref.type.kind} ${ref.name} to go`, () =>
      waitFor(kube, [{ gone: [stale] }], 60_000, signal),
    );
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
async function outcomeOf({ kube, signal }: Session, item: Item): Promise<ReturnType<typeof hookState>> {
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
