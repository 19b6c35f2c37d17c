import { flatMapAsync } from '../../data/collections.ts';
import { unavailableApis } from '../../inspect/admission/apis.ts';
import { see, seeContent, seeHidden } from '../../inspect/members/scope.ts';
import { instancesOf, namespaceContent } from '../../inspect/reads/contents.ts';
import { hiddenInstances } from '../../inspect/reads/hidden.ts';
import { Crds, isContainer, Namespaces } from '../../kubernetes/builtins.ts';
import { is } from '../../kubernetes/objects.ts';
import { decodable } from '../../model/reading.ts';
import type { Member } from '../../model/scope.ts';
import { holdsNamespace, isNamespaceTarget, mustGo } from '../../model/scope.ts';
import { takes, targetVertex } from '../graph.ts';
import type { FindForTarget, FindFromMembers } from '../search.ts';

/** A Namespace takes all that is in it, and a CRD its instances. */
export const content: FindFromMembers = ({ reader }, scope, fresh) =>
  flatMapAsync(
    fresh.filter(({ item }) => isContainer(item)),
    async (member) => {
      const { item } = member;
      const isCrd = is(item, Crds);
      const reading = await (isCrd ? instancesOf(reader, item) : namespaceContent(reader, item.name));
      if (!mustGo(member)) return takes(item, see(scope, 'effects', decodable(reading)), 'content');
      if (!isCrd) seeHidden(scope, await hiddenInstances(reader, item.name));
      return takes(item, seeContent(scope, reading), 'content');
    },
  );

/** A namespace's content is listed whole, so there is nothing further to find in there. */
export const isInListedNamespace = ({ item, role, parent, scope }: Member): boolean =>
  parent
    ? is(parent.item, Namespaces) && parent.item.name === item.namespace
    : role === 'content' && isNamespaceTarget(scope.target);

/** No namespace finishes while an APIService is down, so a step may have to delete that. */
export const deadApis: FindForTarget = async ({ reader }, scope) => {
  const apis = holdsNamespace(scope) ? see(scope, 'effects', await reader.once(unavailableApis)) : [];
  return takes(
    targetVertex(scope),
    apis.map(({ item }) => item),
    'displaced',
  );
};
