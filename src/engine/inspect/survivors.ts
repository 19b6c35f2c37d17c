import { flatMapAsync, groups, uniqueBy } from '../../collections.ts';
import { Events, isContainer } from '../../kube/builtins.ts';
import { type Item, is, typeName } from '../../kube/objects.ts';
import { lookFor } from '../../kube/reader/contents.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { isReclaimed, standsForData } from '../../kube/storage.ts';
import type { Expected } from '../../syntax/target.ts';
import { firstInLineage, isFinished, type Member, mustGo, type Scope, type Survivor, see } from '../scope.ts';

/**
 * The check after a run. Until the target has gone, this notes what is expected to go with it. Then it looks for all of
 * that, so that a wrong forecast of any controller shows up. `previous` is the same run's last look at the target.
 */
export async function readSurvivors(reader: Reader, scope: Scope, previous?: Scope): Promise<void> {
  const foretold = forecastFor(scope).map(({ expected }) => expected);
  scope.expected = uniqueBy(
    [...(previous?.expected ?? []), ...(scope.memory.expected ?? []), ...foretold],
    ({ uid }) => uid,
  );
  if (isFinished(scope)) scope.survivors = await survivorsAmong(reader, scope);
}

/** An approval can come a day later. Its plan carries the outermost of those that the target does not wait for. */
export const toLookForLater = (scope: Scope): Expected[] =>
  isFinished(scope) ? [] : forecastFor(scope).flatMap(({ expected, isOutermost }) => (isOutermost ? expected : []));

/** A Namespace or CRD stands for its content. What is only in the way goes only if its step is needed. */
function forecastFor({ members }: Scope): { expected: Expected; isOutermost: boolean }[] {
  const obstacleAbove = firstInLineage(
    ({ role, isPossible }) =>
      ['holder', 'blocker', 'displaced', 'released'].includes(role) || (role === 'composed' && isPossible),
  );
  const isContent = ({ item, role, parent }: Member) =>
    role === 'content' ||
    (!!parent && isContainer(parent.item) && [item.namespace, typeName(item.type)].includes(parent.item.name));
  const counts = (member: Member) =>
    member.role !== 'record' && !is(member.item, Events) && !isContent(member) && !obstacleAbove(member);
  const countedAbove = firstInLineage(counts);

  return members.filter(counts).map((member) => {
    const { type, name, namespace, uid } = member.item;
    const above = member.parent && countedAbove(member.parent);
    const attached = member.role === 'attached' || undefined;
    return {
      expected: { type: typeName(type), name, namespace, uid, under: above?.item.uid, attached },
      isOutermost: !mustGo(member) && (!above || mustGo(above)),
    };
  });
}

async function survivorsAmong(reader: Reader, scope: Scope): Promise<Survivor[]> {
  const expected = new Map(scope.expected.map((one) => [one.uid, one]));
  const found = see(scope, 'content', await lookFor(reader, scope.expected, (item, { uid }) => item.uid === uid));
  const present = new Set(found.map(({ uid }) => uid));
  // What goes with a survivor is no news of its own.
  const outermost = found.filter(({ uid }) => !present.has(expected.get(uid)?.under ?? ''));

  const volumes = await flatMapAsync(
    groups(outermost.filter(standsForData), ({ type }) => typeName(type)),
    async ([{ type }]) => see(scope, 'content', await reader.whole(type)),
  );
  const reclaimed = new Set(volumes.flatMap(({ item, body }) => (isReclaimed(item, body) ? item.uid : [])));
  const isCollected = ({ owners }: Item) =>
    owners.length > 0 && owners.every(({ uid }) => expected.has(uid) && !present.has(uid));

  return outermost.map((item) => ({
    item,
    isGoing:
      item.deletedAt !== undefined ||
      reclaimed.has(item.uid) ||
      isCollected(item) ||
      !!expected.get(item.uid)?.attached,
  }));
}
