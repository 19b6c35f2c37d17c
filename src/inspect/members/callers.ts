import { flatMapAsync, groups, unique } from '../../data/collections.ts';
import { Services } from '../../kubernetes/builtins.ts';
import type { Item } from '../../kubernetes/objects.ts';
import { merge } from '../../model/reading.ts';
import { isBegun, mustGo, type Scope } from '../../model/scope.ts';
import type { Reader } from '../reads/reader.ts';
import { ownership } from './dependents.ts';
import { type Reference, serviceCallers } from './references.ts';
import { see } from './scope.ts';

const keyOf = ({ namespace, name }: Pick<Reference, 'namespace' | 'name'>) => `${namespace}/${name}`;

/** The Services that unstick deletes, under any target of one inspection. */
const deletedServices = () => new Set<string>();

/** Kubernetes is already deleting a terminating namespace's Services, but a release's go only if unstick deletes them. */
function servicesOf(scope: Scope): string[] {
  const isOurs = scope.target.kind === 'release' || !isBegun(scope);
  const called = scope.members.filter(
    (member) => isOurs && mustGo(member) && member.callers?.length && member.item.deletedAt === undefined,
  );
  return unique([...(scope.target.services ?? []), ...called.map(({ item }) => keyOf(item))]);
}

/** Notes a target's Services, for the other targets and for later inspections. */
export function noteServices(reader: Reader, scope: Scope): void {
  const services = servicesOf(scope);
  for (const service of services) reader.once(deletedServices).add(service);
  if (services.length) scope.target = { ...scope.target, services };
}

/** The webhook configurations and APIServices that call a Service of this target, and nothing that stays. */
export async function strandedCallers(reader: Reader, scope: Scope): Promise<Item[]> {
  const own = new Set(scope.target.services);
  // A new installation has Services of the same names.
  if (!own.size || scope.successor) return [];
  const deleted = reader.once(deletedServices);
  const references = see(scope, 'effects', await reader.once(serviceCallers));
  const stranded = groups(references, ({ item }) => item.uid).filter(
    (all) => all.some((one) => own.has(keyOf(one))) && all.every((one) => deleted.has(keyOf(one))),
  );
  return flatMapAsync(stranded, async (all) => ((await anyStays(reader, scope, all)) ? [] : [all[0].item]));
}

/** A Service that an earlier inspection counted on deleting may have been kept, or adopted, since. */
async function anyStays(reader: Reader, scope: Scope, references: Reference[]): Promise<boolean> {
  const { doomed } = reader.once(ownership);
  const services = merge(
    await Promise.all(references.map(({ namespace, name = '' }) => reader.get({ type: Services, namespace, name }))),
  );
  return see(scope, 'effects', services).some(({ uid, deletedAt }) => deletedAt === undefined && !doomed.has(uid));
}
