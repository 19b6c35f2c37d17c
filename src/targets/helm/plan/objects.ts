import { groupBy } from '../../../collections.ts';
import { isHelmHook } from '../../../controllers/helm/marks.ts';
import { fullName, named, tally } from '../../../engine/phrases.ts';
import type { Facts, Finding } from '../../../engine/plan/finding.ts';
import { deletion, type Label, type Operation } from '../../../engine/plan/finding.ts';
import { milestone, uninstalling } from '../../../engine/plan/order/milestones.ts';
import { teardownOf } from '../../../engine/plan/teardown/teardown.ts';
import { deleteAhead } from '../../../engine/plan/teardown/words.ts';
import type { Member } from '../../../engine/scope.ts';
import {
  Claims,
  ClusterRoles,
  Crds,
  isAdmission,
  isContainer,
  isCustom,
  isIncidental,
  Services,
} from '../../../kube/builtins.ts';
import { type Item, is, type Ref, typeName } from '../../../kube/objects.ts';
import type { Consent } from '../../../syntax/consent.ts';
import { list, type Text, t } from '../../../text/text.ts';
import type { Release, ReleaseScope } from '../release.ts';

export function deleteObjects(
  facts: Facts,
  scope: ReleaseScope,
  needs: Consent[],
  isHome: (member: Member) => boolean,
  order: (member: Member) => Partial<Operation>,
): Finding[] {
  const { release } = scope;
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
      : isIncidental(item) || (isHelmHook(item) && !is(item, Claims));
  const bystanders = (member: Member) =>
    (inside.get(member) ?? []).map(({ item }) => item).filter((item) => is(member.item, Crds) || !isExcused(item));
  const { ahead } = teardownOf(facts);
  // Kubernetes writes an aggregating ClusterRole whenever one of its parts goes, and that can bring it back.
  const aggregators = tops
    .filter((member) => isAggregating(member) && !ahead.has(member))
    .flatMap(({ item }) => (release.unproven.has(item.uid) ? [] : milestone.deleted(item)));
  const phases = ['webhooks', 'ahead', 'custom resources', 'others', 'containers', 'home'] as const;
  function phaseOf(member: Member): (typeof phases)[number] {
    if (isHome(member)) return 'home';
    if (isContainer(member.item)) return 'containers';
    if (isAdmission(member.item)) return 'webhooks';
    if (ahead.has(member)) return 'ahead';
    return isCustom(member.item.type) ? 'custom resources' : 'others';
  }
  const pending = tops
    .filter(({ item }) => item.deletedAt === undefined)
    .sort((a, b) => phases.indexOf(phaseOf(a)) - phases.indexOf(phaseOf(b)) || placeInStep(a) - placeInStep(b));
  const keyOf = (member: Member) =>
    [
      scope.index,
      phaseOf(member),
      ahead.get(member),
      release.unproven.has(member.item.uid),
      bystanders(member).length && member.item.uid,
    ].join(' ');
  return [...groupBy(pending, keyOf)].map(([key, members]) => {
    const [first] = members;
    const phase = phaseOf(first);
    const unproven = release.unproven.has(first.item.uid);
    const taken = bystanders(first);
    const why = doubtAbout(release, taken, unproven);
    const say = (subjects: Ref[]) =>
      phase === 'ahead' && !why.length ? deleteAhead(facts, subjects) : t`delete ${named(subjects)}${why}`;
    const label: Label = { key, say };
    const { after = [], provides = [] } = order(first);
    // Whoever skips an object means to keep it, so its Namespace or CRD must then stay too.
    const holds = (container: Item, item: Item) => [item.namespace, typeName(item.type)].includes(container.name);
    const contents = ({ item: container }: Member) =>
      phase === 'containers' ? tops.flatMap(({ item }) => (holds(container, item) ? milestone.deleted(item) : [])) : [];
    const webhooks = uninstalling.webhooksDeleted(scope.index);
    return {
      targets: [scope.index],
      cautions: taken.length
        ? [t`Deleting ${named([first.item])} takes these with it: ${list(taken.map(fullName), 20)}.`]
        : [],
      operations: members.map((member) =>
        deletion(member, {
          label,
          needs: unproven || taken.length ? [...needs, 'force'] : needs,
          provides: phase === 'webhooks' ? [...provides, webhooks] : provides,
          after: [
            ...after,
            ...(phase === 'webhooks' ? [] : [webhooks]),
            ...contents(member),
            ...(is(member.item, ClusterRoles) && !isAggregating(member) && phase === 'others' ? aggregators : []),
          ],
        }),
      ),
    };
  });
}

/** Reads on from the step's "delete …". It is empty if all that goes is proven to be the release's. */
function doubtAbout({ latest }: Release, bystanders: Item[], isUnproven: boolean): Text {
  if (bystanders.length) return t`, which also deletes ${tally(bystanders)} that the release does not own`;
  if (!isUnproven) return [];
  return latest
    ? t`, which no ownership marks confirm as the release's`
    : t`, which no record confirms as the release's`;
}

const isAggregating = ({ item }: Member) =>
  item.writers.some(({ manager }) => manager === 'clusterrole-aggregation-controller');

/** Services take the API server the longest to delete, so they start first and end beside the rest. */
const placeInStep = ({ item }: Member) => (is(item, Services) ? 0 : 1);
