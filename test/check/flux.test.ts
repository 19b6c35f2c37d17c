import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { checked, claim, REPOSITORY, yaml } from '../support/check.ts';
import { helmRelease } from '../support/helm.ts';
import { configMap, crd, kettle, manifest, podSpec, uniqueName } from '../support/manifests.ts';
import { createAll, sharedPlane } from '../support/scenario.ts';
import { boundVolume } from '../support/states.ts';
import { tarball } from '../support/tarball.ts';

// The objects are as Flux leaves them, and the releases are Helm's own. Flux itself does not run.

const plane = sharedPlane();
const home = uniqueName();
const [K, H, S] = ['kustomize', 'helm', 'source'].map((name) => `${name}.toolkit.fluxcd.io`);
const group = `${home}.example.test`;
const sourceRef = { kind: 'GitRepository', name: 'platform' };
const flux = (group, kind, name, spec) => manifest(`${group}/v1`, kind, { namespace: home, name }, { spec });

const apps = (spec) =>
  flux(K, 'Kustomization', 'apps', {
    ...{ sourceRef, path: './apps', prune: true, targetNamespace: home, components: ['../backup'] },
    postBuild: { substitute: { APP: 'shop' }, substituteFrom: [{ kind: 'Secret', name: 'settings' }] },
    ...spec,
  });
const release = (spec, chart) =>
  flux(H, 'HelmRelease', 'web', {
    chart: {
      spec: {
        chart: 'lab',
        version: '1.0.0',
        sourceRef: { kind: 'HelmRepository', namespace: home, name: 'charts' },
        ...chart,
      },
    },
    values: { cache: true, logs: true, crds: true },
    ...spec,
  });
const statefulSet = (replicas) =>
  manifest(
    'apps/v1',
    'StatefulSet',
    { name: 'db' },
    {
      spec: {
        ...{
          replicas,
          selector: { matchLabels: { app: 'db' } },
          persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete' },
        },
        template: { metadata: { labels: { app: 'db' } }, spec: podSpec },
        volumeClaimTemplates: [claim(undefined, 'store')],
      },
    },
  );
const keep = { annotations: { 'helm.sh/resource-policy': 'keep' } };
const released = { cache: configMap(undefined, 'cache'), logs: configMap(undefined, 'logs', keep), crds: crd(group) };
const chart = (version, parts) =>
  tarball(
    {
      'Chart.yaml': `{ apiVersion: v2, name: lab, version: ${version} }`,
      ...Object.fromEntries(
        parts.map((part) => [`templates/${part}.yaml`, `{{ if .Values.${part} }}\n${yaml(released[part])}{{ end }}`]),
      ),
    },
    'lab',
  );
const charts = { '1.0.0': chart('1.0.0', ['cache', 'logs', 'crds']), '2.0.0': chart('2.0.0', ['logs', 'crds']) };
const asked = [];
const server = createServer(({ url }, response) => {
  asked.push(url);
  const lab = Object.keys(charts).map((version) => ({ apiVersion: 'v2', name: 'lab', version, urls: [version] }));
  response.end(charts[url.split('/').at(-1)] ?? JSON.stringify({ apiVersion: 'v1', entries: { lab } }));
});
afterAll(() => server.close());

const files = {};
let sources;
const root = flux(K, 'Kustomization', 'root', { sourceRef, path: './cluster', prune: true });
const listing = (resources, more = '') => `resources: [${resources}]\n${more}`;
const RESOURCES = 'data.yaml, release.yaml, db.yaml, pinned.yaml';

beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  sources = ({ path = 'charts', ref = { branch: 'main' } } = {}) => [
    flux(S, 'GitRepository', 'platform', { url: `${REPOSITORY}.git`, ref }),
    flux(S, 'HelmRepository', 'charts', { url: `http://127.0.0.1:${server.address().port}/${path}` }),
  ];
  const pinned = configMap(undefined, 'pinned', { annotations: { [`${K}/prune`]: 'disabled' } });
  Object.assign(files, {
    'cluster/sources.yaml': yaml(...sources()),
    'cluster/apps.yaml': yaml(apps()),
    'apps/kustomization.yaml': listing(RESOURCES),
    'apps/data.yaml': yaml(claim(undefined, 'data')),
    'apps/db.yaml': yaml(statefulSet(2)),
    'apps/pinned.yaml': yaml(pinned),
    'apps/release.yaml': yaml(release()),
    'backup/kustomization.yaml': `{ apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, resources: [map.yaml] }`,
    'backup/map.yaml': yaml(configMap(undefined, `\${APP}-backup`)),
  });
  const helm = await helmRelease(plane, 3, home);
  await helm.install(Object.values(released), { as: 'web' });
  const kinds = [
    [K, 'Kustomization'],
    [H, 'HelmRelease'],
    [S, 'GitRepository'],
    [S, 'HelmRepository'],
  ];
  await createAll(
    plane,
    kinds.map((kind) => crd(...kind)),
  );

  const by = (name) => (object) => {
    const labels = { [`${K}/name`]: name, [`${K}/namespace`]: home };
    const finalizers = object.spec?.sourceRef || object.spec?.chart ? ['finalizers.fluxcd.io'] : undefined;
    return { ...object, metadata: { ...object.metadata, namespace: home, labels, finalizers } };
  };
  const inventory = (objects) => ({
    entries: objects.map(({ apiVersion, kind, metadata }) => ({
      id: `${home}_${metadata.name}_${apiVersion.replace(/\/?v1$/, '')}_${kind}`,
    })),
  });
  const deployed = [release(), statefulSet(0), pinned, configMap(home, 'shop-backup')];
  await boundVolume(plane, home, 'Delete');
  await plane.admin.patch(claim(home, 'data'), { metadata: by('apps')(claim(home, 'data')).metadata });
  await createAll(
    plane,
    deployed.map(by('apps')),
    sources().map(by('root')),
    by('root')({ ...apps(), status: { inventory: inventory([...deployed, claim(home, 'data')]) } }),
    { ...root, status: { inventory: inventory([...sources(), apps()]) } },
    ['settings', 'other'].map((name) =>
      manifest('v1', 'Secret', { namespace: home, name }, { stringData: { TOKEN: 'made-up-value' } }),
    ),
    [0, 1].map((at) => claim(home, `store-db-${at}`)),
    kettle(group, home, 'theirs', []),
  );
});

const check = (changes, options) => checked(plane, files, changes, { paths: ['cluster'], ...options });
const withApps = (spec) => ({ 'cluster/apps.yaml': yaml(apps(spec)) });
const withRelease = (...edits) => ({ 'apps/release.yaml': yaml(release(...edits)) });
const values = (changes) => withRelease({ values: { ...release().spec.values, ...changes } });
const ALL = 'data db pinned (kept) shop-backup web';

