import { Namespaces } from '../../model/builtins.ts';
import type { Consent } from '../../model/consent.ts';
import { type Item, is } from '../../model/objects.ts';
import type { Release } from '../../model/release.ts';
import { lineage, type Member, mustGo, type Scope } from '../../model/snapshot.ts';
import type { ReleaseTarget } from '../../model/target.ts';
import { count, t } from '../../model/text.ts';
import { deletion } from '../deletion.ts';
import { type Case, type Diagnose, type Finding, type Label, type Operation, on } from '../finding.ts';
import { hookFindings } from '../hooks.ts';
import { agree } from '../phrases.ts';
import { deleteObjects } from '../release-objects.ts';
import { describeRelease } from '../release-report.ts';
import { isFinished } from '../status.ts';
import { token } from '../tokens.ts';

const labels = {
  mark: { stage: 'mark the release', say: () => t`mark the release as uninstalling` },
  keep: { stage: 'purge', say: () => t`mark the release as uninstalled, keeping its history` },
  purge: {
    stage: 'purge',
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
  const gone = itemsOf((member) => mustGo(member) && member.role !== 'record' && !lineage(member).some(isHome));
  const order = {
    object: { requires: [token.prepared(index)], provides: [token.emptied(index), token.uninstalled(index)] },
    home: {
      requires: [token.uninstalled(index), token.purged(index)],
      awaits: { gone: [...gone, ...itemsOf(({ role }) => role === 'record')] },
    },
  };
  const unkeepable = t`The newest record cannot be decoded, so its history cannot be kept. Ask again without ${'--keep-history'}.`;
  return [
    {
      ...describeRelease(scope, target, release),
      refusal: target.keepHistory && latest?.undecodable ? unkeepable : undefined,
    },
    ...(latest ? hookFindings(facts, { index, target, latest, needs, gone }, release.hooks) : []),
    { targets: [index], operations: recordOperations(scope, target, needs, gone) },
    ...deleteObjects(scope, release, needs, isHome, (member) => (isHome(member) ? order.home : order.object)),
  ];
}

/** Marks the release first, and purges or closes its records once everything else is verified gone. */
function recordOperations(scope: Scope, target: ReleaseTarget, needs: Consent[], gone: Item[]): Operation[] {
  const { index, release, since } = scope;
  const records = scope.members.filter(({ role }) => role === 'record');
  const newest = records.find(({ item }) => item === release?.latest?.item);
  const setStatus = (
    status: 'uninstalling' | 'uninstalled',
    rest: Pick<Operation, 'label'> & Partial<Operation>,
  ): Operation[] =>
    newest && !release?.latest?.undecodable
      ? [{ ...on(newest), action: { kind: 'set-status', item: newest.item, status }, argument: status, needs, ...rest }]
      : [];

  const preDelete = (release?.hooks ?? []).filter(({ event }) => event === 'pre-delete');
  const hooksPassed = Array.from({ length: preDelete.length + 1 }, (_, position) =>
    token.hook(index, 'pre-delete', position),
  );
  const mark = setStatus('uninstalling', {
    label: labels.mark,
    requires: hooksPassed,
    provides: [token.prepared(index), token.begun(index)],
  });
  const closing = {
    needs,
    requires: [token.prepared(index), token.uninstalled(index)],
    provides: [token.purged(index)],
    awaits: { gone },
  };
  // The newest record goes last: after a crash it still says that the uninstall had begun.
  const last = {
    last: true,
    awaits: { gone: [...gone, ...records.flatMap((member) => (member === newest ? [] : member.item))] },
  };
  return [
    ...(since === undefined ? mark : []),
    ...(target.keepHistory
      ? setStatus('uninstalled', { ...closing, label: labels.keep })
      : records.map((member) => deletion(member, { ...closing, label: labels.purge, ...(member === newest && last) }))),
  ];
}
