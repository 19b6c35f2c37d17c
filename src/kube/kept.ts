import { z } from 'zod';
import { dig, digest, digText, tryParse } from '../text/json.ts';
import { marks } from './builtins.ts';
import { type Manifest, managersOf, type Ref } from './objects.ts';
import { isReclaimed, storageKindOf } from './storage.ts';

// A volume or snapshot content that `--keep-data` has switched to Retain says so itself, in one annotation.

const Mark = z.object({
  until: z.iso.datetime(),
  /** The policy to put back. */
  policy: z.enum(['Delete', 'Recycle']),
  /** Differs for each write of the mark, so that a run can tell its own. */
  id: z.string(),
  /** Stands for the object as it was marked. Any edit since makes it differ. */
  seal: z.string(),
});
export type Mark = z.infer<typeof Mark>;

export const isMarkedKept = (body: Manifest | undefined): boolean => !!body?.metadata.annotations?.[marks.kept];

/** Undefined also for a mark that cannot be read. */
export const markOf = (body: Manifest | undefined): Mark | undefined =>
  Mark.safeParse(tryParse(body?.metadata.annotations?.[marks.kept] ?? '')).data;

/** The mark of an object that nobody has edited since it was marked, except perhaps to put its policy back. */
export function intactMarkOf(ref: Ref, body: Manifest | undefined): Mark | undefined {
  const mark = markOf(body);
  return body && mark && mark.seal === sealOf(ref, body, mark) ? mark : undefined;
}

/** The mark of an object that is kept just as unstick left it. */
export const keptMarkOf = (ref: Ref, body: Manifest | undefined): Mark | undefined =>
  isReclaimed(ref, body) ? undefined : intactMarkOf(ref, body);

/** Whether somebody else has asked for Retain too, which changes no value. Only the field's managers show it. */
export function isRetainChosen(ref: Ref, body: Manifest): boolean {
  const field = `f:${storageKindOf(ref)?.policy}`;
  const setters = managersOf(body, 'f:spec', field);
  return !isReclaimed(ref, body) && setters.some(({ manager }) => manager !== 'unstick');
}

/** Kubernetes and its storage sidecars write these while a claim or snapshot goes. */
const automatic = /^([^/]*\.)?(kubernetes|k8s)\.io\//;

/** The UID is part of it, so a copy in another cluster, which shares the disk, is never taken for the original. */
function sealOf(ref: Ref, { metadata, spec }: Manifest, { until, policy }: Pick<Mark, 'until' | 'policy'>): string {
  const kind = storageKindOf(ref);
  const fields = (value: unknown, isLeftOut: (key: string) => boolean) =>
    Object.entries(value ?? {})
      .filter(([key]) => !isLeftOut(key))
      .sort(([a], [b]) => (a < b ? -1 : 1));
  return digest(
    [metadata.uid, until, policy],
    fields(spec, (key) => key === kind?.policy || key === kind?.reference),
    ['namespace', 'name', 'uid'].map((key) => dig(spec, kind?.reference ?? '', key)),
    fields(metadata.labels, (key) => automatic.test(key)),
    fields(metadata.annotations, (key) => automatic.test(key) || key === marks.kept || key === marks.nudged),
  );
}

export function withPolicy(ref: Ref, body: Manifest, policy: string): Manifest {
  return { ...body, spec: Object.assign({}, body.spec, { [storageKindOf(ref)?.policy ?? '']: policy }) };
}

/** The object, kept until this date or the later one that it has. Undefined if Retain is somebody's own choice. */
export function asKept(ref: Ref, body: Manifest, date: string, id: string): Manifest | undefined {
  const earlier = keptMarkOf(ref, body);
  const policy = earlier?.policy ?? digText(body, 'spec', storageKindOf(ref)?.policy ?? '');
  if (policy !== 'Delete' && policy !== 'Recycle') return undefined;
  const until = earlier && earlier.until > date ? earlier.until : date;
  const mark: Mark = { until, policy, id, seal: sealOf(ref, body, { until, policy }) };
  const annotations = { ...body.metadata.annotations, [marks.kept]: JSON.stringify(mark) };
  return { ...withPolicy(ref, body, 'Retain'), metadata: { ...body.metadata, annotations } };
}

/** The object with its own policy and no mark. Undefined if it has no mark to go by. */
export function asBefore(ref: Ref, body: Manifest): Manifest | undefined {
  const mark = markOf(body);
  const { [marks.kept]: _, ...annotations } = body.metadata.annotations ?? {};
  return mark && { ...withPolicy(ref, body, mark.policy), metadata: { ...body.metadata, annotations } };
}
