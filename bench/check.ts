import assert from 'node:assert/strict';
import { join } from 'node:path';
import { binaries } from '../test/support/binaries.ts';
import { checkout, REPOSITORY, yaml } from '../test/support/check.ts';
import { configMap, crd, deployment, manifest, namespace, uniqueName } from '../test/support/manifests.ts';
import { many } from './cluster.ts';
import { contest, seconds } from './measure.ts';

const [K, S] = ['kustomize', 'source'].map((name) => `${name}.toolkit.fluxcd.io`);
const APPS = 200;

/** A Flux Kustomization for each app, whose overlay has a base. The change drops an object from one base. */
export async function checkOneApp({ plane }, route) {
  const home = uniqueName('bench');
  const flux = (group, kind, name, rest) => manifest(`${group}/v1`, kind, { namespace: home, name }, rest);
  for (const one of [crd(K, 'Kustomization'), crd(S, 'GitRepository'), namespace(home)]) {
    if (!(await plane.admin.get(one))) await plane.admin.create(one);
  }
  await plane.admin.create(
    flux(S, 'GitRepository', 'platform', { spec: { url: REPOSITORY, ref: { branch: 'main' } } }),
  );
  const files = {};
  await many(APPS, async (index) => {
    const name = `app${index}`;
    const sourceRef = { kind: 'GitRepository', name: 'platform' };
    const spec = { sourceRef, path: `apps/${name}/production`, prune: true, targetNamespace: home };
    Object.assign(files, {
      [`cluster/${name}.yaml`]: yaml(flux(K, 'Kustomization', name, { spec })),
      [`apps/${name}/production/kustomization.yaml`]: 'resources: [../base]',
      [`apps/${name}/base/kustomization.yaml`]: 'resources: [web.yaml, settings.yaml]',
      [`apps/${name}/base/web.yaml`]: yaml(deployment(undefined, name)),
      [`apps/${name}/base/settings.yaml`]: yaml(configMap(undefined, name)),
    });
    const inventory = { entries: [{ id: `${home}_${name}__ConfigMap` }] };
    await plane.admin.create(flux(K, 'Kustomization', name, { spec, status: { inventory } }));
    await plane.admin.create(configMap(home, name, { labels: { [`${K}/name`]: name, [`${K}/namespace`]: home } }));
  });
  const repository = checkout(join(plane.dir, home));
  repository.git('remote', 'add', 'origin', REPOSITORY);
  repository.commit(files);
  repository.write({ 'apps/app7/base/kustomization.yaml': 'resources: [web.yaml]' });

  // This counts the renders.
  const [program, log] = [join(await binaries('kustomize'), 'kustomize'), join(plane.dir, `${home}.renders`)];
  repository.write({ '.git/bin/kustomize': `#!/bin/sh\necho >>${log}\nexec ${program} "$@"` });
  const inside = `cd ${repository.directory}; chmod +x .git/bin/*; PATH=$PWD/.git/bin:$PATH;`;
  async function check() {
    const ran = await route.shell(`${inside} rm -f ${log}; unstick check cluster --base main && wc -l <${log}`);
    assert.match(ran.stdout, /Merging deletes 1 object.*\n\s*2\n$/s);
    return ran.seconds;
  }
  const build = 'kustomize build apps/app7/production';
  const [ours, theirs] = await contest(5, check, () => route.time(`${inside} ${build}; ${build}`));
  const job = `Check a change to one app of ${APPS}`;
  return [[job, seconds(ours), `its two renders: ${seconds(theirs)}`, `${seconds(ours - theirs)} more`]];
}
