import { type Action, Outdated, replaceCurrent, updating } from '../engine/actions/action.ts';
import { readNamespaceLimit } from '../engine/inspect/namespace-limit.ts';
import { dataNames, named } from '../engine/phrases.ts';
import { leftToProvisioner } from '../engine/plan/causes/volumes.ts';
import { isWithinLimit } from '../engine/plan/effects/namespace-limit.ts';
import type { Diagnose, Finding, Label, Operation } from '../engine/plan/finding.ts';
import { emptyScope, type Scope, see } from '../engine/scope.ts';
import { deleteObject, getObject, METADATA } from '../kube/api/requests.ts';
import { Volumes } from '../kube/builtins.ts';
import { asBefore, intactMarkOf, withPolicy } from '../kube/kept.ts';
import { type Item, is, toItem } from '../kube/objects.ts';
import type { Found } from '../kube/reader/listing.ts';
import type { Reader } from '../kube/reader/reader.ts';
import { readingOf } from '../kube/reading.ts';
import { sightingsIn } from '../leftovers/sighting.ts';
import { isClearable, isOpen, track } from '../leftovers/survey.ts';
import { listRecords } from '../records/records.ts';
import { KEPT, LEFTOVERS } from '../syntax/leftovers.ts';
import { Memory, type ObjectTarget, type Target, type TargetRequest } from '../syntax/target.ts';
import { count, flatten, type Text, t } from '../text/text.ts';
import type { TargetKind } from './kind.ts';

/** `leftovers kept`. It stands for whatever has expired at each inspection, and an approval for the objects that it showed. */
export const expiredData: ObjectTarget = { kind: 'object', type: LEFTOVERS, name: KEPT };

export const isExpiredData = (target: Target | TargetRequest): boolean =>
  'type' in target && target.type === LEFTOVERS && (target.kind === 'object' || target.kind === 'named');

interface ExpiredScope extends Scope {
  expired: (Found & { isClaimed?: boolean })[];
  /** What is said of the kept objects that stay. */
  staying: Text[];
}

/** What the runs have kept, and nobody has ticked. */
export async function keptByRuns(reader: Reader) {
  const { records, unreadable } = await listRecords(reader.cluster);
  const sightings = records.flatMap(sightingsIn).filter(({ kind }) => kind === KEPT);
  return { tracked: (await track(reader, sightings)).filter(isOpen), unreadable };
}

export const expiredKind: TargetKind<TargetRequest, ObjectTarget, ExpiredScope> = {
  resolve: async () => [expiredData],
  async inspect(reader, index, target) {
    const { tracked, unreadable } = await keptByRuns(reader);
    const due = tracked
      .filter(isClearable)
      .flatMap(({ check }) => (check?.found ? { ...check.found, isClaimed: check.isClaimed } : []));
    // A run with more rights may have kept data elsewhere, which must not hold up the rest.
    const limit = await reader.once(readNamespaceLimit);
    const expired = due.filter(({ item }) => !limit || isWithinLimit(limit, item));
    const beyond = due.filter((one) => !expired.includes(one)).map(({ item }) => item);
    const early = tracked.filter(({ check }) => check?.standing === 'kept').length;
    const scope: ExpiredScope = {
      ...emptyScope(index, target, []),
      // Nothing is kept a second time, whatever the rules say.
      memory: { ...Memory.parse(target), keepData: 0 },
      title: t`the kept data that has expired`,
      named: expired.flatMap(({ item, isClaimed }) => (isClaimed ? [] : { item, role: 'reclaimed' as const })),
      writes: expired.map(({ item }) => ({ verb: 'UPDATE', ref: item })),
      expired,
      staying: [
        ...(beyond.length ? [t`Expired, and outside what these rights may change: ${named(beyond)}.`] : []),
        ...(early
          ? [
              t`Not expired yet: ${count(early, 'volume or snapshot', 'volumes or snapshots')}. ${'unstick leftovers'} has the dates.`,
            ]
          : []),
        ...tracked.flatMap(({ origin, check }) => (check?.note ? [t`${origin.identifier} stays. ${check.note}`] : [])),
        ...unreadable.slice(0, 1).map(({ reason }) => t`More may be kept. ${reason}`),
      ],
    };
    const unknown = tracked.find(({ check }) => check?.standing === 'unknown')?.check?.note;
    if (unknown)
      see(scope, 'content', readingOf([], [{ type: 'what is kept', reason: 'error', message: flatten(unknown) }]));
    return scope;
  },
  stateOf: ({ expired }) => (expired.length ? 'live' : 'gone'),
};

export const RELEASE = 'release-data';

/** Puts the policy back. A provisioner then deletes a volume that has no claim, but nothing deletes such a content. */
const release = (item: Item, isClaimed: boolean): Action => ({
  kind: RELEASE,
  ...updating(item),
  async perform({ kube }) {
    const deletes = !isClaimed && !is(item, Volumes);
    const changed = await replaceCurrent(kube, item, (current) => {
      const mark = intactMarkOf(item, current);
      if (!mark || current.metadata.resourceVersion !== item.resourceVersion) throw new Outdated();
      // A content keeps its mark to the end, so that a run which dies here can be finished.
      return deletes ? withPolicy(item, current, mark.policy) : asBefore(item, current);
    });
    const content = deletes && changed ? await getObject(kube, item, METADATA) : undefined;
    if (content?.metadata.uid === item.uid) await deleteObject(kube, toItem(item.type, content));
    return changed ? 'changed' : 'unneeded';
  },
});

const isExpiredScope = (scope: Scope): scope is ExpiredScope => isExpiredData(scope.target);

export const releaseExpired: Diagnose = ({ scopes }) =>
  scopes.filter(isExpiredScope).flatMap(({ index, expired, staying }): Finding[] => {
    const targets = [index];
    const names = dataNames(expired);
    const labels = {
      release: { key: 'release data', say: (refs) => t`release the data of ${names(refs)} for deletion` },
      unused: { key: 'unkeep', say: (refs) => t`stop keeping the data of ${names(refs)}, which was never deleted` },
    } satisfies Record<string, Label>;
    const steps = expired.map(({ item, body, isClaimed = false }): Finding => {
      const operation: Operation = {
        action: release(item, isClaimed),
        label: isClaimed ? labels.unused : labels.release,
        needs: isClaimed ? [] : ['delete'],
        targets,
      };
      const leftovers = !isClaimed && is(item, Volumes) ? [leftToProvisioner(item, body)] : [];
      return { targets, operations: [operation], leftovers };
    });
    const items = expired.map(({ item }) => item);
    const summary = t`The data of ${names(items)} was kept until a date that has passed.`;
    return [
      { targets, cause: items.length ? { kind: 'live', key: 'live', summary } : undefined, notes: staying },
      ...steps,
    ];
  });
