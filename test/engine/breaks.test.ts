import { describe, expect, test } from 'vitest';
import { approvalOf, engine, said, stepsOf } from '../support/engine.ts';
import { helmRelease } from '../support/helm.ts';
import { crd, deployment, freeForm, kettle, manifest, namespace, uniqueName, webhook } from '../support/manifests.ts';
import { until } from '../support/processes.ts';
import { createAll, expectUntouched, inNamespace, sharedPlane } from '../support/scenario.ts';
import { bind, boundVolume, cleanUp, makeReady, operator, snapshotOf } from '../support/states.ts';

const plane = sharedPlane();
const patient = () => engine(plane, { stuckAfter: 300_000 });
const PROTECTED = { annotations: { 'unstick/protected': 'true' } };
const broken = ({ impact }) => impact.breaks.map(({ object, loses }) => `${object.name} ${loses}`).sort();
const isLive = async (object) => {
  const found = await plane.admin.get(object);
  return !!found && !found.metadata.deletionTimestamp;
};

describe.concurrent('an operator that is still in use', () => {
  async function operated(grant = (_) => ({})) {
    const [[home], [shop]] = await Promise.all([inNamespace(plane), inNamespace(plane)]);
    const group = `${home}.example.test`;
    await plane.admin.create(crd(group));
    const workload = await operator(plane, { group, namespace: home, name: 'kettle-operator', ...grant(shop) });
    return { home, shop, group, workload, held: await plane.admin.create(kettle(group, shop, 'orders')) };
  }

  test.for([
    ['its namespace', ({ home }) => `ns ${home}`],
    ['its Deployment', ({ home }) => `deployment kettle-operator -n ${home}`],
    ['its role', ({ home }) => `clusterrole ${home}-kettle-operator`],
  ])('needs --force when %s goes, and the plan offers the objects first', async ([, words]) => {
    const state = await operated();
    const plan = await patient().plan(words(state));
    expect(broken(plan)).toEqual(['orders controller']);
    expect(said(plan.cautions)).toContain(`kettles.${state.group} orders -n ${state.shop}`);
    expect(plan.steps.every(({ needs }) => needs.includes('force'))).toBe(true);
    expect(said(plan.reach.outside)).toContain(`Kettle ${state.shop}/orders, which stays`);
  });

  test('is found through a binding in the namespace that it serves', async () => {
    const { home } = await operated((shop) => ({ boundIn: shop }));
    expect(broken(await patient().plan(`ns ${home}`))).toEqual(['orders controller']);
  });

  test('loses its rights with the one part of an aggregated role that grants them', async () => {
    const [home] = await inNamespace(plane);
    const group = `${home}.example.test`;
    const role = (name, rest) =>
      manifest('rbac.authorization.k8s.io/v1', 'ClusterRole', { name, labels: { part: home } }, rest);
    const rulesFor = (resource) => ({ rules: [{ apiGroups: [group], resources: [resource], verbs: ['*'] }] });
    const whole = {
      ...role(home),
      metadata: { name: home },
      aggregationRule: { clusterRoleSelectors: [{ matchLabels: { part: home } }] },
    };
    await createAll(
      plane,
      crd(group),
      role(`${home}-kettles`, rulesFor('kettles')),
      role(`${home}-cups`, rulesFor('cups')),
      whole,
    );
    await operator(plane, { namespace: home, name: 'kettle-operator', role: home, rules: undefined });
    await createAll(plane, kettle(group, home, 'orders'));
    await until(async () => (await plane.admin.get(whole)).rules.length === 2);
    expect(broken(await patient().plan(`clusterrole ${home}-kettles`))).toEqual(['orders controller']);
    expect(broken(await patient().plan(`clusterrole ${home}-cups`))).toEqual([]);
  });

  test('does not lose what another role still grants, nor anything by a neighbour or a pod going', async () => {
    const { home, group } = await operated();
    const subject = { kind: 'ServiceAccount', name: 'kettle-operator', namespace: home };
    await bind(plane, {
      role: `${home}-spare`,
      rules: [{ apiGroups: [group], resources: ['*'], verbs: ['*'] }],
      subject,
    });
    await plane.admin.create(deployment(home, 'web', 0));
    const [pod] = await plane.admin.list('v1', 'Pod', home);
    for (const words of [
      `clusterrole ${home}-spare`,
      `deployment web -n ${home}`,
      `pod ${pod.metadata.name} -n ${home}`,
    ])
      expect(broken(await patient().plan(words)), words).toEqual([]);
  });

  test('an object that comes to need it after the approval stops the run', async () => {
    const { home, group, held, workload } = await operated();
    const [late] = await inNamespace(plane);
    const plan = await patient().plan(`ns ${home}`);
    await plane.admin.create(kettle(group, late, 'late'));
    const { attempt, followUp } = await patient().run(approvalOf(plan, ['delete', 'force']));
    expect(attempt.outcome).toBe('blocked');
    expect(broken(followUp)).toEqual(['late controller', 'orders controller']);
    expect([await isLive(workload), await isLive(held)]).toEqual([true, true]);
  });

  test('stays until it has cleaned up what somebody else is deleting, with no --force', async () => {
    const { home, held, workload } = await operated();
    await plane.admin.delete(held);
    let live;
    const onProgress = ({ activity }) => {
      if (/to clean up after Kettle orders/.test(said(activity))) live ??= cleanUp(plane, held, [workload]);
    };
    const { attempt } = await patient().apply(`deployment kettle-operator -n ${home}`, ['delete'], { onProgress });
    expect(await live).toEqual(['Deployment']);
    expect(attempt.outcome).toBe('done');
  });
});

