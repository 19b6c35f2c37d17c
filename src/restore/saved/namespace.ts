import { dig, digList, digText } from '../../data/dig.ts';
import { markedFor } from '../../helm/marks.ts';
import { ApiServices, Crds, Namespaces } from '../../kubernetes/builtins.ts';
import type { Manifest } from '../../kubernetes/objects.ts';
import { uidsOf } from './choose.ts';
import { isA, itemOf, kindName } from './kinds.ts';

/** What belongs to one namespace: itself, its content, and the cluster-scoped objects that serve it or that it needs. */
export function partOf(objects: Manifest[], namespace: string): Manifest[] {
  const isInside = (object: Manifest) =>
    (isA(object, Namespaces) ? object.metadata.name : object.metadata.namespace) === namespace;
  const inside = objects.filter(isInside);
  const uids = uidsOf(inside);
  const kinds = new Set(inside.map(kindName));

  function serves(object: Manifest): boolean {
    const item = itemOf(object);
    const pointers = [
      markedFor(item),
      dig(object, 'spec', 'claimRef'),
      isA(object, ApiServices) && dig(object, 'spec', 'service'),
      ...digList(object, 'webhooks').map((hook) => dig(hook, 'clientConfig', 'service')),
    ];
    const defined =
      isA(object, Crds) && `${digText(object, 'spec', 'names', 'kind')}.${digText(object, 'spec', 'group')}`;
    return (
      pointers.some((pointer) => dig(pointer, 'namespace') === namespace) ||
      item.owners.some(({ uid }) => uids.has(uid)) ||
      (!!defined && kinds.has(defined))
    );
  }
  const isShared = (object: Manifest) => !object.metadata.namespace && !isA(object, Namespaces);
  return inside.length ? objects.filter((object) => (isShared(object) ? serves(object) : isInside(object))) : [];
}
