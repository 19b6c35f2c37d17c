import { flatMapAsync, groups, unique } from '../../collections.ts';
import { APPLICATIONS } from '../../controllers/gitops/deployers.ts';
import { isMarkedFor } from '../../controllers/helm/marks.ts';
import { askFor, fullName, qualified, tally } from '../../engine/phrases.ts';
import { sieveOn } from '../../kube/api/protobuf.ts';
import { Crds, isIncidental, Namespaces } from '../../kube/builtins.ts';
import type { Item, Ref } from '../../kube/objects.ts';
import { hiddenInstances } from '../../kube/reader/contents.ts';
import { getWhole } from '../../kube/reader/listing.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { isAbsent, merge, type Reading, refine, seenIn } from '../../kube/reading.ts';
import { count, list, listOf, type Text, t, words } from '../../text/text.ts';
import { checkRelease } from '../releases.ts';
import { releaseKey } from '../ticked.ts';
import { type Recheck, unchecked } from '../types.ts';
import { type Deployer, deployerName, deployerNouns, deployersOn, HELM, type LiveDeployers } from './deployers.ts';
import type { FoundLeftover } from './finder.ts';

const MARK = /meta\.helm\.sh\/|argocd|\.toolkit\.fluxcd\.io\//;
const SHOWN = 10;

/** The objects that may have outlived their deployer or their namespace. */
export async function sweepForOutlived(reader: Reader): Promise<Reading> {
  const isLost = await reader.once(lostNamespaces);
  return reader.sift(
    sieveOn(
      ['namespace', 'ownerReferences', 'labels', 'annotations', 'managedFields'],
      ({ namespace, ownerReferences, labels, annotations, managedFields = [] }) =>
        isLost(namespace) ||
        (!ownerReferences?.some(({ controller }) => controller) &&
          [...Object.keys({ ...labels, ...annotations }), ...managedFields.map(({ manager = '' }) => manager)].some(
            (key) => MARK.test(key),
          )),
    ),
  );
}

/** Tells whether a namespace is proved not to exist. */
export async function lostNamespaces(reader: Reader): Promise<(name?: string) => boolean> {
  const namespaces = await reader.list(Namespaces);
  const existing = new Set(seenIn(namespaces).map(({ name }) => name));
  return (name) => namespaces.complete && !!name && !existing.has(name);
}

/** What is stranded by a namespace or CRD whose deletion was forced. Only etcd shows the instances of such a CRD. */
export async function stranded(reader: Reader, swept: Item[]): Promise<Reading<FoundLeftover>> {
  const isLost = await reader.once(lostNamespaces);
  const entry = (ref: Ref, items: Item[], what: Text): FoundLeftover => ({
    kind: 'object',
    key: `stranded ${ref.type.kind} ${ref.name}`,
    identifier: `${ref.type.resource}/${ref.name}`,
    items,
    evidence: t`${fullName(ref)} was forced away, and left ${what} stranded in etcd.`,
    check: { standing: 'shared', note: t`To delete that properly: ${askFor(ref)}` },
  });
  const homes = groups(
    swept.filter(({ namespace }) => isLost(namespace)),
    ({ namespace }) => namespace,
  ).map(async (items) => {
    const ref = { type: Namespaces, name: items[0].namespace ?? '' };
    // It may have been created since the namespaces were listed.
    const now = await getWhole(reader.cluster, ref);
    return refine(now, () => (isAbsent(now) ? [entry(ref, items, tally(items))] : []));
  });
  const hidden = (await hiddenInstances(reader)).map(({ type, keys }) =>
    entry({ type: Crds, name: type }, [], count(keys.length, 'object')),
  );
  return refine(merge(await Promise.all(homes)), (all) => [...all, ...hidden]);
}

/** The objects whose marks name only deployers that do not exist here, as one leftover for each deployer. */
export async function undeployed(reader: Reader, swept: Reading, live: LiveDeployers): Promise<Reading<FoundLeftover>> {
  const isLost = await reader.once(lostNamespaces);
  const marked = seenIn(swept)
    .filter((item) => item.deletedAt === undefined && !isIncidental(item) && !isLost(item.namespace))
    .flatMap((item) => {
      const [deployer] = deployersOn(item);
      const isAtHome = !!item.namespace && item.namespace === deployer?.namespace;
      return deployer && !isAtHome ? { item, deployer, alive: live(item) } : [];
    });
  const keyOf = ({ type, ...named }: Deployer) =>
    type === HELM || reader.served(type) ? `${type} ${qualified(named)}` : type;
  const left = groups(
    marked.filter(({ alive }) => isAbsent(alive)),
    ({ deployer }) => keyOf(deployer),
  );
  const found = await flatMapAsync(left, async (same): Promise<FoundLeftover[]> => {
    const { deployer } = same[0];
    const items = same.map(({ item }) => item);
    const common = { key: keyOf(deployer), items };
    const objects = listOf(items, fullName, SHOWN);
    const evidence = t`${deployerName(deployer)} does not exist here, and its marks are on ${objects}.`;
    if (deployer.type === HELM) {
      const identifier = qualified(deployer);
      // An uninstall also takes what has another owner or deployer besides.
      const { name, namespace = '' } = deployer;
      const all = seenIn(swept).filter((item) => isMarkedFor(item, { name, namespace }) && !isLost(item.namespace));
      const judged = await checkRelease(reader, deployer, all);
      const check = judged.standing === 'unused' && !swept.complete ? unchecked(swept) : judged;
      return [{ key: releaseKey(identifier), items, kind: 'release', identifier, evidence, check }];
    }
    const tool = words(deployer.type === APPLICATIONS ? 'Argo CD' : 'Flux');
    const remote = t`${tool} in another cluster may still deploy them.`;
    if (reader.served(deployer.type)) {
      const note = t`${remote} If not, delete them: ${listOf(items, askFor)}`;
      const identifier = `${deployer.type}/${qualified(deployer)}`;
      return [{ ...common, kind: 'object', identifier, evidence, check: { standing: 'shared', note } }];
    }
    // A cluster that is deployed to from elsewhere would otherwise list all that it runs.
    const names = list(unique(same.map((one) => qualified(one.deployer))), SHOWN);
    const noun = words(deployerNouns[deployer.type] ?? '');
    const elsewhere = t`This cluster has no ${noun}s, and the marks of ${names} are on ${objects}.`;
    const check: Recheck = { standing: 'shared', note: t`${remote} If so, tick this.` };
    return [{ ...common, kind: 'object', identifier: deployer.type, evidence: elsewhere, check }];
  });
  return refine(merge(marked.map(({ alive }) => alive)), () => found);
}
