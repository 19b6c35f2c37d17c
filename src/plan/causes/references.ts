import { digText } from '../../data/dig.ts';
import { ApiServices, ClusterRoleBindings, Volumes } from '../../kubernetes/builtins.ts';
import { type Item, is, refKey } from '../../kubernetes/objects.ts';
import { excerpt } from '../../text/redact.ts';
import { type Text, t } from '../../text/text.ts';
import type { Diagnose, Facts } from '../finding.ts';
import { askFor, named } from '../phrases.ts';

/** Cluster-scoped objects that point into the target and outlive it. They are reported, and never touched. */
export const references: Diagnose = (facts) => {
  const going = new Set(facts.doomed.map(({ item }) => item.uid));
  return facts.scopes.map(({ index, target, references }) => ({
    targets: [index],
    leftovers: references
      .filter(({ uid }) => !going.has(uid))
      // Kubernetes is about to remove a released volume whose policy is to delete it.
      .filter((item) => !is(item, Volumes) || !isBeingReclaimed(facts, item))
      .map((item) => ({
        key: refKey(item),
        text: t`${named([item])} ${consequence(facts, item, target.name)}. To remove it: ${askFor(item)}`,
        commands: [],
        followUp: true,
      })),
  }));
};

const isBeingReclaimed = ({ bodies }: Facts, { uid }: Item) =>
  digText(bodies.get(uid), 'spec', 'persistentVolumeReclaimPolicy') === 'Delete' &&
  digText(bodies.get(uid), 'status', 'phase') !== 'Failed';

function consequence({ bodies }: Facts, item: Item, namespace: string): Text {
  if (is(item, Volumes)) {
    const handle = digText(bodies.get(item.uid), 'spec', 'csi', 'volumeHandle');
    return t`is retained with its data${handle ? t` (handle ${excerpt(handle)})` : []}`;
  }
  if (is(item, ClusterRoleBindings))
    return t`still grants access to ServiceAccounts in ${namespace}, and will to any that are created there again`;
  if (is(item, ApiServices)) return t`is served from ${namespace}, and will hold every namespace's deletion`;
  return t`calls a Service in ${namespace}, and will be dead`;
}
