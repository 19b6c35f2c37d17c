import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { checkout, yaml } from '../support/check.ts';
import { runUnstick } from '../support/hosts.ts';
import { published } from '../support/json.ts';
import { configMap, crd, deployment, kettle, namespace, uniqueName } from '../support/manifests.ts';
import { createAll, sharedPlane } from '../support/scenario.ts';
import { sharedArgo } from './support/argo-cd.ts';
import { application, HOME } from './support/argo-manifests.ts';
import { census, label } from './support/census.ts';

// Each kind of change is checked, and then merged into a repository that Argo CD follows.

const plane = sharedPlane();
const argo = sharedArgo(plane);

const map = (name, annotations) => configMap(undefined, name, { annotations });
const options = (text) => ({ 'argocd.argoproj.io/sync-options': text });
const overlay = (more = '') => ({ 'app/kustomization.yaml': `resources: [../base]\n${more}` });
const kustomized = {
  ...overlay(),
  'base/kustomization.yaml': 'resources: [all.yaml]',
  'base/all.yaml': yaml(map('one'), map('two'), deployment(undefined, 'web')),
};
const extra = {
  'extra/kustomization.yaml':
    '{ apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, resources: [map.yaml] }',
  'extra/map.yaml': yaml(map('extra')),
};
const chart = (...optional) => ({
  'app/Chart.yaml': '{ apiVersion: v2, name: lab, version: 1.0.0 }',
  'app/values.yaml': 'enabled: true',
  'app/templates/always.yaml': yaml(map('{{ .Release.Name }}-always')),
  'app/templates/optional.yaml': `{{ if .Values.enabled }}\n${yaml(map('optional'), ...optional)}{{ end }}`,
});
const OFF = { 'app/values.yaml': 'enabled: false' };
const DELETES = 'patches: [{ patch: "{ $patch: delete, apiVersion: v1, kind: ConfigMap, metadata: { name: two } }" }]';
const marked = [
  map('never', options('Prune=false')),
  map('delete', options('Delete=false')),
  map('policy', { 'helm.sh/resource-policy': 'keep' }),
];

/** `app` makes the file of the Application, which an Application above it deploys. */
const changes = {
  // It leaves the pod template alone, since a rollout would replace the pod.
  'a harmless edit': () => [kustomized, overlay('labels: [{ pairs: { colour: green } }]'), 0],
  'a dropped manifest, whatever its marks': () => [
    { 'app/all.yaml': yaml(map('stays'), ...marked) },
    { 'app/all.yaml': yaml(map('stays')) },
    2,
  ],
  'a patch that deletes': () => [kustomized, overlay(DELETES), 1],
  'a name prefix': () => [kustomized, overlay('namePrefix: new-'), 5],
  'a namespace': ({ other }) => [kustomized, overlay(`namespace: ${other}`), 5],
  'a dropped component': () => [{ ...kustomized, ...extra, ...overlay('components: [../extra]') }, overlay(), 1],
  'a value that switches a part off': () => [chart(), OFF, 1],
  'a value that switches a CRD off': ({ group }) => [chart(crd(group)), OFF],
  'a parameter': ({ app }) => [chart(), app({ helm: { parameters: [{ name: 'enabled', value: 'false' }] } }), 1],
  'a release name': ({ app }) => [chart(), app({ helm: { releaseName: 'other' } }), 1],
  'a path': ({ app }) => [{ ...kustomized, 'next/all.yaml': yaml(map('one')) }, app({ path: 'next' }), 4],
  'a destination': ({ app, other }) => [kustomized, app({}, other), 5],
  'a removed Application': () => [kustomized, { 'cluster/app.yaml': null }, 6],
  'an Application that is emptied': () => [
    { 'app/all.yaml': yaml(map('one')), 'app/README.md': '' },
    { 'app/all.yaml': null },
    0,
  ],
};

describe.concurrent('exactly what the check foretells goes with', () => {
  test.for(Object.entries(changes))('%s', async ([title, describeChange]) => {
    const name = uniqueName();
    const [other, group] = [`${name}-other`, `${name}.example.test`];
    const repository = checkout(join(plane.dir, 'git', name));
    const repoURL = argo.git.urlOf(name);
    function pruning(called, source, into) {
      const made = application(called, { repoURL, targetRevision: 'main', ...source }, { into });
      made.spec.syncPolicy.automated.prune = true;
      return made;
    }
    const child = (source, into = name) => pruning(name, { path: 'app', ...source }, into);
    const app = (...edits) => ({ 'cluster/app.yaml': yaml(child(...edits)) });
    const [files, change, count] = describeChange({ app, other, group });
    repository.git('remote', 'add', 'origin', repoURL);
    repository.commit({ ...files, ...app(), 'cluster/namespace.yaml': yaml(namespace(other)) });
    const root = await plane.admin.create(pruning(`${name}-root`, { path: 'cluster' }, HOME));
    await argo.synced(root);
    await argo.synced(child());
    const hasCrd = title.includes('CRD');
    if (hasCrd) await createAll(plane, kettle(group, name, 'theirs', []));
    await Promise.all([root, child()].map((one) => argo.refresh(one)));
    const before = await census(plane, name, hasCrd ? [[`${group}/v1`, 'Kettle']] : []);

    repository.git('checkout', '-qb', 'topic');
    repository.commit(change);
    const args = ['check', 'cluster', '--base', 'main', '-o', 'json'];
    const found = published(
      'check',
      await runUnstick(args, { KUBECONFIG: plane.kubeconfig, PATH: process.env.PATH }, repository.directory),
    );
    const foretold = found.effects.objects.map(label).sort();
    expect(found.undetermined).toEqual([]);
    if (count !== undefined) expect(foretold).toHaveLength(count);

    repository.git('branch', '-f', 'main', 'topic');
    const revision = repository.git('rev-parse', 'main');
    // It has dealt with the commit once it has synced that, or sees no reason to.
    const hasActed = ({ operation, status: { sync, operationState, conditions = [] } }) =>
      !operation &&
      sync.revision === revision &&
      (sync.status === 'Synced' ||
        (operationState.phase === 'Succeeded' && operationState.syncResult.revision === revision) ||
        conditions.some(({ type }) => type === 'SyncError'));
    for (const one of change['cluster/app.yaml'] === null ? [root] : [root, child()]) {
      await argo.refresh(one);
      await argo.when(one, hasActed);
    }
    await vi.waitFor(async () => expect(await before.gone()).toEqual(foretold), { timeout: 60_000, interval: 300 });
  });
});
