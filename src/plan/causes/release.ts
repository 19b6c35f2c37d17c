import { Namespaces } from '../../model/builtins.ts';
import type { Consent } from '../../model/consent.ts';
import { is } from '../../model/objects.ts';
import type { Release } from '../../model/release.ts';
import { lineage, type Member, mustGo, type Scope } from '../../model/snapshot.ts';
import type { ReleaseTarget } from '../../model/target.ts';
import { count, t } from '../../model/text.ts';
import { cautionFor, deletion } from '../destruction.ts';
import { type Case, type Diagnose, type Finding, type Label, type Operation, on } from '../finding.ts';
import { hookFindings } from '../hooks.ts';
import { deleteObjects } from '../release-objects.ts';
import { describeRelease } from '../release-report.ts';
import { isFinished } from '../status.ts';
import { token } from '../tokens.ts';

/** Uninstalls a Helm release. */
export const release: Diagnose = (facts) =>
  facts.scopes.flatMap((scope) => {
    const { target, release } = scope;
    return target.kind === 'release' && release && !target.unlock && !isFinished(scope)
      ? uninstall(facts, scope, target, release)
      : [];
  });

function uninstall(facts: Case, scope: Scope, target: ReleaseTarget, release: Release): Finding[] {
  const { latest } = release;
  const begun = scope.since !== undefined;
  const mayBeInstalling = !!latest?.status.startsWith('pending') && !facts.isOverdue(latest.changedAt);
  const needs: Consent[] = begun ? [] : mayBeInstalling ? ['delete', 'force'] : ['delete'];
  const isHome = ({ item }: Member) => is(item, Namespaces) && item.name === target.namespace;
  const objects = scope.members.filter(
    (member) => mustGo(member) && member.role !== 'record' && !lineage(member).some(isHome),
  );
  const gone = objects.map(({ item }) => item);
  const done = token.uninstalled(scope.index);
  const prepared = `prepared ${scope.index}`;
  const purged = `purged ${scope.index}`;

  const records = scope.members.filter(({ role }) => role === 'record');
  const newest = records.find(({ item }) => item === latest?.item);
  const setStatus = (member: Member, status: 'uninstalling' | 'uninstalled', label: Label): Operation => ({
    ...on(member),
    action: { kind: 'set-status', item: member.item, status },
    argument: status,
    label,
    needs,
  });
  const mark: Label = { stage: 'mark the release', say: () => t`mark the release as uninstalling` };
  const keep: Label = { stage: 'purge', say: () => t`mark the release as uninstalled, keeping its history` };
  const purge: Label = {
    stage: 'purge',
    say: (subjects) =>
      t`purge ${count(subjects.length, 'release record')}; the rollback history goes with ${subjects.length === 1 ? t`it` : t`them`}`,
  };
  const older = records.filter((member) => member !== newest).map(({ item }) => item);
  const rewritable = newest && !latest?.undecodable;
  const last = { requires: [done, prepared], provides: [purged], awaits: { gone } };
  const operations = [
    ...(rewritable && !begun
      ? [
          {
            ...setStatus(newest, 'uninstalling', mark),
            requires: [`pre-delete ${scope.index}`],
            provides: [prepared, token.begun(scope.index)],
          },
        ]
      : []),
    ...(target.keepHistory
      ? rewritable
        ? [{ ...setStatus(newest, 'uninstalled', keep), ...last }]
        : []
      : // The newest record goes last: after a crash it still says that the uninstall had begun.
        records.map((member) =>
          deletion(facts, member, {
            label: purge,
            needs,
            ...last,
            ...(member === newest && { last: true, awaits: { gone: [...gone, ...older] } }),
          }),
        )),
  ];

  const deletes = deleteObjects(facts, scope, release, needs, isHome, (member) =>
    isHome(member)
      ? { requires: [purged, done], awaits: { gone: [...gone, ...records.map(({ item }) => item)] } }
      : { requires: [prepared, `pre-delete ${scope.index}`], provides: [done, `objects ${scope.index}`] },
  );
  const unkeepable = t`The newest record cannot be decoded, so its history cannot be kept. Ask again without ${'--keep-history'}.`;
  return [
    {
      ...describeRelease(scope, target, release),
      cautions: begun ? [] : [cautionFor(facts, t`release ${target.name}`, scope.members)],
      refusal: target.keepHistory && latest?.undecodable ? unkeepable : undefined,
    },
    ...hookFindings(facts, scope, target, release, { needs, prepared, gone }),
    { targets: [scope.index], operations },
    ...deletes,
  ];
}
