import { dig, digList, digText } from '../data/dig.ts';
import { Crds } from './builtins.ts';
import { type Manifest, type Ref, type ResourceType, typeName } from './objects.ts';

/** A version's schema that accepts any object and prunes nothing. */
export const ANY_OBJECT = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };

export const storageVersion = (crd: Manifest | undefined): string | undefined =>
  digText(
    digList(crd, 'spec', 'versions').find((entry) => dig(entry, 'storage')),
    'name',
  );

/** The type as a CRD serves it, if it serves any version. */
export function servedType(crd: Manifest): ResourceType | undefined {
  const version = digText(
    digList(crd, 'spec', 'versions').find((entry) => dig(entry, 'served')),
    'name',
  );
  const [group = '', resource = '', kind = '', scope] = [
    ['group'],
    ['names', 'plural'],
    ['names', 'kind'],
    ['scope'],
  ].map((path) => digText(crd, 'spec', ...path));
  return version ? { group, version, resource, kind, namespaced: scope === 'Namespaced' } : undefined;
}

export const crdOf = (type: ResourceType): Ref => ({ type: Crds, name: typeName(type) });
