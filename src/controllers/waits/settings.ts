import type { Item, Manifest } from '../../kube/objects.ts';
import { matchesGlob } from '../../text/glob.ts';
import type { Workload } from '../types.ts';
import type { Lead } from './types.ts';

// Settings that keep a healthy controller from finishing. Operators spell them alike, so none needs a row.

const HOLDS_WHEN_TRUE =
  /^(pause|paused|(pause|skip|disable)reconcil\w*|reconcil\w*(paused|disabled)|unmanaged|(deletion|delete)protection(enabled)?|prevent(deletion|delete|destroy))$/;

function holds(key: string, value: unknown, isMark: boolean): boolean {
  const word = key
    .replace(/^.*\//, '')
    .replace(/[^a-z]/gi, '')
    .toLowerCase();
  if (isMark && word === 'managed') return value === 'false';
  // Some operators go by an annotation's presence alone.
  return HOLDS_WHEN_TRUE.test(word) && (value === true || (isMark && /^(true|enabled|)$/i.test(String(value))));
}

/** The annotation, label or field by which somebody has paused an object, or protected it from deletion. */
export function switchesOn(object: Item, body?: Manifest): Lead[] {
  const places = { annotation: body?.metadata.annotations, label: object.labels, spec: body?.spec };
  return (['annotation', 'label', 'spec'] as const).flatMap((place) =>
    Object.entries(places[place] ?? {}).flatMap(([key, value]) =>
      holds(key, value, place !== 'spec') ? { kind: 'switch' as const, place, key, object } : [],
    ),
  );
}

/** A controller that picks its namespaces by a pattern may drop one as soon as that is terminating. */
export function unwatchedBy(workload: Workload | undefined, home: Item | undefined): Lead[] {
  if (!workload?.watches || !home) return [];
  const patterns = workload.watches.split(',').filter((pattern) => matchesGlob(pattern, home.name));
  const isDropped = home.deletedAt !== undefined && patterns.every((pattern) => pattern.includes('*'));
  const lead = { kind: 'unwatched', workload, namespaces: workload.watches, isMatched: patterns.length > 0 } as const;
  return !patterns.length || isDropped ? [lead] : [];
}
