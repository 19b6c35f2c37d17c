import { Claims, Crds, isAdmission, isCustom, isIncidental, Namespaces } from '../model/builtins.ts';
import { groupBy } from '../model/collections.ts';
import type { Consent } from '../model/consent.ts';
import { type Item, is } from '../model/objects.ts';
import type { Release } from '../model/release.ts';
import { lineage, type Member, mustGo, type Scope } from '../model/snapshot.ts';
import { list, type Text, t } from '../model/text.ts';
import { deletion } from './deletion.ts';
import type { Finding, Label, Operation } from './finding.ts';
import { fullName, named, tally } from './phrases.ts';

export function deleteObjects(
  scope: Scope,
  release: Release,
  needs: Consent[],
  isHome: (member: Member) => boolean,
  order: (member: Member) => Partial<Operation>,
): Finding[] {
  const tops = scope.members.filter(({ role }) => role === 'target');
  const inside = groupBy(
    scope.members.filter(({ role }) => role === 'content'),
    ({ parent }) => parent,
  );
  const going = new Set(scope.members.map(({ item }) => item.uid));
  // An owner that goes too is judged in its place. A claim is too costly to take on the word of an annotation.
  const isExcused = (item: Item) =>
    item.owners.length
      ? item.owners.every(({ uid }) => going.has(uid))
      : isIncidental(item) || ('helm.sh/hook' in item.annotations && !is(item, Claims));
  const bystanders = (member: Member) =>
    (inside.get(member) ?? []).map(({ item }) => item).filter((item) => is(member.item, Crds) || !isExcused(item));
  // An operator has to outlive the custom resources whose finalizers it clears.
  const operated = scope.members
    .filter(
      (member) =>
        mustGo(member) &&
        member.item.finalizers.length &&
        lineage(member).some(({ role, item }) => role === 'target' && isCustom(item.type)),
    )
    .map(({ item }) => item);
  function stageOf(member: Member): Label['stage'] {
    if (isHome(member)) return 'delete the home';
    if (is(member.item, Crds) || is(member.item, Namespaces)) return 'delete containers';
    return isAdmission(member.item)
      ? 'delete webhooks'
      : isCustom(member.item.type)
        ? 'delete custom resources'
        : 'delete';
  }
  const pending = tops.filter(({ item }) => item.deletedAt === undefined);
  return [
    ...groupBy(
      pending,
      (member) =>
        `${stageOf(member)} ${release.unproven.has(member.item.uid)} ${bystanders(member).length > 0 && member.item.uid}`,
    ).values(),
  ].map((members) => {
    const [first] = members;
    const stage = stageOf(first);
    const unproven = release.unproven.has(first.item.uid);
    const taken = bystanders(first);
    const why: Text = taken.length
      ? t`, which also deletes ${tally(taken)} that the release does not own`
      : unproven
        ? release.latest
          ? t`, which no ownership marks confirm as the release's`
          : t`, which no record confirms as the release's`
        : [];
    const label: Label = { stage, say: (subjects) => t`delete ${named(subjects)}${why}` };
    const awaits = stage === 'delete' || stage === 'delete containers' ? { gone: operated } : undefined;
    return {
      targets: [scope.index],
      cautions: taken.length
        ? [t`Deleting ${named([first.item])} takes these with it: ${list(taken.map(fullName), 20)}.`]
        : [],
      operations: members.map((member) =>
        deletion(member, {
          label,
          needs: unproven || taken.length ? [...needs, 'force'] : needs,
          awaits,
          ...order(member),
        }),
      ),
    };
  });
}
