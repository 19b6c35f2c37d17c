import { runs } from '../helm/hook-state.ts';
import { Claims, Crds, marks, Namespaces, RBAC, Volumes } from '../model/builtins.ts';
import { unique } from '../model/collections.ts';
import type { Consent } from '../model/consent.ts';
import { type Item, is, type Manifest, type Ref } from '../model/objects.ts';
import { excerpt } from '../model/redact.ts';
import { HOOK_TIMEOUT, type Hook, markedFor, PASS_HOLDS_FOR, type Release, type Revision } from '../model/release.ts';
import type { Scope } from '../model/snapshot.ts';
import { type ReleaseTarget, requestWords } from '../model/target.ts';
import { list, request, type Text, t, words } from '../model/text.ts';
import type { Case, Finding, Label, Operation } from './finding.ts';
import { forKubectl, fullName, named } from './phrases.ts';
import { token } from './tokens.ts';

interface Uninstall {
  needs: Consent[];
  /** The token that the release is marked. */
  prepared: string;
  /** What has to go before the post-delete hooks. */
  gone: Item[];
}

/** A release's delete hooks: one step each, in Helm's order, and then the clean-up that their policies ask for. */
export function hookFindings(
  facts: Case,
  scope: Scope,
  target: ReleaseTarget,
  { hooks, latest }: Release,
  uninstall: Uninstall,
): Finding[] {
  const targets = [scope.index];
  if (!latest || !hooks.length) return [];
  if (target.noHooks) {
    const skipped = hooks.filter(({ passed }) => !passed).map(({ event, name }) => t`${name} (${words(event)})`);
    const text = t`These hooks never run: ${list(skipped, 20)}.`;
    return [
      {
        targets,
        leftovers: skipped.length
          ? [{ key: `hooks ${target.namespace}/${target.name}`, text, commands: [], followUp: false }]
          : [],
      },
    ];
  }
  const without = requestWords({ ...target, noHooks: true });

  return (['pre-delete', 'post-delete'] as const).flatMap((event) => {
    const pre = event === 'pre-delete';
    const stage = pre ? 'pre-delete hooks' : 'post-delete hooks';
    const finished = pre ? `pre-delete ${scope.index}` : token.uninstalled(scope.index);
    const own = hooks.filter((hook) => hook.event === event);
    const turn = (position: number) => `${event} ${scope.index} ${position}`;
    const ordering = (position: number) => ({
      needs: uninstall.needs,
      targets,
      requires: [
        ...own.slice(0, position).map((_, earlier) => turn(earlier)),
        ...(pre ? [] : [uninstall.prepared, `pre-delete ${scope.index}`, `objects ${scope.index}`]),
      ],
      provides: [turn(position), finished],
      awaits: pre ? undefined : { gone: uninstall.gone },
    });

    const running = own.flatMap((hook, position): Finding[] => {
      if (hook.passed) return [];
      const obstacle = obstacleTo(facts, hook, target);
      if (obstacle || !hook.object) {
        const summary = t`The ${words(event)} hook ${hook.name} ${obstacle ?? t`cannot be parsed, or its kind is not served`}. To go on without hooks: ${request(without)}`;
        const advice =
          hook.existing && runs(hook.existing.item)
            ? { text: t`See what it is doing.`, commands: [`kubectl logs ${forKubectl(hook.existing.item)}`] }
            : undefined;
        return [
          {
            targets,
            cause: { kind: 'hook', key: `hook ${hook.name}`, summary, advice },
            blocks: true,
            withholds: [turn(position), finished],
          },
        ];
      }
      const { ref, manifest } = hook.object;
      const danger = dangerOf(ref, manifest, latest);
      const order = ordering(position);
      const operation: Operation = {
        ...order,
        action: {
          kind: 'run-hook',
          ref,
          manifest,
          digest: hook.digest,
          record: latest.item,
          existing: reuse(facts, hook),
          deleteOnFailure: hook.deleteOn.includes('failed'),
          without,
        },
        label: {
          stage,
          say: () =>
            t`run the ${words(event)} hook ${fullName(ref)}${describePod(manifest)}${danger ? t`, which ${danger}` : []}`,
        },
        needs: danger ? [...order.needs, 'force'] : order.needs,
        argument: hook.digest,
      };
      return [{ targets, operations: [operation] }];
    });

    const label: Label = { stage, say: (subjects) => t`delete the finished ${words(event)} hook ${named(subjects)}` };
    // A hook that runs at both events is the later one's to clean up once that has begun.
    const isOurs = ({ existing, digest, passed }: Hook) =>
      !passed || (existing && (existing.item.annotations[marks.hook] ?? digest) === digest);
    const cleaning = own.flatMap((hook): Operation[] => {
      const ref = hook.object?.ref;
      if (
        !ref ||
        !hook.deleteOn.includes('succeeded') ||
        is(ref, Crds) ||
        !isOurs(hook) ||
        hook.existing?.item.deletedAt
      )
        return [];
      const order = ordering(own.length);
      const foreign = hook.object && dangerOf(ref, hook.object.manifest, latest);
      return [
        {
          ...order,
          needs: foreign ? [...order.needs, 'force'] : order.needs,
          action: { kind: 'clean-hook', ref, existing: hook.existing?.item },
          label,
          argument: hook.digest,
        },
      ];
    });
    return [...running, { targets, operations: cleaning }];
  });
}

const isHook = ({ annotations }: Item) => 'helm.sh/hook' in annotations || marks.hook in annotations;

/** Deleting one of these destroys more than a hook, unless a run has only just created it. */
const holdsData = (item: Item) =>
  [Namespaces, Claims, Volumes].some((type) => is(item, type)) && !(marks.hook in item.annotations);

function obstacleTo({ namespaces, now }: Case, { object, existing }: Hook, target: ReleaseTarget): Text | undefined {
  const owner = existing && markedFor(existing.item);
  if (owner && (owner.name !== target.name || owner.namespace !== target.namespace))
    return t`has the name of an object of release ${owner.name}`;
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
  return closed ? t`cannot be created, because namespace ${name} is deleted` : undefined;
}

/** A running hook is awaited, whoever started it. A finished one counts only if a run of ours started it and it passed. */
function reuse({ now }: Case, { existing, digest, object }: Hook) {
  if (!existing) return undefined;
  const { item, state } = existing;
  const counts =
    state === 'running' ||
    (state === 'succeeded' && item.annotations[marks.hook] === digest && now - item.createdAt < PASS_HOLDS_FOR);
  // Helm never deletes a CRD hook: that would take every instance with it.
  return { item, replace: !(object && is(object.ref, Crds)) && (!counts || item.deletedAt !== undefined) };
}

/** Why a hook from a record that a tenant could have forged needs `--force`. */
function dangerOf(ref: Ref, manifest: Manifest, { item, tiller }: Revision): Text | undefined {
  if (tiller && item.namespace === 'kube-system') return undefined;
  if (ref.namespace !== item.namespace) return ref.namespace ? t`is in another namespace` : t`is cluster-scoped`;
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
