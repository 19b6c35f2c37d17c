import type { Consent } from '../../commands/consent.ts';
import type { ReleaseTarget } from '../../commands/target.ts';
import { requestWords } from '../../commands/words.ts';
import { Crds, marks } from '../../kubernetes/builtins.ts';
import { type Item, is } from '../../kubernetes/objects.ts';
import type { Facts, Finding } from '../../plan/finding.ts';
import type { Label, Operation } from '../../plan/operation.ts';
import { gone, uninstalling } from '../../plan/order/milestones.ts';
import { forKubectl, fullName, named } from '../../plan/phrases.ts';
import { listOf, request, type Text, t, words } from '../../text/text.ts';
import { cleanHook } from '../actions/clean-hook.ts';
import { runHook } from '../actions/run-hook.ts';
import { type Hook, isJobOrPod, type Revision } from '../release.ts';
import { dangerOf, describePod, obstacleTo, reuse } from './hook-checks.ts';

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