describe.concurrent('a storage driver', () => {
  const rules = [{ apiGroups: [''], resources: ['persistentvolumes'], verbs: ['get', 'list', 'watch', 'delete'] }];
  const pods = (driver) => ({
    serviceAccountName: 'provisioner',
    containers: [{ name: 'csi-provisioner', image: 'none.invalid/idle', args: [`--drivername=${driver}`] }],
  });

  async function driverIn(home, driver) {
    await bind(plane, {
      role: `${home}-csi`,
      rules,
      subject: { kind: 'ServiceAccount', name: 'provisioner', namespace: home },
    });
    await plane.admin.create(manifest('storage.k8s.io/v1', 'CSIDriver', { name: driver }, { spec: {} }));
    return deployment(home, 'controller', 1, pods(driver));
  }

  async function installed(driver) {
    const [home] = await inNamespace(plane);
    const workload = await plane.admin.create(await driverIn(home, driver));
    await makeReady(plane, home, 'controller');
    return { home, workload };
  }

  /** Plays a provisioner that is slower than a run, and says whether its workload was still live when it was done. */
  async function reclaim(volume, workload) {
    await until(async () => (await plane.admin.get(volume)).status.phase === 'Released');
    await new Promise((resolve) => setTimeout(resolve, 1500));
    const wasLive = await isLive(workload);
    await plane.admin.delete(volume);
    return wasLive;
  }

  test('needs --force while volumes of its own stay, and not for those of another driver', async () => {
    const [driver, other] = [`${uniqueName()}.example.test`, `${uniqueName()}.example.test`];
    const [{ home }, , [shop]] = await Promise.all([installed(driver), installed(other), inNamespace(plane)]);
    await boundVolume(plane, shop, 'Delete', '-own', {}, { driver });
    await boundVolume(plane, shop, 'Retain', '-kept', {}, { driver });
    await boundVolume(plane, shop, 'Delete', '-other', {}, { driver: other });
    const plan = await patient().plan(`ns ${home}`);
    expect(broken(plan)).toEqual([`${shop}-disk-own driver`]);
    expect(plan.steps[0].needs).toEqual(['delete', 'force']);
  });

  test.for(['another namespace', 'the same namespace'])('outlasts the disks of claims in %s', async (where) => {
    const driver = `${uniqueName()}.example.test`;
    const { home, workload } = await installed(driver);
    const [shop] = where === 'the same namespace' ? [home] : await inNamespace(plane);
    const { volume } = await boundVolume(plane, shop, 'Delete', '', {}, { driver });
    const [wasLive, { attempt }] = await Promise.all([
      reclaim(volume, workload),
      patient().apply(`ns ${[...new Set([shop, home])].join(' ')}`, ['delete']),
    ]);
    expect([wasLive, attempt.outcome]).toEqual([true, 'done']);
  });

  test('outlasts the disk of a claim in its own release', async () => {
    const driver = `${uniqueName()}.example.test`;
    const release = await helmRelease(plane, 4);
    const workload = await driverIn(release.name, driver);
    const { volume, claim } = await boundVolume(plane, release.name, 'Delete', '', {}, { driver });
    await plane.admin.patch(claim, {
      metadata: {
        labels: { 'app.kubernetes.io/managed-by': 'Helm' },
        annotations: { 'meta.helm.sh/release-name': release.name, 'meta.helm.sh/release-namespace': release.name },
      },
    });
    await release.install([workload, manifest('v1', claim.kind, { name: 'data' }, { spec: claim.spec })]);
    await makeReady(plane, release.name, 'controller');
    const [wasLive, { attempt, plan }] = await Promise.all([
      reclaim(volume, workload),
      patient().apply(release.words, ['delete']),
    ]);
    expect(stepsOf(plan).join()).toContain(`wait for Deployment ${release.name}/controller to clean up`);
    expect([wasLive, attempt.outcome]).toEqual([true, 'done']);
  });
});

