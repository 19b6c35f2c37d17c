import { isPendingStatus } from '../../../controllers/helm/stored.ts';
import { agree, timeOfDay } from '../../../engine/phrases.ts';
import {
  type Delay,
  type Diagnose,
  deletion,
  type Facts,
  type Finding,
  type Label,
  type Operation,
  on,
} from '../../../engine/plan/finding.ts';
import { gone, milestone, uninstalling } from '../../../engine/plan/order/milestones.ts';
import { teardownOf } from '../../../engine/plan/teardown/teardown.ts';
import { firstInLineage, isBegun, isFinished, type Member, mustGo } from '../../../engine/scope.ts';
import { foreignFinalizers, isCustom, Namespaces } from '../../../kube/builtins.ts';
import { type Item, is } from '../../../kube/objects.ts';
import type { Consent } from '../../../syntax/consent.ts';
import { count, t, words } from '../../../text/text.ts';
import { setStatus } from '../actions.ts';
import { isRelease, type ReleaseScope } from '../release.ts';
import { hookFindings } from './hooks.ts';
import { deleteObjects } from './objects.ts';
import { describeRelease, doubtfulManagers, doubtfulObjects } from './report.ts';

/** Uninstalls a Helm release. */
export const uninstall: Diagnose = (facts) =>
  facts.scopes
    .filter(isRelease)
    .flatMap((scope) => (scope.target.unlock || isFinished(scope) ? [] : findings(facts, scope)));

function findings(facts: Facts, scope: ReleaseScope): Finding[] {
  const { index, members, target, release } = scope;
  const { latest, installedIn, restored } = release;
  const begun = isBegun(scope);
  const mayBeInstalling = !!latest && isPendingStatus(latest.status) && !facts.isOverdue(latest.changedAt);
  const toBegin: Consent[] = mayBeInstalling || doubtfulManagers(scope).length ? ['delete', 'force'] : ['delete'];
  const needs = begun ? [] : toBegin;
  const isHome = ({ item }: Member) => is(item, Namespaces) && item.name === target.namespace;
  const homeAbove = firstInLineage(isHome);
  const itemsOf = (test: (member: Member) => boolean) => members.filter(test).map(({ item }) => item);
  const objects = itemsOf((member) => mustGo(member) && member.role !== 'record' && !homeAbove(member));
  const { ahead } = teardownOf(facts);
  const order = {
    object: {
      after: [uninstalling.prepared(index)],
      provides: [uninstalling.objectsDeleted(index), uninstalling.uninstalled(index)],
    },
    home: {
      after: [
        uninstalling.uninstalled(index),
        uninstalling.recordsPurged(index),
        gone(objects),
        gone(itemsOf(({ role }) => role === 'record')),
      ],
    },
  };
  const unkeepable = t`The newest record cannot be decoded, so its history cannot be kept. Ask again without ${'--keep-history'}.`;
  return [
    {
      ...describeRelease(scope),
      // Flux's finalizer stands for this uninstall.
      delays: release.managers
        .filter(({ deletedAt }) => deletedAt !== undefined)
        .map((item) => ({
          item,
          after: [
            uninstalling.uninstalled(index),
            uninstalling.recordsPurged(index),
            gone(target.keepHistory ? objects : itemsOf(mustGo)),
          ],
        })),
      withholds: hasUnservedType(scope) ? [uninstalling.uninstalled(index)] : [],
      refusal: target.keepHistory && latest?.undecodable ? unkeepable : undefined,
    },
    ...(latest
      ? hookFindings(facts, { index, target, installedIn, latest, restored, needs, objects }, release.hooks)
      : []),
    {
      targets: [index],
      operations: recordOperations(facts, scope, needs, objects),
      // What an ordered teardown deletes besides the release's own objects follows the hooks too.
      delays: itemsOf((member) => member.role === 'caller' || (member.role !== 'target' && ahead.has(member))).map(
        (item) => ({ item, after: [uninstalling.prepared(index), uninstalling.webhooksDeleted(index)] }),
      ),
    },
    { targets: [index], delays: workloadsLast(facts, scope), doubts: doubtfulObjects(facts.graph, scope) },
    ...deleteObjects(facts, scope, needs, isHome, (member) => (isHome(member) ? order.home : order.object)),
  ];
}

const hasUnservedType = ({ unreadable }: ReleaseScope) =>
  unreadable.some(({ crd, affects }) => crd && affects === 'content');

