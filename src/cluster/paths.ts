import { apiVersionOf, type Ref, type ResourceType } from '../kubernetes/objects.ts';

export function collectionPath(type: ResourceType, namespace?: string): string {
  const inside = type.namespaced && namespace ? `/namespaces/${segment(namespace)}` : '';
  return `/${type.group ? 'apis' : 'api'}/${apiVersionOf(type)}${inside}/${type.resource}`;
}

export const objectPath = (ref: Ref): string => `${collectionPath(ref.type, ref.namespace)}/${segment(ref.name)}`;

/** An empty name or a dot would address the whole collection, or its parent. */
function segment(name: string): string {
  if (/^\.{0,2}$/.test(name)) throw new Error(`"${name}" cannot be an object's name`);
  return encodeURIComponent(name);
}