describe.concurrent('two objects for one thing', () => {
  async function twinOf(volume, home, policy) {
    const { claimRef: _, ...spec } = volume.spec;
    const claimRef = { namespace: home, name: 'media' };
    return plane.admin.create(
      manifest(
        'v1',
        'PersistentVolume',
        { name: `${home}-twin` },
        { spec: { ...spec, claimRef, persistentVolumeReclaimPolicy: policy } },
      ),
    );
  }

  test('a disk that another volume shares needs --force, and is refused once that is protected', async () => {
    const [[preview], [prod]] = await Promise.all([inNamespace(plane), inNamespace(plane)]);
    const { volume, claim } = await boundVolume(plane, preview, 'Delete');
    await twinOf(volume, prod, 'Retain');
    const plan = await patient().plan(`ns ${preview}`);
    expect(broken(plan)).toEqual([`${prod}-twin data`]);
    expect(stepsOf(plan)).toEqual([`[delete,force] delete Namespace ${preview}`]);

    await plane.admin.patch(namespace(prod), { metadata: PROTECTED });
    // Naming production too must not make its volume count as going.
    for (const words of [`ns ${preview}`, `ns ${preview} ${prod}`, `pvc data -n ${preview}`]) {
      const refused = await patient().plan(words);
      expect(said(refused.refusals), words).toMatch(/-twin of PersistentVolumeClaim .* is protected/);
      expect(refused.steps).toEqual([]);
    }
    await plane.admin.patch(volume, { spec: { persistentVolumeReclaimPolicy: 'Retain' } });
    expect(stepsOf(await patient().plan(`pvc ${claim.metadata.name} -n ${preview}`))).toEqual([
      '[delete] delete PersistentVolumeClaim data',
    ]);
  });

  test.for([
    ['is being deleted', undefined],
    ['is in-tree', (name) => ({ csi: undefined, awsElasticBlockStore: { volumeID: `aws://north-1a/vol-${name}` } })],
  ])('a twin that %s counts', async ([, source]) => {
    const [[preview], [prod]] = await Promise.all([inNamespace(plane), inNamespace(plane)]);
    const { volume } = await boundVolume(plane, preview, 'Delete');
    const twin = await twinOf({ spec: { ...volume.spec, ...source?.(preview) } }, prod, 'Retain');
    await plane.admin.patch(twin, { metadata: { finalizers: ['slow.example.test/hold'] } });
    if (!source) await plane.admin.delete(twin);
    expect(broken(await patient().plan(`ns ${preview}`))).toEqual([`${prod}-twin data`]);
  });

  test('a snapshot loses its data with its content', async () => {
    const [prod] = await inNamespace(plane);
    await snapshotOf(plane, prod, 'Delete');
    await plane.admin.patch(namespace(prod), { metadata: PROTECTED });
    const { refusals } = await patient().plan(`volumesnapshotcontent ${prod}-nightly`);
    expect(said(refusals)).toContain(`VolumeSnapshot ${prod}/nightly stands for too, and that is protected`);
  });

  test('the same handle of another driver is another disk', async () => {
    const [[preview], [prod]] = await Promise.all([inNamespace(plane), inNamespace(plane)]);
    const { volume } = await boundVolume(plane, preview, 'Delete');
    await twinOf(
      { spec: { ...volume.spec, csi: { ...volume.spec.csi, driver: 'other.example.test' } } },
      prod,
      'Retain',
    );
    expect(broken(await patient().plan(`ns ${preview}`))).toEqual([]);
  });

  test('a snapshot that was imported by its handle', async () => {
    const [[preview], [prod]] = await Promise.all([inNamespace(plane), inNamespace(plane)]);
    const [imported, original] = [await snapshotOf(plane, preview, 'Delete'), await snapshotOf(plane, prod, 'Retain')];
    await plane.admin.patch(imported.content, { spec: { source: { snapshotHandle: `snap-${prod}` } } });
    await plane.admin.patch(original.content, { status: { snapshotHandle: `snap-${prod}` } });
    expect(broken(await patient().plan(`ns ${preview}`))).toEqual([`${prod}-nightly data`]);
  });

  const MANAGED = 'finalizer.managedresource.crossplane.io';
  const external = (region, more = {}) => ({
    metadata: { annotations: { 'crossplane.io/external-name': 'orders' } },
    spec: { forProvider: { region }, ...more },
  });
  test.for([
    ['an external name', MANAGED, external('north'), external('north'), true],
    ['an external name in another region', MANAGED, external('north'), external('south'), false],
    [
      'an external name, if the cleanup is off',
      MANAGED,
      external('north', { deletionPolicy: 'Orphan' }),
      external('north'),
      false,
    ],
    [
      'an ARN, under two external names',
      MANAGED,
      { ...external('north'), status: { atProvider: { arn: 'arn:db' } } },
      {
        metadata: { annotations: { 'crossplane.io/external-name': 'arn:db' } },
        status: { atProvider: { arn: 'arn:db' } },
      },
      true,
    ],
    [
      'an ARN, under an unknown operator',
      'example.test/drop',
      { status: { arn: 'arn:db' } },
      { status: { arn: 'arn:db' } },
      true,
    ],
    [
      'only a role',
      'example.test/drop',
      { status: { roleArn: 'arn:role' } },
      { status: { roleArn: 'arn:role' } },
      false,
    ],
  ])('custom resources that share %s', async ([, finalizer, own, other, isShared]) => {
    const [[preview], [prod]] = await Promise.all([inNamespace(plane), inNamespace(plane)]);
    const group = `${preview}.example.test`;
    await plane.admin.create(crd(group));
    await operator(plane, { group, namespace: prod, name: 'provider-kettle' });
    const make = (home, fields) => ({
      ...kettle(group, home, 'db'),
      ...fields,
      metadata: { namespace: home, name: 'db', finalizers: [finalizer], ...fields.metadata },
    });
    await createAll(plane, make(preview, own), make(prod, other));
    expect(broken(await patient().plan(`ns ${preview}`))).toEqual(isShared ? ['db data'] : []);

    // The same, where it is only pruned.
    const flux = 'kustomize.toolkit.fluxcd.io';
    await plane.admin.create(crd(flux, 'Kustomization')).catch((error) => expect(error.status).toBe(409));
    await plane.admin.patch(make(preview, own), {
      metadata: { labels: { [`${flux}/name`]: 'app', [`${flux}/namespace`]: preview } },
    });
    const inventory = { entries: [{ id: `${preview}_db_${group}_Kettle` }] };
    const metadata = { namespace: preview, name: 'app', finalizers: ['finalizers.fluxcd.io'] };
    await until(() =>
      createAll(
        plane,
        manifest(`${flux}/v1`, 'Kustomization', metadata, { spec: { prune: true }, status: { inventory } }),
      ),
    );
    expect(broken(await patient().plan(`kustomization app -n ${preview}`))).toEqual(isShared ? ['db data'] : []);
  });
});

