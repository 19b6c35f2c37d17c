import type { V1LabelSelector } from '@kubernetes/client-node';
import { isA, isDeployer, itemOf, stageOf } from '../../backup/saved/kinds.ts';
import { flatMapAsync, groupBy, memoize, uniqueBy } from '../../collections.ts';
import { inventoryKey, inventoryOf, isGitOps, keyInInventory } from '../../controllers/gitops/deployers.ts';
import { markedFor, releaseNameOf } from '../../controllers/helm/marks.ts';
import { type ConfiguredInterceptor, intercepts } from '../../engine/interceptors.ts';
import { fullName, qualified } from '../../engine/phrases.ts';
import { ApiServices, crdOf, Deployments, isAdmission, isCustom, Services } from '../../kube/builtins.ts';
import { type Item, is, type Manifest, type Ref, type ResourceType, refKey, selects } from '../../kube/objects.ts';
import { getWhole } from '../../kube/reader/listing.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { itemsOrThrow } from '../../kube/reading.ts';
import { dig, digList, digText } from '../../text/json.ts';
import { t } from '../../text/text.ts';
import { isDue, type Needs, type Wanted } from './types.ts';

/** What an inspection knows besides the objects. */
interface Surroundings {
  reader: Reader;
  interceptors: ConfiguredInterceptor[];
  /** Those that exist, and those that come back. */
  namespaces: Map<string, Item>;
  typeOf(apiVersion: string, kind: string): ResourceType | undefined;
}

/** Works out, for the objects that would do harm if they came back too early, what each has to wait for. */
export async function needsOf(around: Surroundings, wanted: Wanted[]): Promise<Map<Wanted, Needs>> {
  const { reader } = around;
  const byKey = new Map(wanted.map((one) => [refKey(one.ref), one]));
  /** An object as it will be once the restore is over. */
  const bodyOf = memoize(async (ref: Ref): Promise<Manifest | undefined> => {
    const one = byKey.get(refKey(ref));
    return one?.state === 'absent' ? one.saved : itemsOrThrow(await getWhole(reader.cluster, ref))[0]?.body;
  }, refKey);
  const due = wanted.filter(isDue);
  const context = { ...around, wanted, due, bodyOf };

  const found = [...(await servers(context)), ...(await parameters(context)), ...rollouts(due), ...deployed(due)];
  return new Map(
    [...groupBy(found, ({ of }) => of)].map(([one, all]) => [
      one,
      {
        objects: all.flatMap(({ objects = [] }) => objects),
        servers: uniqueBy(
          all.flatMap(({ servers = [] }) => servers),
          ({ service }) => refKey(service),
        ),
        lack: all.find(({ lack }) => lack)?.lack,
      },
    ]),
  );
}

type Context = Surroundings & { wanted: Wanted[]; due: Wanted[]; bodyOf(ref: Ref): Promise<Manifest | undefined> };
type Need = Partial<Needs> & { of: Wanted };

function serviceIn(holder: unknown): Ref[] {
  const [namespace, name] = ['namespace', 'name'].map((key) => digText(holder, 'service', key));
  return name ? [{ type: Services, namespace, name }] : [];
}

/** The Services that a webhook configuration or an APIService makes requests fail without. */
function calledBy({ ref, saved }: Wanted): Ref[] {
  if (is(ref, ApiServices)) return serviceIn(saved.spec);
  const failClosed = digList(saved, 'webhooks').filter((hook) => dig(hook, 'failurePolicy') !== 'Ignore');
  return failClosed.flatMap((hook) => serviceIn(dig(hook, 'clientConfig')));
}

/** Whatever calls a Service waits for it. So does a custom resource that a Service of this restore converts or admits. */
async function servers({ wanted, due, bodyOf, interceptors, namespaces }: Context): Promise<Need[]> {
  const returning = new Map(wanted.flatMap(({ ref }) => (is(ref, Services) ? [[qualified(ref), ref] as const] : [])));
  const gates = interceptors.filter(({ failsClosed, backend = '' }) => failsClosed && returning.has(backend));
  const convertersOf = memoize(async (type: ResourceType) =>
    serviceIn(dig(await bodyOf(crdOf(type)), 'spec', 'conversion', 'webhook', 'clientConfig')).map(qualified),
  );
  async function passesThrough({ ref, saved }: Wanted): Promise<Ref[]> {
    const admitting = gates.filter((gate) =>
      intercepts(gate, { verb: 'CREATE', ref: { ...itemOf(saved), ...ref } }, namespaces),
    );
    const names = [...(await convertersOf(ref.type)), ...admitting.map(({ backend = '' }) => backend)];
    return names.flatMap((name) => returning.get(name) ?? []);
  }
  async function needFor(of: Wanted, service: Ref): Promise<Need[]> {
    const body = await bodyOf(service);
    if (!body) return [{ of, lack: fullName(service) }];
    // Without a selector, nothing shows what is behind it.
    const selector = Object.entries(dig(body, 'spec', 'selector') ?? {}).map(([key, value]) => `${key}=${value}`);
    const hasPods = selector.length > 0 && dig(body, 'spec', 'type') !== 'ExternalName';
    return [{ of, objects: [service], servers: hasPods ? [{ service, selector: selector.join() }] : [] }];
  }
  const isCaller = ({ saved }: Wanted) => stageOf(saved) === 'webhooks';
  const candidates = due.filter((one) => isCaller(one) || (returning.size && isCustom(one.ref.type)));
  return flatMapAsync(candidates, async (one) =>
    flatMapAsync(isCaller(one) ? calledBy(one) : await passesThrough(one), (service) => needFor(one, service)),
  );
}

