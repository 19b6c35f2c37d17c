import type { Revision } from '../../controllers/helm/stored.ts';
import { isUninstallStatus } from '../../controllers/helm/stored.ts';
import type { Scope } from '../../engine/scope.ts';
import { Jobs, marks, Pods, trueConditions } from '../../kube/builtins.ts';
import { type Item, is, type Manifest, type Ref } from '../../kube/objects.ts';
import type { ReleaseTarget } from '../../syntax/target.ts';
import { digText } from '../../text/json.ts';

export interface Hook {
  event: 'pre-delete' | 'post-delete';
  name: string;
  /** Stands for the record, the event and the manifest. */
  digest: string;
  /** Absent when the manifest cannot be parsed or its kind is not served. */
  object?: { ref: Ref; manifest: Manifest };
  deleteOn: ('succeeded' | 'failed')[];
  passed: boolean;
  /** What has the hook's name now. */
  existing?: { item: Item; state: 'running' | 'succeeded' | 'failed' };
}

export interface Release {
  /** The target's own records, oldest first. */
  revisions: Revision[];
  /** The one whose status and hooks count. */
  latest?: Revision;
  /** What was brought back after its uninstall began. That uninstall then no longer counts as begun. */
  restored?: Item;
  /** Both Tiller and a later Helm have records of this name. */
  migrated: boolean;
  /** Where its objects go by default. Flux can keep the records, which give the target its namespace, elsewhere. */
  installedIn: string;
  hooks: Hook[];
  /** The Flux HelmReleases that manage it. */
  managers: Item[];
  /** UIDs of objects that only an untrusted record, or only their own marks, tie to the release. */
  unproven: Set<string>;
  kept: { item: Ref; why: 'policy' | 'adopted' | 'history' | 'hook' | 'shared' }[];
  /** Manifest documents that could not be parsed. */
  badDocuments: number;
  /** Kinds in the manifest that the cluster no longer has. */
  vanishedKinds: string[];
  /** Kinds that it serves only in another version, each with the version that the manifest names. */
  movedKinds: string[];
}

export interface ReleaseScope extends Scope {
  target: ReleaseTarget;
  release: Release;
}

export const isRelease = (scope: Scope): scope is ReleaseScope => scope.target.kind === 'release';

/** A release that lives in a namespace which is being deleted. */
export interface NamespaceRelease {
  name: string;
  /** Absent when its records have already gone. */
  latest?: Revision;
  outside: Ref[];
}

/** How long a hook may run, as in Helm. */
export const HOOK_TIMEOUT = 300_000;

/** A hook that passed before a release was left installed, a backup for instance, is not good for ever. */
export const PASS_HOLDS_FOR = 86_400_000;

export const TILLER_HOME = 'kube-system';

/** Whoever can write here commands Flux, which may install anywhere. */
export const FLUX_HOME = 'flux-system';

/** Only an administrator can write to Tiller's usual home. Any other record may be a tenant's forgery. */
export const isTrusted = ({ tiller, item }: Revision): boolean => tiller && item.namespace === TILLER_HOME;

/** Only Jobs and Pods run. Any other hook has passed once it exists. */
export const isJobOrPod = (ref: Ref): boolean => is(ref, Jobs) || is(ref, Pods);

export function hookState(ref: Ref, manifest: Manifest): 'running' | 'succeeded' | 'failed' {
  if (!isJobOrPod(ref)) return 'succeeded';
  const reached = [...trueConditions(manifest).map(({ type }) => type), digText(manifest, 'status', 'phase')];
  if (reached.includes('Failed')) return 'failed';
  return reached.includes('Complete') || reached.includes('Succeeded') ? 'succeeded' : 'running';
}

/**
 * What shows that somebody has undone the uninstall of which the newest record tells: that record, or one of the
 * release's own objects, was created after the uninstall began. Every way of restoring creates them anew.
 */
export function restoredSince({ item: record, status, changedAt }: Revision, objects: Item[]): Item | undefined {
  if (!isUninstallStatus(status)) return undefined;
  // unstick notes which record it marked. That tells a copy whatever the clocks say, even within the same second.
  const markedUid = record.annotations[marks.uninstalling] ?? record.uid;
  if (markedUid !== record.uid) return record;
  return [record, ...objects].find(({ createdAt, deletedAt }) => createdAt > changedAt && deletedAt === undefined);
}

/** Whether the hooks that a record notes as passed did so for an uninstall that has been undone since. */
export function passedBefore({ annotations }: Item, restored?: Item): boolean {
  const [passedAt = ''] = annotations[marks.hooksPassed]?.split(' ') ?? [];
  return !!restored && Date.parse(passedAt) < restored.createdAt;
}
