import { flatMapAsync, groups, unique, uniqueBy } from '../../../collections.ts';
import { markedFor } from '../../../controllers/helm/marks.ts';
import { distinctive, squash, tokens, within } from '../../../controllers/names.ts';
import { allows, type Grant } from '../../../controllers/rbac.ts';
import { isClaimOf, podUses } from '../../../controllers/templates.ts';
import { type Runner, runnersOf, type Template } from '../../../controllers/workloads.ts';
import {
  Claims,
  DaemonSets,
  Deployments,
  isIncidental,
  Leases,
  Namespaces,
  Nodes,
  StatefulSets,
} from '../../../kube/builtins.ts';
import { type Item, is, type ResourceType, typeName } from '../../../kube/objects.ts';
import { isSwept } from '../../../kube/reader/reader.ts';
import { claimSize, standsForData } from '../../../kube/storage.ts';
import { isFinished, type Scope, see } from '../../scope.ts';
import type { Edge } from '../graph.ts';
import type { FindWithEvidence, Search } from '../search.ts';
import { rightsAtStake } from './operators.ts';

const workloadTypes = [Deployments, StatefulSets, DaemonSets];

const workloadsOf = (scope: Scope, types: ResourceType[]): Item[] =>
  (isFinished(scope) ? [] : scope.members).flatMap(({ item, role, isPossible }) =>
    role !== 'displaced' && !isPossible && types.some((type) => is(item, type)) ? item : [],
  );

const goingNamespaces = ({ scopes }: Search): Set<string | undefined> =>
  new Set(scopes.flatMap(({ members }) => members.flatMap(({ item }) => (is(item, Namespaces) ? item.name : []))));

/** A StatefulSet leaves its claims, unless its retention policy has made it their owner. */
export const leftClaims: FindWithEvidence = (search) => {
  const { reader, scopes, going } = search;
  const emptied = goingNamespaces(search);
  return flatMapAsync(scopes, (scope) => {
    const statefulSets = workloadsOf(scope, [StatefulSets]).filter(({ namespace }) => !emptied.has(namespace));
    return flatMapAsync(
      groups(statefulSets, ({ namespace }) => namespace),
      async ([{ namespace }]) => {
        const whole = async (type: ResourceType) => see(scope, 'report', await reader.whole(type, { namespace }));
        const [all, claims] = await Promise.all([whole(StatefulSets), whole(Claims)]);
        const leaving = all.filter(({ item }) => statefulSets.some(({ uid }) => uid === item.uid));
        const edges = claims.flatMap(({ item: to, body }) => {
          const stays = !going.has(to.uid) && to.deletedAt === undefined && !to.owners.length;
          const from = stays && leaving.find((one) => isClaimOf(one.body, to.name))?.item;
          return from ? { relation: 'leaves' as const, from, to, as: 'claim' as const, size: claimSize(body) } : [];
        });
        const uses = edges.length ? see(scope, 'report', await podUses(reader, namespace)) : [];
        const mounted = new Set(uses.flatMap(({ item, claims }) => (going.has(item.uid) ? [] : claims)));
        return edges.filter(({ to }) => !mounted.has(to.name));
      },
    );
  });
};

/**
 * An operator leaves what it has made at run time without an owner reference. Its account may create such an object, and
 * the object's only field manager has its name. What it makes in its users' namespaces is theirs, except for workloads.
 */
export const leftByOperators: FindWithEvidence = async (search) => {
  const { reader, scopes, going } = search;
  if (scopes.every((scope) => !workloadsOf(scope, workloadTypes).length)) return [];
  const { all, atStake } = await rightsAtStake(search);
  const emptied = goingNamespaces(search);
  const homes = new Set(atStake.flatMap(({ subject }) => ('namespace' in subject ? subject.namespace : [])));

  async function madeBy(scope: Scope, from: Item, runner: Runner): Promise<Edge[]> {
    const isItsOwn = ({ subject }: Grant) =>
      'namespace' in subject && subject.namespace === from.namespace && subject.name === runner.account;
    const grants = all.filter(isItsOwn);
    const made = await flatMapAsync(reader.discovery.types.filter(isSwept), async (type) => {
      const places = grants.filter(({ role }) => allows(role, 'create', type)).map(({ namespace }) => namespace);
      const lists = placesToList(type, places, from.namespace).filter((place) => !emptied.has(place));
      return flatMapAsync(lists, async (namespace) => see(scope, 'report', await reader.list(type, namespace)));
    });
    // A second installation has the same field manager. So has many an operator whose program is called `manager`.
    const hasRival = ({ type, namespace = '*', madeBy = '' }: Item) =>
      all.some(({ subject, role, ...grant }) => {
        if (
          !('namespace' in subject) ||
          emptied.has(subject.namespace) ||
          accountsGoing.has(`${subject.namespace}/${subject.name}`)
        )
          return false;
        const words = distinctive(madeBy);
        const isNamesake = !words.length || within(words, tokens(`${subject.namespace} ${subject.name}`));
        return isNamesake && ['*', namespace].includes(grant.namespace) && allows(role, 'create', type);
      });
    return uniqueBy(made, ({ uid }) => uid)
      .filter((item) => !going.has(item.uid) && !emptied.has(item.namespace) && isLoose(item))
      .filter((item) => isManagerOf(runner, item.madeBy) && !hasRival(item))
      .map((to) => ({ relation: 'leaves', from, to, as: 'made' }));
  }

  const operators = await flatMapAsync(scopes, (scope) => {
    const workloads = workloadsOf(scope, workloadTypes).filter(({ namespace = '' }) => homes.has(namespace));
    return flatMapAsync(
      groups(workloads, ({ type, namespace }) => `${typeName(type)} ${namespace}`),
      async ([{ type, namespace }]) =>
        see(scope, 'report', await reader.whole<Template>(type, { namespace }))
          .filter(({ item }) => going.has(item.uid))
          .flatMap((found) => runnersOf([found], [], 0).map((runner) => ({ scope, item: found.item, runner }))),
    );
  });
  const accountsGoing = new Set(operators.map(({ item, runner }) => `${item.namespace}/${runner.account}`));
  return flatMapAsync(operators, ({ scope, item, runner }) => madeBy(scope, item, runner));
};

/** `places` are where an operator may create the type, with `*` for the whole cluster. */
function placesToList(type: ResourceType, places: string[], home?: string): (string | undefined)[] {
  const isEverywhere = places.includes('*');
  if (!type.namespaced) return isEverywhere ? [undefined] : [];
  if (workloadTypes.some((one) => typeName(one) === typeName(type))) return isEverywhere ? [undefined] : unique(places);
  return isEverywhere || places.includes(home ?? '') ? [home] : [];
}

/** Volumes, nodes and namespaces have a life of their own, whoever made them. What is deployed is its deployer's. */
const isLoose = (item: Item): boolean =>
  item.deletedAt === undefined &&
  !isIncidental(item) &&
  !standsForData(item) &&
  ![Leases, Namespaces, Nodes, Claims].some((type) => is(item, type)) &&
  !item.gitOpsManagers &&
  !markedFor(item);

/** A client's field manager is its program's name, unless it chooses another. */
function isManagerOf({ name, programs }: Runner, manager = ''): boolean {
  if (!manager || /^(kubectl|helm|unstick)\b/.test(manager)) return false;
  const names = [name, ...programs];
  return names.some((one) => squash(one) === squash(manager) || within(distinctive(manager), tokens(one)));
}
