import { flatMapAsync } from '../collections.ts';
import type { Diagnose } from '../engine/plan/finding.ts';
import type { Scope } from '../engine/scope.ts';
import type { Manifest } from '../kube/objects.ts';
import type { Found } from '../kube/reader/listing.ts';
import type { Reader } from '../kube/reader/reader.ts';
import { itemsOrThrow, readingOf, seenIn } from '../kube/reading.ts';
import { claimOf } from '../kube/storage.ts';
import { checkObject, namedRelease, wholeObject } from '../leftovers/check.ts';
import { readDeployerCheck } from '../leftovers/found/search.ts';
import { findUnrecorded } from '../leftovers/list.ts';
import { checkRelease } from '../leftovers/releases.ts';
import { sightingsIn } from '../leftovers/sighting.ts';
import { isClearable, track } from '../leftovers/survey.ts';
import { recordsOf } from '../leftovers/ticked.ts';
import { type Recheck, unchecked } from '../leftovers/types.ts';
import { FOUND, KEPT, type KindInCluster, LEFTOVERS } from '../syntax/leftovers.ts';
import { type LeftoversRequest, type ObjectTarget, plainRelease, type Target, targetOf } from '../syntax/target.ts';
import { list, Problem, request, t } from '../text/text.ts';
import { expiredData } from './expired.ts';
import { releaseKind } from './helm/kind.ts';
import type { TargetKind } from './kind.ts';
import { objectKind } from './object/kind.ts';

/**
 * `leftovers KIND` stands for the unused objects of that kind. They are chosen when the plan is made, so a command
 * that was printed long ago takes nothing that has been put to use, or made anew, since.
 */
export const leftoversKind: TargetKind<LeftoversRequest, ObjectTarget> = {
  ...objectKind,
  async resolve(reader, { names, found }) {
    const kinds = names.filter((kind) => kind !== KEPT);
    return [
      ...(kinds.length ? await findUnused(reader, kinds, !!found) : []),
      ...(names.includes(KEPT) ? [expiredData] : []),
    ];
  },
};

async function findUnused(reader: Reader, kinds: KindInCluster[], withFound: boolean) {
  const { records, unreadable } = await reader.once(recordsOf);
  const isAsked = ({ kind }: { kind: string }) => kinds.some((one) => one === kind);
  // A record of any kind can speak for what is found.
  const all = await track(
    reader,
    records.flatMap(sightingsIn).filter((one) => withFound || isAsked(one)),
  );
  // A record that cannot be read may hold the tick that keeps something.
  if (withFound && unreadable[0])
    throw new Problem(t`Nothing that was found can be taken. ${unreadable[0].reason}`, 'unreadable');
  const search = withFound ? await findUnrecorded(reader, all, kinds) : readingOf([]);
  const tracked = all.filter(isAsked);
  const found = seenIn(search).filter(({ isTicked }) => !isTicked);
  const chosen = [
    ...tracked.filter(isClearable).map(({ origin: { identifier }, check }) => ({ identifier, check, isFound: false })),
    ...found.filter(({ check }) => check.standing === 'unused').map((one) => ({ ...one, isFound: true })),
  ];
  const targets = await flatMapAsync(chosen, ({ identifier, check, isFound }) =>
    targetsOf(reader, identifier, isFound, check?.found),
  );
  if (targets.length) return targets;
  itemsOrThrow(search);
  const unread = [...tracked, ...found].find(({ check }) => check?.standing === 'unknown')?.check?.note;
  if (unread) throw new Problem(t`A ${list(kinds)} was left behind. ${unread}`, 'unreadable');
  if (unreadable[0]) {
    throw new Problem(
      t`No unused ${list(kinds)} is in the records that could be read. ${unreadable[0].reason}`,
      'unreadable',
    );
  }
  const others = t` by a run of unstick. For what others have left: ${request([LEFTOVERS, ...kinds, `--${FOUND}`])}`;
  throw new Problem(t`No unused ${list(kinds)} is left behind on ${reader.cluster.name}${withFound ? t`.` : others}`);
}

async function targetsOf(reader: Reader, identifier: string, isFound: boolean, found?: Found): Promise<Target[]> {
  if (found) return [{ ...targetOf(found.item), unused: { claim: claimOf(found.body), found: isFound || undefined } }];
  const { name, namespace } = namedRelease({ identifier });
  // With its namespace gone, a hook has nowhere to run.
  return releaseKind.resolve(reader, { ...plainRelease(name, namespace), noHooks: true, unused: {} }, {});
}

type CheckedScope = Scope & { reused?: Recheck };

/** An approval can come a day after its plan, so each inspection checks again what was chosen for being unused. */
export const ifUnused = (kind: TargetKind): TargetKind => ({
  ...kind,
  async inspect(reader, index, target, previous) {
    const scope: CheckedScope = await kind.inspect(reader, index, target, previous);
    scope.reused = (await checkAgain(reader, scope)).find(({ standing }) => standing !== 'unused');
    return scope;
  },
});

async function checkAgain(reader: Reader, { target, root, named = [] }: Scope): Promise<Recheck[]> {
  if (target.kind === 'release') {
    const items = named.flatMap(({ item, role }) => (role === 'target' ? item : []));
    return items.some(({ deletedAt }) => deletedAt === undefined) ? [await checkRelease(reader, target, items)] : [];
  }
  if (target.kind !== 'object' || !root || root.deletedAt !== undefined) return [];
  const reading = await wholeObject(reader, root);
  if (!reading.complete) return [unchecked(reading)];
  const isAsLeft = (volume: Manifest) => claimOf(volume) === target.unused?.claim;
  const checks = await Promise.all(reading.items.map((found) => checkObject(reader, found, isAsLeft)));
  const deployed = target.unused?.found && (await reader.once(readDeployerCheck))(root);
  return deployed ? [...checks, deployed] : checks;
}

export const reusedLeftovers: Diagnose = ({ scopes }) =>
  scopes.flatMap(({ index, title, reused }: CheckedScope) =>
    reused ? [{ targets: [index], refusal: t`${title} stays. ${reused.note ?? t`It is in use again.`}` }] : [],
  );
