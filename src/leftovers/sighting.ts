import {
  ApiServices,
  Claims,
  ClusterRoleBindings,
  GroupSnapshotContents,
  MutatingWebhooks,
  SnapshotContents,
  ValidatingWebhooks,
  Volumes,
} from '../kube/builtins.ts';
import { type Ref, type ResourceType, typeName } from '../kube/objects.ts';
import { storageKinds } from '../kube/storage.ts';
import type { RunRecord } from '../records/types.ts';
import { isInCluster, KEPT, type KindInCluster, type LeftoverKind } from '../syntax/leftovers.ts';
import type { Target } from '../syntax/target.ts';
import { flatten, type Text } from '../text/text.ts';
import { CLAIM, isReclaim, keptKey, type Leftover, type LeftoverDetails, OBJECT, RECLAIM } from './types.ts';

/** One run's word that it left something behind. Several runs can have seen the same thing. */
export interface Sighting extends LeftoverDetails {
  kind: LeftoverKind;
  identifier: string;
  /** For a kind that is one object. */
  ref?: Ref;
  leftover: Leftover;
  record: RunRecord;
  /** When the run ended, in epoch milliseconds. */
  at: number;
}

const objectKinds: [ResourceType, KindInCluster][] = [
  [Volumes, 'volume'],
  [ClusterRoleBindings, 'binding'],
  [ValidatingWebhooks, 'webhook'],
  [MutatingWebhooks, 'webhook'],
  [ApiServices, 'apiservice'],
];

/** A retained snapshot outlives its content's object, so only a person can tell when it has gone. */
const snapshotKinds: [ResourceType, LeftoverKind][] = [
  [SnapshotContents, 'snapshot'],
  [GroupSnapshotContents, 'snapshot'],
];

/** The key that a leftover has if it is this target. Undefined for a restore. */
export function leftoverKeyOf(target: Target): string | undefined {
  if (target.kind === 'release') return `release ${target.namespace}/${target.name}`;
  if (target.kind !== 'object') return undefined;
  if (target.type === typeName(Claims)) return `${CLAIM} ${target.namespace}/${target.name}`;
  const key = `${target.type}/${target.namespace ?? ''}/${target.name}`;
  return objectKinds.some(([type]) => typeName(type) === target.type) ? key : `${OBJECT} ${key}`;
}

type Subject = Pick<Sighting, 'kind' | 'identifier' | 'ref' | 'handle'>;

/** What a leftover is about. Its key says so, and a record without `details` has the rest in its sentence. */
function subjectOf({ key, text, details }: Leftover): Subject {
  for (const [type, kind] of [...objectKinds, ...snapshotKinds]) {
    const prefix = `${typeName(type)}//`;
    if (!key.startsWith(prefix)) continue;
    const name = key.slice(prefix.length);
    const handle = / \(handle (.*)\)\. To remove/s.exec(flatten(text))?.[1];
    return { kind, identifier: name, ref: { type, name }, handle };
  }
  for (const { data: type } of storageKinds) {
    const prefix = keptKey({ type, name: '' });
    const name = key.slice(prefix.length);
    if (key.startsWith(prefix)) return { kind: KEPT, identifier: name, ref: { type, name } };
  }
  if (details?.volume) return { kind: 'disk', identifier: details.handle ?? details.volume };
  const [word, ...rest] = key.split(' ');
  switch (word) {
    case CLAIM: {
      const [namespace, name = ''] = rest.join(' ').split('/');
      return { kind: CLAIM, identifier: rest.join(' '), ref: { type: Claims, name, namespace } };
    }
    case RECLAIM:
      return { kind: 'volume', identifier: rest.join(' '), ref: { type: Volumes, name: rest.join(' ') } };
    case OBJECT:
      return { kind: 'object', identifier: rest.join(' ').replace('//', '/') };
    case 'release':
      return { kind: 'release', identifier: rest.join(' ') };
    case 'kubelet':
      return { kind: 'node', identifier: rest.join(' ') };
    case 'cleanup':
      return { kind: 'cleanup', identifier: identifiersIn(text) ?? rest.slice(1).join(' ').trim() };
    default:
      return { kind: 'other', identifier: key };
  }
}

const identifiersIn = (text: Text) => /^\S+ \S+ \((.*?)\): /s.exec(flatten(text))?.[1];

const isKept = (leftover: Leftover) => leftover.key.startsWith(`${KEPT} `) && subjectOf(leftover).kind === KEPT;

const isIdentifiedCleanup = ({ key, text }: Leftover) => key.startsWith('cleanup ') && !!identifiersIn(text);

/** A record's to-dos, and whatever else it knows by an identifier. */
export function sightingsIn(record: RunRecord): Sighting[] {
  const attempt = record.attempts.at(-1);
  if (!attempt) return [];
  const at = Date.parse(attempt.endedAt ?? attempt.startedAt);
  return attempt.leftovers
    .filter(
      (leftover) =>
        leftover.followUp ||
        leftover.details?.objects ||
        isReclaim(leftover) ||
        isKept(leftover) ||
        isIdentifiedCleanup(leftover),
    )
    .map((leftover) => ({ ...subjectOf(leftover), ...leftover.details, leftover, record, at }));
}

/**
 * A volume is ticked once as an object that is kept on purpose, and once more as the disk that outlives it. What was
 * ticked as `other`, before it had a kind of its own, stays ticked.
 */
export const isTicked = ({ record, leftover }: Sighting, kind: LeftoverKind): boolean =>
  !!record.ticked?.some((tick) => tick.key === leftover.key && [kind, 'other'].includes(tick.kind));

/** A provisioner deletes the disk before the volume. Any other volume that goes leaves its disk. */
export const leavesDisk = ({ kind, leftover }: Sighting): boolean => kind === 'volume' && !isReclaim(leftover);

/** Whether a record may be the only word of something outside the cluster. */
export const hasOutsideToDo = (record: RunRecord): boolean =>
  sightingsIn(record).some((sighting) => {
    const kind = leavesDisk(sighting) ? 'disk' : sighting.kind;
    return !isInCluster(kind) && !isTicked(sighting, kind);
  });
