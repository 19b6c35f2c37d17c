import { unique, unlessEmpty } from '../../collections.ts';
import { marks } from '../../kube/builtins.ts';
import type { Manifest } from '../../kube/objects.ts';
import { dig, digList } from '../../text/json.ts';
import type { Interceptor } from '../snapshot.ts';
import { exclusionIds, removeExclusions } from './exclusions.ts';

interface Conditional {
  name?: string;
  matchConditions?: { name: string; expression: string }[];
}

/** The parts of a configuration that take match conditions: each webhook, or a policy's spec. */
const conditionals = (manifest: Manifest) =>
  ('webhooks' in manifest ? digList(manifest, 'webhooks') : [dig(manifest, 'spec') ?? {}]) as Conditional[];

export const conditionalFor = (manifest: Manifest, interceptor: Interceptor): Conditional | undefined =>
  conditionals(manifest).find(({ name }) => interceptor.kind === 'policy' || name === interceptor.name);

/** The ids of the loans whose markers or conditions a configuration carries. */
export function exemptionIds(manifest: Manifest): string[] {
  const names = conditionals(manifest).flatMap(({ matchConditions = [] }) => matchConditions.map(({ name }) => name));
  const ids = [...names, ...Object.keys(manifest.metadata.annotations ?? {})].filter((name) =>
    name.startsWith(marks.loan),
  );
  return unique([...ids.map((name) => name.slice(marks.loan.length).replace(/\..*/, '')), ...exclusionIds(manifest)]);
}

/** The configuration without one loan's exemption, or without all. What others changed meanwhile stays. */
export function withoutExemptions(original: Manifest, id?: string): Manifest {
  const manifest = structuredClone(original);
  const isOurs = (name: string) => (id ? name.replace(/\..*/, '') === marks.loan + id : name.startsWith(marks.loan));
  for (const one of exclusionIds(manifest)) if (!id || one === id) removeExclusions(manifest, one);
  for (const part of conditionals(manifest)) {
    part.matchConditions = unlessEmpty(part.matchConditions?.filter(({ name }) => !isOurs(name)));
  }
  const annotations = Object.entries(manifest.metadata.annotations ?? {}).filter(([name]) => !isOurs(name));
  manifest.metadata.annotations = annotations.length ? Object.fromEntries(annotations) : undefined;
  return manifest;
}
