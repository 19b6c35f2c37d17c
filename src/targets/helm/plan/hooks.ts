import { unique } from '../../../collections.ts';
import { isHelmHook, isMarkedFor, markedFor } from '../../../controllers/helm/marks.ts';
import type { Revision } from '../../../controllers/helm/stored.ts';
import { forKubectl, fullName, named } from '../../../engine/phrases.ts';
import type { Facts, Finding, Label, Operation } from '../../../engine/plan/finding.ts';
import { gone, uninstalling } from '../../../engine/plan/order/milestones.ts';
import { Claims, Crds, marks, Namespaces, RBAC, Volumes } from '../../../kube/builtins.ts';
import { type Item, is, type Manifest, type Ref } from '../../../kube/objects.ts';
import type { Consent } from '../../../syntax/consent.ts';
import type { ReleaseTarget } from '../../../syntax/target.ts';
import { requestWords } from '../../../syntax/words.ts';
import { excerpt } from '../../../text/redact.ts';
import { list, listOf, request, type Text, t, words } from '../../../text/text.ts';
import { cleanHook, runHook } from '../actions.ts';
import { HOOK_TIMEOUT, type Hook, isJobOrPod, isTrusted, PASS_HOLDS_FOR } from '../release.ts';

interface Uninstall {
  index: number;
  target: ReleaseTarget;
  installedIn: string;
  latest: Revision;
  restored?: Item;
  needs: Consent[];
  /** What has to go before the post-delete hooks. */
  objects: Item[];
}

/** A release's delete hooks: one step each, in Helm's order, and then the clean-up that their policies ask for. */
export function hookFindings(facts: Facts, uninstall: Uninstall, hooks: Hook[]): Finding[] {
  const { index, target } = uninstall;
  const due = hooks.filter(({ passed }) => !passed);
  if (target.noHooks) {
    const text = t`These hooks never run: ${listOf(due, ({ event, name }) => t`${name} (${words(event)})`, 20)}.`;
    const leftover = { key: `hooks ${target.namespace}/${target.name}`, text, commands: [], followUp: false };
    return due.length ? [{ targets: [index], leftovers: [leftover] }] : [];
  }
  return (['pre-delete', 'post-delete'] as const).flatMap((event) => {
    const own = hooks.filter((hook) => hook.event === event);
    const label: Label = {
      key: `clean ${event} ${index}`,
      say: (refs) => t`delete the finished ${words(event)} hook ${named(refs)}`,
    };
    return [
      ...own.flatMap((hook, position) => (hook.passed ? [] : run(facts, uninstall, hook, position))),
      { targets: [index], operations: own.flatMap((hook) => clean(uninstall, hook, own.length, label)) },
    ];
  });
}

/** What every operation on a hook has, given its place in its event's order. */
function inTurn({ index, needs, objects, latest }: Uninstall, { event, object, digest }: Hook, position: number) {
  const pre = event === 'pre-delete';
  const earlier = Array.from({ length: position }, (_, place) => uninstalling.hook(index, event, place));
  const danger = object && dangerOf(object.ref, object.manifest, latest);
  const operation = {
    targets: [index],
    needs: danger ? [...needs, 'force' as const] : needs,
    argument: digest,
    after: pre
      ? earlier
      : [...earlier, uninstalling.prepared(index), uninstalling.objectsDeleted(index), gone(objects)],
    provides: [
      uninstalling.hook(index, event, position),
      pre ? uninstalling.prepared(index) : uninstalling.uninstalled(index),
    ],
    prepares: pre,
  };
  return { danger, operation };
}

function run(facts: Facts, uninstall: Uninstall, hook: Hook, position: number): Finding {
  const { event, name, object, existing, digest } = hook;
  const { danger, operation } = inTurn(uninstall, hook, position);
  const without = requestWords({ ...uninstall.target, noHooks: true });
  const logs = existing && isJobOrPod(existing.item) && `kubectl logs ${forKubectl(existing.item)}`;
  const cause = (trouble: Text) => ({
    kind: 'hook' as const,
    key: `hook ${name}`,
    summary: t`The ${words(event)} hook ${name} ${trouble}. To go on without hooks: ${request(without)}`,
    advice: logs ? { text: t`Read its log.`, commands: [logs] } : undefined,
  });
  const { targets, provides } = operation;
  const obstacle = obstacleTo(facts, hook, { ...uninstall.target, namespace: uninstall.installedIn });
  if (obstacle || !object) {
    return {
      targets,
      cause: cause(obstacle ?? t`cannot be parsed, or its kind is not served`),
      blocks: true,
      withholds: provides,
    };
  }
  const say = () =>
    t`run the ${words(event)} hook ${fullName(object.ref)}${describePod(object.manifest)}${danger ? t`, which ${danger}` : []}`;
  const deleteOnFailure = hook.deleteOn.includes('failed');
  const action = runHook({
    ...object,
    digest,
    record: uninstall.latest.item,
    restored: uninstall.restored,
    existing: reuse(facts, hook),
    deleteOnFailure,
    without,
  });
  return {
    targets,
    cause: existing?.state === 'failed' ? cause(t`failed last time`) : undefined,
    operations: [{ ...operation, action, label: { key: digest, say } }],
  };
}