/** A chart usually ships the operator of its custom resources, even where it has lost the rights that would show it. */
function workloadsLast(facts: Facts, { members }: ReleaseScope): Delay[] {
  const { ahead } = teardownOf(facts);
  const rest = members.filter((member) => member.role === 'target' && !ahead.has(member)).map(({ item }) => item);
  const held = rest.filter((item) => isCustom(item.type) && foreignFinalizers(item).length);
  const workloads = rest.filter(({ type, deletedAt }) => type.group === 'apps' && deletedAt === undefined);
  const after = [gone(held)];
  return held.length ? workloads.map((item) => ({ item, after, name: 'after the custom resources' })) : [];
}

/** Marks the release first, and purges or closes its records once everything else is verified gone. */
function recordOperations({ scopes }: Facts, scope: ReleaseScope, needs: Consent[], objects: Item[]): Operation[] {
  const { index, release, target } = scope;
  const isAlone = scopes.filter(isRelease).length === 1;
  const label = (key: string, say: Label['say']): Label => ({
    key: `${key} ${index}`,
    say: (subjects) => t`${say(subjects)}${isAlone ? [] : t` (${scope.title})`}`,
  });
  const purge = label(
    'purge',
    (all) =>
      t`purge ${count(all.length, 'release record')}; the rollback history goes with ${agree(all, 'it', 'them')}`,
  );
  const records = scope.members.filter(({ role }) => role === 'record');
  const newest = records.find(({ item }) => item.uid === release.latest?.item.uid);
  const mark = (
    status: 'uninstalling' | 'uninstalled',
    rest: Pick<Operation, 'label'> & Partial<Operation>,
  ): Operation[] =>
    newest && !release.latest?.undecodable
      ? [{ ...on(newest), action: setStatus(newest.item, status), argument: status, needs, ...rest }]
      : [];

  const preDelete = release.hooks.filter(({ event }) => event === 'pre-delete');
  const hooksPassed = Array.from({ length: preDelete.length + 1 }, (_, position) =>
    uninstalling.hook(index, 'pre-delete', position),
  );
  const begin = mark('uninstalling', {
    label: label('mark', () => t`mark the release as uninstalling`),
    after: hooksPassed,
    // An uninstall that cannot finish is not begun. A type that cannot be read yet only puts off its end.
    serves: [hasUnservedType(scope) ? uninstalling.objectsDeleted(index) : uninstalling.recordsPurged(index)],
    provides: [uninstalling.prepared(index), milestone.begun(index)],
  });
  const closing = {
    needs,
    after: [uninstalling.prepared(index), uninstalling.uninstalled(index), gone(objects)],
    provides: [uninstalling.recordsPurged(index)],
  };
  // The newest record goes last: after a crash it still says that the uninstall had begun.
  const last = { after: [...closing.after, gone(records.flatMap((member) => (member === newest ? [] : member.item)))] };
  return [
    // As "uninstalling", a restored history would lay claim to objects that were made after its uninstall ended.
    ...(isBegun(scope) || release.latest?.status === 'uninstalled' ? [] : begin),
    ...(target.keepHistory
      ? mark('uninstalled', {
          ...closing,
          label: label('keep', () => t`mark the release as uninstalled, keeping its history`),
        })
      : records.map((member) => deletion(member, { ...closing, label: purge, ...(member === newest && last) }))),
  ];
}

/** Marks a stale pending revision failed, and touches nothing else, so that `helm upgrade` works again. */
export const unlock: Diagnose = (facts) =>
  facts.scopes.filter(isRelease).flatMap(({ target, release: { latest }, index }): Finding[] => {
    if (!target.unlock || !latest || !isPendingStatus(latest.status)) return [];
    const label: Label = {
      key: `unlock ${index}`,
      say: () => t`mark revision ${latest.number} as failed, and change nothing else`,
    };
    const wait = t`Revision ${latest.number} began at ${timeOfDay(latest.changedAt)}, so helm may still be at work. Ask again after ${timeOfDay(latest.changedAt + facts.rules.stuckAfter)}.`;
    const undecodable =
      latest.undecodable && t`Revision ${latest.number} cannot be decoded, so it cannot be rewritten.`;
    return [
      {
        targets: [index],
        cause: {
          kind: 'helm',
          key: 'helm pending',
          summary: t`Revision ${latest.number} of ${target.name} has been ${words(latest.status)} since ${timeOfDay(latest.changedAt)}, so helm says that another operation is in progress.`,
        },
        refusal: undecodable || (facts.isOverdue(latest.changedAt) ? undefined : wait),
        operations: [
          {
            targets: [index],
            action: setStatus(latest.item, 'failed'),
            argument: 'failed',
            label,
            needs: [],
          },
        ],
      },
    ];
  });
