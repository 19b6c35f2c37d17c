import { isCustom } from './builtins.ts';
import { type Ref, type ResourceType, typeName } from './objects.ts';

export const DEFAULT_PREFIX = '/registry';

const irregular = new Map([
  ['services', 'services/specs'],
  ['endpoints', 'services/endpoints'],
  ['nodes', 'minions'],
  ['ingresses', 'ingress'],
  ['replicationcontrollers', 'controllers'],
  ['podsecuritypolicies', 'podsecuritypolicy'],
]);

type Named = Pick<ResourceType, 'group' | 'resource'>;

/** The start of every key of a type, or of a type in one namespace. It ends in a slash, so `a` never matches `a-b`. */
export function keyPrefix(prefix: string, type: Named, namespace?: string): string {
  const grouped = isCustom(type) || /^api(extensions|registration)\./.test(type.group);
  const directory = grouped ? `${type.group}/${type.resource}` : (irregular.get(type.resource) ?? type.resource);
  return `${prefix}/${directory}/${namespace ? `${namespace}/` : ''}`;
}

export const keyOf = (prefix: string, ref: Ref): string => keyPrefix(prefix, ref.type, ref.namespace) + ref.name;

/** Takes a key apart. `custom` is the `plural.group` of a key that is filed under its group. */
export function parseKey(prefix: string, key: string): { custom?: string; namespace?: string; name: string } {
  const [first = '', ...rest] = key.slice(prefix.length + 1).split('/');
  const grouped = first.includes('.');
  const [name = '', namespace] = rest.slice(grouped || first === 'services' ? 1 : 0).reverse();
  return { custom: grouped ? typeName({ group: first, resource: rest[0] ?? '' }) : undefined, namespace, name };
}