function clean(uninstall: Uninstall, hook: Hook, position: number, label: Label): Operation[] {
  const { object, existing, digest, passed } = hook;
  if (!object || !hook.deleteOn.includes('succeeded') || is(object.ref, Crds) || existing?.item.deletedAt) return [];
  // A hook that runs at both events is the later one's to clean up once that has begun.
  if (passed && (!existing || (existing.item.annotations[marks.hook] ?? digest) !== digest)) return [];
  const action = cleanHook(object.ref, existing?.item);
  return [{ ...inTurn(uninstall, hook, position).operation, action, label }];
}

const isHook = (item: Item) => isHelmHook(item) || marks.hook in item.annotations;

/** Deleting one of these destroys more than a hook, unless a run has only just created it. */
const holdsData = (item: Item) =>
  [Namespaces, Claims, Volumes].some((type) => is(item, type)) && !(marks.hook in item.annotations);

function obstacleTo({ namespaces, now }: Facts, { object, existing }: Hook, target: ReleaseTarget): Text | undefined {
  const owner = existing && markedFor(existing.item);
  if (owner && !isMarkedFor(existing.item, target)) return t`has the name of an object of release ${owner.name}`;
  if (existing && !isHook(existing.item)) return t`has the name of ${fullName(existing.item)}, which is no hook`;
  if (existing && holdsData(existing.item))
    return t`would replace ${fullName(existing.item)}, and destroy what that holds`;
  if (
    existing?.state === 'running' &&
    existing.item.deletedAt === undefined &&
    now - existing.item.createdAt > HOOK_TIMEOUT
  ) {
    return t`has run for over ${HOOK_TIMEOUT / 60_000} minutes, and counts as failed`;
  }
  const name = object?.ref.namespace;
  const closed = name && (!namespaces.has(name) || namespaces.get(name)?.deletedAt !== undefined);
  return closed ? t`cannot be created, because namespace ${name} is missing or being deleted` : undefined;
}

/** A running hook is awaited, whoever started it. A finished one counts only if a run of ours started it and it passed. */
function reuse({ now }: Facts, { existing, digest, object }: Hook) {
  if (!existing) return undefined;
  const { item, state } = existing;
  const counts =
    state === 'running' ||
    (state === 'succeeded' && item.annotations[marks.hook] === digest && now - item.createdAt < PASS_HOLDS_FOR);
  // Helm never deletes a CRD hook: that would take every instance with it.
  return { item, replace: !(object && is(object.ref, Crds)) && (!counts || item.deletedAt !== undefined) };
}

/** Why a hook from a record that a tenant could have forged needs `--force`. */
function dangerOf(ref: Ref, manifest: Manifest, record: Revision): Text | undefined {
  if (isTrusted(record)) return undefined;
  if (ref.namespace !== record.item.namespace) return ref.namespace ? t`is in another namespace` : t`is cluster-scoped`;
  if (ref.type.group === RBAC) return t`grants permissions`;
  const privileges =
    /^(privileged|allowPrivilegeEscalation|host(Network|PID|IPC|Path|Port|Process)|procMount|add|sysctls|seLinuxOptions)$/;
  return valuesOf(manifest.spec, privileges).some((value) => value && !(Array.isArray(value) && !value.length))
    ? t`has privileges or host access`
    : undefined;
}

function describePod({ spec }: Manifest): Text {
  const texts = (key: RegExp) =>
    unique(
      valuesOf(spec, key).flatMap((value) =>
        typeof value === 'string' ? excerpt(value.replace(/@sha256:(\w{12})\w+/, '@sha256:$1…')) : [],
      ),
    );
  const images = texts(/^image$/);
  return images.length
    ? t` (image ${list(images, 20)}, service account ${texts(/^serviceAccount(Name)?$/)[0] ?? 'default'})`
    : [];
}

/** The values of matching keys at any depth, since a pod's spec can be nested in any kind. */
function valuesOf(value: unknown, key: RegExp): unknown[] {
  if (!value || typeof value !== 'object') return [];
  return Object.entries(value).flatMap(([name, child]) => (key.test(name) ? [child] : valuesOf(child, key)));
}