describe.concurrent('under Flux, a merge', () => {
  const WITHOUT_DATA = { 'apps/kustomization.yaml': listing(RESOURCES.replace('data.yaml, ', '')) };
  const otherClass = { 'apps/data.yaml': yaml(claim(undefined, 'data', {}, { storageClassName: 'fast' })) };
  const second = flux(K, 'Kustomization', 'second', { sourceRef, path: './second', targetNamespace: home });
  test.for([
    ['of a harmless value', '', values({ colour: 'green' })],
    ['of another interval', '', withApps({ interval: '1h' })],
    ['of a value that switches a part off', 'cache', values({ cache: false })],
    ['of one whose part is marked to be kept', 'logs (kept)', values({ logs: false })],
    ['of a chart version that lacks a part', 'cache', withRelease({}, { version: '2.0.0' })],
    [
      'of another release name',
      `cache kettles.${group} logs (kept) sh.helm.release.v1.web.v1`,
      withRelease({ releaseName: 'new' }),
    ],
    ['that drops a claim', 'data', WITHOUT_DATA],
    ['that drops it and stops pruning', 'data (left)', { ...WITHOUT_DATA, ...withApps({ prune: false }) }],
    [
      'that hands it to another Kustomization',
      'data (unknown)',
      { ...WITHOUT_DATA, 'cluster/second.yaml': yaml(second), 'second/data.yaml': yaml(claim(undefined, 'data')) },
    ],
    ['that drops a component', 'shop-backup', withApps({ components: [] })],
    ['of another variable', 'shop-backup', withApps({ postBuild: { substitute: { APP: 'store' } } })],
    ['of another target namespace', ALL, withApps({ targetNamespace: 'default' })],
    ['of a name prefix', ALL, withApps({ namePrefix: 'new-' })],
    [
      'of another path',
      'data db pinned (kept) web',
      { ...withApps({ path: './next' }), 'next/a.yaml': yaml(configMap(home, 'a')) },
    ],
    [
      'that removes a Kustomization and its files',
      'apps',
      { 'cluster/apps.yaml': null, 'apps/kustomization.yaml': null, 'apps/data.yaml': '[' },
    ],
    ['of an edit that the API server will refuse', '', otherClass],
    ['of the same with force', 'data', { ...otherClass, ...withApps({ force: true }) }],
    [
      'that scales down a StatefulSet which then deletes claims',
      'store-db-1',
      { 'apps/db.yaml': yaml(statefulSet(1)) },
    ],
  ])('%s', async ([, expected, changes]) => {
    const { removed, doubts, isClear } = await check(changes);
    expect([removed.join(' '), doubts]).toEqual([expected, '']);
    if (/data|apps|kettles/.test(expected)) expect(isClear).toBe(false);
    if (/^(|cache|logs \(kept\)|shop-backup)$/.test(expected)) expect(isClear).toBe(true);
  });

  test('leads with the data that it destroys, and says when a CRD takes instances along', async () => {
    expect((await check(withApps({ namePrefix: 'new-' }))).title).toMatch(
      new RegExp(`^Merging destroys the data of ${home}/data \\(1Mi`),
    );
    expect((await check(values({ crds: false }))).title).toBe(
      `Merging deletes 1 CRD (kettles.${group}), and with that 1 Kettle`,
    );
  });

  test('that moves the source to a tag deletes what the tag lacks', async () => {
    const moved = { 'cluster/sources.yaml': yaml(...sources({ ref: { tag: 'v2' } })) };
    const { removed } = await check(moved, { tags: { v2: { ...files, ...moved, ...WITHOUT_DATA } } });
    expect(removed).toEqual(['data']);
  });

  test.for([
    [
      'a chart version that does not exist',
      /HelmRelease .* could not be fetched/,
      () => withRelease({}, { version: '3.0.0' }),
    ],
    [
      'a repository that nothing uses yet',
      /does not fetch it/,
      () => ({ 'cluster/sources.yaml': yaml(...sources({ path: 'new' })) }),
    ],
    [
      'a Secret that nothing uses yet',
      /does not read it/,
      () => withApps({ postBuild: { substituteFrom: [{ kind: 'Secret', name: 'other' }] } }),
    ],
    ['a field that unstick does not know', /what changing novelty does/, () => withApps({ novelty: true })],
    ['another cluster', /moves to another cluster/, () => withApps({ kubeConfig: { secretRef: { name: 'far' } } })],
    [
      "a Secret's value in a name",
      /chart in|could not be rendered/,
      () => withRelease({ chart: { spec: { chart: `./\${TOKEN}`, sourceRef } } }),
    ],
  ])('with %s is not green, and shows no value', async ([, expected, changes]) => {
    const { doubts, isClear, text, found } = await check(changes());
    expect([doubts, isClear]).toEqual([expect.stringMatching(expected), false]);
    expect(text + JSON.stringify(found.doubts)).not.toContain('made-up-value');
    expect(asked.filter((url) => url.startsWith('/new'))).toEqual([]);
  });

  test('is not green where the base branch does not explain what is deployed', async () => {
    const { doubts } = await checked(plane, { ...files, ...WITHOUT_DATA }, { 'apps/db.yaml': yaml(statefulSet(3)) });
    expect(doubts).toContain(`it has deployed PersistentVolumeClaim ${home}/data`);
  });
});
