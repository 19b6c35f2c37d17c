import { setStatus } from '../../actions/set-status.ts';
import { uninstalling } from '../../helm/milestones.ts';
import { Namespaces } from '../../model/builtins.ts';
import type { Consent } from '../../model/consent.ts';
import { type Item, is } from '../../model/objects.ts';
import type { Release } from '../../model/release.ts';
import { lineage, type Member, mustGo, type Scope } from '../../model/snapshot.ts';
import type { ReleaseTarget } from '../../model/target.ts';
import { count, t } from '../../model/text.ts';
import type { Case, Diagnose, Finding } from '../finding.ts';
import { hookFindings } from '../hooks.ts';
import { gone, milestone } from '../milestones.ts';
import { deletion, type Label, type Operation, on } from '../operation.ts';
import { agree } from '../phrases.ts';
import { deleteObjects } from '../release-objects.ts';
import { describeRelease } from '../release-report.ts';
import { isFinished } from '../status.ts';

const labels = {
  mark: { key: 'mark', say: () => t`mark the release as uninstalling` },
  keep: { key: 'keep', say: () => t`mark the release as uninstalled, keeping its history` },
  purge: {
    key: 'purge',
    say: (records) =>
      t`purge ${count(records.length, 'release record')}; the rollback history goes with ${agree(records, 'it', 'them')}`,
  },
} satisfies Record<string, Label>;

/** Uninstalls a Helm release. */
export const release: Diagnose = (facts) =>
  facts.scopes.flatMap((scope) => {
    const { target, release } = scope;
    const wanted = target.kind === 'release' && release && !target.unlock && !isFinished(scope);
    return wanted ? uninstall(facts, scope, target, release) : [];
  });

function uninstall(facts: Case, scope: Scope, target: ReleaseTarget, release: Release): Finding[] {
  const { index, members } = scope;
  const { latest } = release;
  const begun = scope.since !== undefined;
  const mayBeInstalling = !!latest?.status.startsWith('pending') && !facts.isOverdue(latest.changedAt);
  const needs: Consent[] = begun ? [] : mayBeInstalling ? ['delete', 'force'] : ['delete'];
  const isHome = ({ item }: Member) => is(item, Namespaces) && item.name === target.namespace;
  const itemsOf = (test: (member: Member) => boolean) => members.filter(test).map(({ item }) => item);
  const objects = itemsOf((member) => mustGo(member) && member.role !== 'record' && !lineage(member).some(isHome));
  const order = {
    object: {
      after: [uninstalling.prepared(index)],
      provides: [uninstalling.emptied(index), uninstalling.uninstalled(index)],
    },
    home: {
      after: [
        uninstalling.uninstalled(index),
        uninstalling.purged(index),
        gone(objects),
        gone(itemsOf(({ role }) => role === 'record')),
      ],
    },
  };
  const unkeepable = t`The newest record cannot be decoded, so its history cannot be kept. Ask again without ${'--keep-history'}.`;
  return [
    {
      ...describeRelease(scope, target, release),
      // Flux's finalizer stands for this uninstall.
      delays: release.managers.map((item) => ({
        item,
        after: [uninstalling.uninstalled(index), gone(itemsOf(mustGo))],
      })),
      refusal: target.keepHistory && latest?.undecodable ? unkeepable : undefined,
    },
    ...(latest ? hookFindings(facts, { index, target, latest, needs, objects }, release.hooks) : []),
    { targets: [index], operations: recordOperations(scope, target, needs, objects) },
    ...deleteObjects(scope, release, needs, isHome, (member) => (isHome(member) ? order.home : order.object)),
  ];
}

/** Marks the release first, and purges or closes its records once everything else is verified gone. */
function recordOperations(scope: Scope, target: ReleaseTarget, needs: Consent[], objects: Item[]): Operation[] {
  const { index, release, since } = scope;
  const records = scope.members.filter(({ role }) => role === 'record');
  const newest = records.find(({ item }) => item === release?.latest?.item);
  const mark = (
    status: 'uninstalling' | 'uninstalled',
    rest: Pick<Operation, 'label'> & Partial<Operation>,
  ): Operation[] =>
    newest && !release?.latest?.undecodable
      ? [{ ...on(newest), action: setStatus(newest.item, status), argument: status, needs, ...rest }]
      : [];

  const preDelete = (release?.hooks ?? []).filter(({ event }) => event === 'pre-delete');
  const hooksPassed = Array.from({ length: preDelete.length + 1 }, (_, position) =>
    uninstalling.hook(index, 'pre-delete', position),
  );
  const begin = mark('uninstalling', {
    label: labels.mark,
    after: hooksPassed,
    provides: [uninstalling.prepared(index), milestone.begun(index)],
  });
  const closing = {
    needs,
    after: [uninstalling.prepared(index), uninstalling.uninstalled(index), gone(objects)],
    provides: [uninstalling.purged(index)],
  };
  // The newest record goes last: after a crash it still says that the uninstall had begun.
  const last = { after: [...closing.after, gone(records.flatMap((member) => (member === newest ? [] : member.item)))] };
  return [
    ...(since === undefined ? begin : []),
    ...(target.keepHistory
      ? mark('uninstalled', { ...closing, label: labels.keep })
      : records.map((member) => deletion(member, { ...closing, label: labels.purge, ...(member === newest && last) }))),
  ];
}