/** A policy's binding that finds no parameters denies every request that it matches. */
function parameters({ reader, due, bodyOf, typeOf }: Context): Promise<Need[]> {
  const bindings = due.filter(({ ref }) => isAdmission(ref) && ref.type.kind.endsWith('Binding'));
  return flatMapAsync(bindings, async (of): Promise<Need[]> => {
    const { apiVersion = '', kind = '', spec } = of.saved;
    const policies = typeOf(apiVersion, kind.replace(/Binding$/, ''));
    if (!policies) return [];
    const policy = { type: policies, name: digText(spec, 'policyName') ?? '' };
    const body = await bodyOf(policy);
    const [paramVersion = '', paramKind] = ['apiVersion', 'kind'].map((key) => digText(body, 'spec', 'paramKind', key));
    const wish = dig(spec, 'paramRef') as ParamRef | undefined;
    if (!paramKind || !wish) return [{ of, objects: [policy] }];

    const type = typeOf(paramVersion, paramKind);
    const fits = (item: Item) =>
      (!wish.namespace || item.namespace === wish.namespace) &&
      (wish.name ? item.name === wish.name : selects(wish.selector, item.labels));
    const returning = due.filter(({ saved }) => type && isA(saved, type) && fits(itemOf(saved)));
    const denies = dig(body, 'spec', 'failurePolicy') !== 'Ignore' && wish.parameterNotFoundAction !== 'Allow';
    const exist = async () => !!type && itemsOrThrow(await reader.list(type, wish.namespace)).some(fits);
    const isLacking = denies && !returning.length && !(await exist());
    const lack = t`its parameters, ${paramKind} ${qualified({ ...wish, name: wish.name ?? '*' })}`;
    return [{ of, objects: [policy, ...returning.map(({ ref }) => ref)], lack: isLacking ? lack : undefined }];
  });
}

interface ParamRef {
  name?: string;
  namespace?: string;
  selector?: V1LabelSelector;
  parameterNotFoundAction?: string;
}

const ownerUids = ({ saved }: Wanted) => (saved.metadata.ownerReferences ?? []).map(({ uid }) => uid);

/** A Deployment that found no ReplicaSets would start all its pods from its latest template. */
function rollouts(due: Wanted[]): Need[] {
  const byOwner = groupBy(
    due.filter(({ saved }) => stageOf(saved) === 'rollouts'),
    (one) => ownerUids(one)[0],
  );
  return due.flatMap((of) => {
    const sets = is(of.ref, Deployments) && byOwner.get(of.saved.metadata.uid);
    return sets ? { of, objects: sets.map(({ ref }) => ref) } : [];
  });
}

/** A deployer that misses some of its objects deploys them, and runs its hooks. */
function deployed(due: Wanted[]): Need[] {
  const deployers = due.filter(({ saved }) => isDeployer(saved));
  if (!deployers.length) return [];
  const known = due.flatMap((one) => {
    const item = itemOf(one.saved);
    const release = markedFor(item)?.name ?? releaseNameOf(item);
    return [
      keyInInventory(one.ref),
      ...(release ? [release] : []),
      ...ownerUids(one).filter(() => isDeployer(one.saved)),
    ].map((key) => ({ key, one }));
  });
  const byKey = groupBy(known, ({ key }) => key);
  function deployedBy({ ref, saved }: Wanted): Wanted[] {
    const { objects = [], release = undefined } = isGitOps(ref) ? inventoryOf(ref, saved) : {};
    const keys = [...objects.map(inventoryKey), release?.name, saved.metadata.uid];
    return keys.flatMap((key) => byKey.get(key ?? '') ?? []).map(({ one }) => one);
  }

  // Deployers can deploy each other, even in a circle. One that is still being visited is not waited for.
  const needs = new Map<Wanted, Need | undefined>();
  function visit(of: Wanted): boolean {
    if (needs.has(of)) return !!needs.get(of);
    needs.set(of, undefined);
    const earlier = deployedBy(of).filter((one) => !isDeployer(one.saved) || visit(one));
    needs.set(of, { of, objects: earlier.map(({ ref }) => ref) });
    return true;
  }
  deployers.forEach(visit);
  return [...needs.values()].flatMap((need) => need ?? []);
}
