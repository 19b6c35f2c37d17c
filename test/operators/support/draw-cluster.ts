import { diceFor } from '../../support/dice.ts';
import { configMap, crd, deployment, manifest, namespace, secret, webhook } from '../../support/manifests.ts';
import { application, PRUNE } from './argo-manifests.ts';

export const HOLD = 'gone.example.test/hold';
const GROUP = 'shared.example.test';
const DRIVER = 'disks.example.test';

/** The garbage collector takes up to half a minute to notice a CRD, so all that own or are owned share these. */
export const sharedDefinitions = [crd(GROUP, 'Kettle'), crd(GROUP, 'Urn', { scope: 'Cluster' })];
export const sharedKettle = (namespace, name) => manifest(`${GROUP}/v1`, 'Kettle', { namespace, name });
export const sharedUrn = (name) => manifest(`${GROUP}/v1`, 'Urn', { name });

/** The kinds that a cluster can have, beyond those that every census knows. */
export const drawnKinds = [
  ...['Service', 'Endpoints', 'PersistentVolume'].map((kind) => ['v1', kind]),
  ['discovery.k8s.io/v1', 'EndpointSlice'],
  ['admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration'],
  ...['Kettle', 'Urn'].map((kind) => [`${GROUP}/v1`, kind]),
];

const annotate = ({ metadata }, key, value) => {
  metadata.annotations = { ...metadata.annotations, [key]: value };
};
const addFinalizer = ({ metadata }, finalizer) => {
  metadata.finalizers = [...new Set([...(metadata.finalizers ?? []), finalizer])];
};

function service({ add, name, chance }, home) {
  const hasSelector = chance(0.5);
  // A cluster IP has a key of its own, which is the API server's bookkeeping and in no plan.
  const spec = { clusterIP: 'None', ports: [{ port: 443 }], selector: hasSelector ? { app: 'none' } : undefined };
  const made = add(manifest('v1', 'Service', { namespace: home, name: name('service') }, { spec }));
  const endpoints = manifest('v1', 'Endpoints', { namespace: home, name: made.metadata.name });
  if (!hasSelector) add(endpoints, { follows: made });
  return made;
}

function account({ add, name }, home) {
  const made = add(manifest('v1', 'ServiceAccount', { namespace: home, name: name('account') }));
  const annotations = { 'kubernetes.io/service-account.name': made.metadata.name };
  const metadata = { namespace: home, name: name('token'), annotations };
  add(manifest('v1', 'Secret', metadata, { type: 'kubernetes.io/service-account-token' }), { follows: made });
}

function storage({ add, name, pick, chance }, home, homes) {
  const volumeHandle = name('disk');
  const common = { storageClassName: '', accessModes: ['ReadWriteOnce'] };
  for (const namespace of chance(0.35) ? [home, pick(homes)] : [home]) {
    const [claimName, volumeName, policy] = [name('claim'), name('volume'), pick(['Delete', 'Delete', 'Retain'])];
    const wanted = { ...common, volumeName, resources: { requests: { storage: '1Mi' } } };
    const claim = manifest('v1', 'PersistentVolumeClaim', { namespace, name: claimName }, { spec: wanted });
    const spec = {
      ...common,
      capacity: { storage: '1Mi' },
      persistentVolumeReclaimPolicy: policy,
      claimRef: { namespace, name: claimName },
      csi: { driver: DRIVER, volumeHandle },
    };
    const metadata = { name: volumeName, annotations: { 'pv.kubernetes.io/provisioned-by': DRIVER } };
    add(manifest('v1', 'PersistentVolume', metadata, { spec }), { follows: policy === 'Delete' ? claim : undefined });
    add(claim);
  }
}

function gate(kit, home) {
  const clientConfig = { service: { namespace: home, name: service(kit, home).metadata.name } };
  const rule = { apiGroups: ['nothing.example.test'] };
  kit.add(webhook(kit.name('gate'), { rule, clientConfig }), {});
}

const settings = ({ add, name }, home) => add(configMap(home, name('settings')));

/** Each adds a few objects that belong together. */
const parts = [
  settings,
  settings,
  ({ add, name }, home) => add(secret(home, name('secret'))),
  ({ add, name }, home) => add(sharedKettle(home, name('kettle'))),
  ({ add, name }) => add(sharedUrn(name('urn'))),
  ({ add, name }) => add(manifest('rbac.authorization.k8s.io/v1', 'ClusterRole', { name: name('role') })),
  ({ add, name }, home) => add(deployment(home, name('web'))),
  service,
  account,
  storage,
  gate,
];