test('a CRD whose conversion webhook loses its Service is named, and never deleted for that', async () => {
  const [home, service] = await inNamespace(plane, (name) =>
    manifest('v1', 'Service', { namespace: name, name: 'converter' }, { spec: { ports: [{ port: 443 }] } }),
  );
  const clientConfig = { service: { namespace: home, name: service.metadata.name } };
  const definition = await plane.admin.create(
    crd(`${home}.example.test`, 'Pot', {
      // Objects may still be stored in a version that is no longer served.
      versions: ['v1', 'v1beta1'].map((name, at) => ({ name, served: !at, storage: !at, schema: freeForm })),
      conversion: { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } },
    }),
  );
  const isEstablished = ({ type, status }) => type === 'Established' && status === 'True';
  await until(async () => (await plane.admin.get(definition)).status.conditions.some(isEstablished));
  const before = await plane.admin.get(definition);
  const { plan, attempt } = await patient().apply(`service converter -n ${home}`, ['delete']);
  expect(said(plan.cautions)).toContain(`pots.${home}.example.test loses its Service ${home}/converter`);
  expect(said(plan.reach.outside)).toContain(`pots.${home}.example.test`);
  expect(attempt.outcome).toBe('done');
  await expectUntouched(plane, before);
});

test("a webhook that loses the workload behind its Service is named, and not for one of that workload's pods", async () => {
  const [home] = await inNamespace(plane, (name) => deployment(name, 'gate'));
  await makeReady(plane, home, 'gate');
  const spec = { selector: { app: 'gate' }, ports: [{ port: 443 }] };
  const clientConfig = { service: { namespace: home, name: 'gate' } };
  await createAll(
    plane,
    manifest('v1', 'Service', { namespace: home, name: 'gate' }, { spec }),
    webhook(home, { namespaces: ['none'], clientConfig }),
  );
  const plan = await patient().plan(`deployment gate -n ${home}`);
  expect(said(plan.cautions)).toContain(`ValidatingWebhookConfiguration ${home} loses its Deployment ${home}/gate`);
  const [pod] = await plane.admin.list('v1', 'Pod', home);
  expect((await patient().plan(`pod ${pod.metadata.name} -n ${home}`)).impact.callers).toEqual([]);
});

test('a workload with wide rights may be needed, if nothing else could be the controller', async () => {
  const [home] = await inNamespace(plane);
  const group = `${uniqueName()}.example.test`;
  await createAll(plane, crd(group, 'Urn'));
  await operator(plane, { group: '*', namespace: home, name: 'pgkeeper', boundIn: home });
  await createAll(plane, { ...kettle(group, home, 'orders'), kind: 'Urn' });
  const workloads = (await patient().plan(`urns.${group} orders -n ${home}`)).inventory.finalizers[0].verdicts;
  expect(workloads).toEqual(['not visible']);
  expect(said((await patient().plan(`deployment pgkeeper -n ${home}`)).cautions)).toContain('may still need');
});
