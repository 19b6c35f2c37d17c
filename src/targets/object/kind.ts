import type { ObjectRequest, ObjectTarget } from '../../commands/target.ts';
import { releasesIn } from '../../helm/inspect/in-namespace.ts';
import { unlessTooLarge } from '../../inspect/members/limits.ts';
import { see } from '../../inspect/members/scope.ts';
import type { TargetKind } from '../../inspect/target-kind.ts';
import { deletionState, isBegun, isNamespaceTarget } from '../../model/scope.ts';
import { resolveObjects } from './resolve.ts';
import { objectEdges, objectScope } from './scope.ts';

/** A Kubernetes object of any type. A Namespace or CRD can be a target after it has gone, for what it left. */
export const objectKind: TargetKind<ObjectRequest, ObjectTarget> = {
  resolve: resolveObjects,
  async inspect(reader, index, target, previous) {
    const [scope, releases] = await Promise.all([
      objectScope(reader, index, target, previous),
      isNamespaceTarget(target) ? releasesIn(reader, target.name).catch(unlessTooLarge) : undefined,
    ]);
    return Object.assign(scope, { releases: releases && !scope.successor ? see(scope, 'report', releases) : [] });
  },
  edgesOf: objectEdges,
  stateOf(scope) {
    const isUndecodable = !isBegun(scope) && scope.corrupt.some(({ ref }) => ref.name === scope.target.name);
    return deletionState(scope, scope.root !== undefined || isUndecodable);
  },
};
