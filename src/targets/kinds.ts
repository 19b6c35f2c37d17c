import type { Target, TargetRequest } from '../commands/target.ts';
import { releaseKind } from '../helm/kind.ts';
import { namespaceReleases } from '../helm/plan/in-namespace.ts';
import { uninstall } from '../helm/plan/uninstall.ts';
import { unlock } from '../helm/plan/unlock.ts';
import type { TargetKind } from '../inspect/target-kind.ts';
import type { Rules } from '../model/rules.ts';
import type { Snapshot } from '../model/snapshot.ts';
import type { Operation } from '../plan/operation.ts';
import { type Planned, planWith } from '../plan/plan.ts';
import type { LastRun } from '../plan/what-can-run.ts';
import { restoreKind } from '../restore/kind.ts';
import { restore } from '../restore/plan/restore.ts';
import { leftoversKind, reusedLeftovers } from './leftovers.ts';
import { objectKind } from './object/kind.ts';
import { live } from './object/live.ts';
import { restoreOrObject } from './restore-or-object.ts';

const kinds: Record<(Target | TargetRequest)['kind'], TargetKind> = {
  object: objectKind,
  named: objectKind,
  selected: objectKind,
  leftovers: leftoversKind,
  release: releaseKind,
  restore: { ...restoreKind, resolve: restoreOrObject },
};

/** The causes that belong to one kind of target. A plan tells them before the common ones. */
const causes = [live, reusedLeftovers, uninstall, unlock, namespaceReleases, restore];

/** What `leftovers KIND` chose is stored as an object that is `unused`. */
export const kindOf = (target: Target | TargetRequest): TargetKind =>
  kinds['unused' in target && target.unused ? 'leftovers' : target.kind];

export const plan = (snapshot: Snapshot, rules: Rules, borrowed: Operation[] = [], lastRun?: LastRun): Planned =>
  planWith(causes, snapshot, rules, borrowed, lastRun);
