import { releaseNameOf } from '../helm/record.ts';
import { inspect } from '../inspect/inspect.ts';
import { TooLarge } from '../inspect/limits.ts';
import { createReader, type Reader } from '../inspect/reader.ts';
import { findRecords } from '../inspect/release-records.ts';
import { type ResolveOptions, resolve } from '../inspect/resolve.ts';
import { nearest } from '../model/nearest.ts';
import type { Plan } from '../model/plan.ts';
import { Problem } from '../model/problem.ts';
import { leavesUnknown, type Scope } from '../model/snapshot.ts';
import { requestWords, type Target, type TargetRequest } from '../model/target.ts';
import { request, t, words } from '../model/text.ts';
import { plan } from '../plan/plan.ts';
import { isFinished } from '../plan/status.ts';
import { backupNotes } from './backup-size.ts';
import type { Cluster } from './cluster.ts';

/** Plans what was asked for, and keeps the inspection for a run that follows at once. It changes nothing. */
export async function examine(
  cluster: Cluster,
  requests: TargetRequest[],
  options: ResolveOptions & { backupToFile?: boolean } = {},
) {
  const reader = await createReader(cluster);
  const snapshot = await inspect(reader, await resolve(reader, requests, options));
  const isTooLarge = ({ unreadable }: Scope) => unreadable.some(({ reason }) => reason === 'too-large');
  if (snapshot.scopes.length && snapshot.scopes.every(isTooLarge)) throw new TooLarge(cluster.rules);
  for (const scope of snapshot.scopes) await checkRelease(reader, scope);
  const planned = plan(snapshot, cluster.rules).plan;
  const size = planned.steps.length ? await backupNotes(cluster, snapshot, options.backupToFile) : [];
  return { snapshot, plan: { ...planned, notes: [...size, ...planned.notes] } };
}

export const propose = async (...args: Parameters<typeof examine>): Promise<Plan> => (await examine(...args)).plan;

/** A fresh plan for the targets of an earlier one. It tells whether they have gone since. */
export async function proposeAgain(cluster: Cluster, targets: Target[]): Promise<Plan> {
  return plan(await inspect(await createReader(cluster), targets), cluster.rules).plan;
}

/** To a run these states mean that it is done. As a first request they are a mistake. */
async function checkRelease(reader: Reader, scope: Scope): Promise<void> {
  const { target, release, members } = scope;
  if (target.kind !== 'release' || scope.unreadable.some(leavesUnknown)) return;
  const status = release?.latest?.status;
  if (!members.length) {
    const names = (await findRecords(reader, target.namespace, 'owner=helm')).flatMap(
      (item) => releaseNameOf(item) ?? [],
    );
    const near = nearest(target.name, names);
    const hint = near
      ? t`Did you mean ${request(requestWords({ ...target, name: near }))}?`
      : t`Check the name and the namespace. For a Helm 2 release whose Tiller was elsewhere, add ${'--tiller-namespace NAMESPACE'}.`;
    throw new Problem(
      t`There is no release ${target.name} in ${target.namespace}: no record, and no object with its marks. ${hint}`,
    );
  }
  if (target.unlock && !status?.startsWith('pending')) {
    throw new Problem(
      t`Release ${target.name} is ${words(status ?? 'unknown')}, not pending, so there is nothing to unlock.`,
    );
  }
  if (target.keepHistory && isFinished(scope)) {
    throw new Problem(
      t`Release ${target.name} is already deleted. To purge its history: ${request(requestWords({ ...target, keepHistory: false }))}`,
    );
  }
}