/** A CRD that can be deleted. Its instances neither own nor are owned. */
function ownDefinition({ add, name, pick, between, chance }, homes) {
  const group = `${name('group')}.example.test`;
  const definition = add(crd(group), {});
  for (let count = between(1, 3); count; count--) {
    const metadata = { namespace: pick(homes), name: name('kettle'), finalizers: chance(0.3) ? [HOLD] : undefined };
    add(manifest(`${group}/v1`, 'Kettle', metadata), { within: definition });
  }
  return definition;
}

/** Owners come before their dependents, so there are no cycles. A namespaced one owns only its neighbours. */
function drawOwners({ chance, pick }, free) {
  for (const [index, node] of free.entries()) {
    const home = node.object.metadata.namespace;
    const possible = free.slice(0, index).filter(({ object }) => [undefined, home].includes(object.metadata.namespace));
    if (!possible.length || !chance(0.55)) continue;
    node.owners = [...new Set([pick(possible), ...(chance(0.35) ? [pick(possible)] : [])])].map(({ object }) => object);
  }
}

function drawApplication({ add, name, chance, pick }, free, into) {
  const synced = free.filter((_, index) => !index || chance(0.6));
  for (const node of synced) {
    node.isSynced = true;
    if (chance(0.25)) annotate(node.object, 'argocd.argoproj.io/sync-options', 'Delete=false');
  }
  const options = { into, finalizers: pick([[PRUNE], [PRUNE], [PRUNE], []]) };
  // Once this has lost its tracking mark, a plan cannot be sure of it.
  const unmarked = chance(0.3) ? add(configMap(into, name('unmarked')), { isSynced: true }) : undefined;
  return { object: application(name('app'), undefined, options), options, unmarked };
}

/**
 * The cluster of a seed, as plain data. Every name begins with `stem`. Each node has a manifest as `object`, and may
 * have `owners`, the object that a controller deletes it after (`follows`), and the CRD that it is `within`.
 */
export function drawCluster(seed) {
  const dice = diceFor(seed);
  const { between, chance, pick } = dice;
  const stem = `seed${seed}-`;
  const nodes = [];
  let names = 0;
  const kit = {
    ...dice,
    name: (word) => `${stem}${word}${++names}`,
    /** Only what is free gets owners, dependents and finalizers, or is synced. */
    add(object, traits = { isFree: true }) {
      nodes.push({ object, owners: [], ...traits });
      return object;
    },
  };

  const spaces = Array.from({ length: between(1, 2) }, () => kit.add(namespace(kit.name('ns')), {}));
  const homes = spaces.map(({ metadata }) => metadata.name);
  for (const size = between(5, 18); nodes.length < size; ) pick(parts)(kit, pick(homes), homes);
  const free = nodes.filter(({ isFree }) => isFree);
  drawOwners(dice, free);
  const owners = free.flatMap(({ owners }) => owners);
  for (const { object } of free) {
    if (chance(0.15)) addFinalizer(object, HOLD);
    if (owners.includes(object) && chance(0.15)) addFinalizer(object, 'orphan');
  }

  const app = seed % 5 === 0 ? drawApplication(kit, free, homes[0]) : undefined;
  const definition = !app && chance(0.1) ? ownDefinition(kit, homes) : undefined;
  // Most other targets would take nothing with them.
  const anyTarget = () =>
    chance(0.25) ? pick(spaces) : pick([...owners, ...owners, ...free.map(({ object }) => object)]);
  const first = app?.object ?? definition ?? anyTarget();
  const targets = [...new Set([first, ...(chance(0.4) ? [anyTarget()] : [])])];

  const begun = !app && chance(0.3) ? first : undefined;
  if (begun?.kind === 'Namespace') kit.add(configMap(begun.metadata.name, kit.name('held'), { finalizers: [HOLD] }));
  else if (begun && begun === definition) addFinalizer(nodes.at(-1).object, HOLD);
  else if (begun) addFinalizer(begun, HOLD);

  const guarded = chance(0.2) ? pick(nodes).object : undefined;
  if (guarded) annotate(guarded, 'unstick/protected', 'true');
  return { stem, nodes, app, targets, begun, guarded };
}
