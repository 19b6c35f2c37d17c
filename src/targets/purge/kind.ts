import { noBackup, runsOfDeletion } from '../../backup/runs.ts';
import { storedBackups } from '../../backup/stored.ts';
import { HOME_NAMESPACE } from '../../config/rules.ts';
import { dataNames, fullName } from '../../engine/phrases.ts';
import type { Diagnose, Finding, Operation } from '../../engine/plan/finding.ts';
import { emptyScope, type Scope } from '../../engine/scope.ts';
import { isMarkedProtected, marks } from '../../kube/builtins.ts';
import type { Item } from '../../kube/objects.ts';
import { listRecords } from '../../records/records.ts';
import type { RunRecord, UnreadableRecord } from '../../records/types.ts';
import type { PurgeTarget } from '../../syntax/target.ts';
import { requestWords } from '../../syntax/words.ts';
import { count, list, Problem, request, type Text, t } from '../../text/text.ts';
import type { TargetKind } from '../kind.ts';
import { inUse, isUnfinished, purge } from './purge.ts';
import { dataKeptWith, type KeptData, runUsing } from './users.ts';

interface PurgeScope extends Scope {
  target: PurgeTarget;
  parts: Item[];
  record?: RunRecord;
  user?: RunRecord;
  kept: KeptData[];
  /** The ids of the same deletion's other backups. */
  others: string[];
  unknownRun?: UnreadableRecord;
}

/** `backup ID --purge`. Its Secrets are no members, or the run would back them up again. */
export const purgeKind: TargetKind<PurgeTarget, PurgeTarget, PurgeScope> = {
  resolve: async (_, asked) => [{ ...asked, name: asked.name.toLowerCase() }],
  async inspect({ cluster }, index, target) {
    const id = target.name;
    const [backups, { records, unreadable }] = await Promise.all([storedBackups(cluster.kube), listRecords(cluster)]);
    const parts = backups.get(id) ?? [];
    return {
      ...emptyScope(index, target, t`backup`),
      target,
      writes: parts.map((ref) => ({ verb: 'DELETE', ref })),
      parts,
      record: records.find((record) => record.id === id),
      user: runUsing(id, records),
      kept: await dataKeptWith(cluster.kube, id, records),
      others: runsOfDeletion([id], records).flatMap((run) => (run.id !== id && backups.has(run.id) ? run.id : [])),
      unknownRun: unreadable[0],
    };
  },
  stateOf: ({ parts }) => (parts.length ? 'live' : 'gone'),
  async checkRequest({ cluster }, { target: { name }, parts, record, user }) {
    if (parts.length || record?.purged) return;
    if (record?.backupFile)
      throw new Problem(t`Plan ${name} saved its backup in ${record.backupFile}. Delete that file.`);
    throw user ? new Problem(inUse(name, user)) : noBackup(cluster, name, record, 'backup');
  },
};

const isPurge = (scope: Scope): scope is PurgeScope => scope.target.kind === 'backup';

function refusalOf({ target: { name }, parts, user, unknownRun }: PurgeScope, home?: Item): Text | undefined {
  const held = [...parts, home].find(isMarkedProtected);
  if (held) return t`Backup ${name} stays, since ${fullName(held)} is annotated ${`${marks.protected}: "true"`}.`;
  if (user) return inUse(name, user);
  return unknownRun && t`Backup ${name} stays, since a run may need it. ${unknownRun.reason}`;
}

export const purgeBackup: Diagnose = ({ scopes, namespaces }) =>
  scopes.filter(isPurge).flatMap((scope): Finding[] => {
    const { index, target, parts, record, kept, others } = scope;
    const targets = [index];
    const id = target.name;
    if (!parts.length) return [];
    const refusal = refusalOf(scope, namespaces.get(HOME_NAMESPACE));
    if (refusal) return [{ targets, refusal }];

    const operation: Operation = {
      action: purge(id, parts),
      label: { key: `purge ${id}`, say: () => t`delete backup ${id} for good` },
      needs: kept.length ? ['delete', 'force'] : ['delete'],
      targets,
      // An approval does not cover what has been added to the backup since.
      argument: parts.map(({ uid }) => uid).sort(),
    };
    const content = record ? t`${count(record.backedUp, 'manifest')} of ${list(record.targets, 5)}` : t`manifests`;
    const names = dataNames(kept)(kept.map(({ item }) => item));
    const cautions = [
      t`Nothing in backup ${id} can be restored afterwards, and no copy of it is made.`,
      kept.length > 0 &&
        t`The data of ${names} is kept, and a restore needs this backup to bring it back. The purge leaves that data alone.`,
    ];
    const notes = [
      !!record &&
        isUnfinished(record) &&
        t`Plan ${id} did not finish, and is withdrawn: it cannot go on without its backup.`,
      ...others.map(
        (name) =>
          t`Backup ${name} is of the same deletion, may hold the same objects, and stays. To purge it too: ${request(requestWords({ ...target, name }))}`,
      ),
    ];
    const leftover = (text: Text, at: number) => ({ key: `backups ${id} ${at}`, text, commands: [], followUp: false });
    return [
      {
        targets,
        cause: {
          kind: 'live',
          key: 'live',
          summary: t`Backup ${id} holds ${content}, in ${count(parts.length, 'Secret')}.`,
        },
        operations: [operation],
        cautions: cautions.filter((text) => text !== false),
        leftovers: notes.filter((text) => text !== false).map(leftover),
      },
    ];
  });
