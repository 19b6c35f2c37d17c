import { Crds } from '../../kubernetes/builtins.ts';
import { is, type Ref, refKey } from '../../kubernetes/objects.ts';
import { list, type Text, t } from '../../text/text.ts';
import type { Facts } from '../finding.ts';
import { agree, distinct, fullName, named } from '../phrases.ts';
import { judgementFor } from '../verdict/look-up.ts';
import { teardownOf } from './teardown.ts';

/** The step that deletes objects ahead of the rest. */
export function deleteAhead(facts: Facts, subjects: Ref[]): Text {
  const keys = new Set(subjects.map(refKey));
  const own = teardownOf(facts).cleanups.filter(({ member }) => keys.has(refKey(member.item)));
  const what = t`${named(subjects)}${facts.where(subjects)}`;
  if (subjects.every((subject) => is(subject, Crds)))
    return t`delete ${what}, ahead of ${agree(subjects, 'its', 'their')} instances`;
  if (!own.length) return t`delete ${what}, ahead of what ${agree(subjects, 'it owns or uses', 'they own or use')}`;
  const workloads = own.flatMap(({ member, finalizers, drivers }) => [
    ...finalizers.map((finalizer) => judgementFor(facts, member.item, finalizer)?.workloads[0]?.workload),
    ...drivers,
  ]);
  const who = workloads.every((workload) => workload !== undefined)
    ? list(distinct(workloads).map(fullName))
    : agree(subjects, 'its controller', 'their controllers');
  return t`delete ${what}, and wait for ${who} to clean up`;
}
