import { expect, test } from 'vitest';
import { approvalOf, engine, said } from '../support/engine.ts';
import { configMap, deployment, uniqueName } from '../support/manifests.ts';
import { sharedPlane } from '../support/scenario.ts';
import { sharedArgo } from './support/argo-cd.ts';
import { census, doomedBy } from './support/census.ts';

const plane = sharedPlane();
const argo = sharedArgo(plane);

test.concurrent('an Application takes what it deployed', async () => {
  const name = uniqueName();
  await argo.deploy(name, [configMap(name, 'settings'), deployment(name, 'web')]);
  const unstick = engine(plane, { stuckAfter: 300_000 });
  const before = await census(plane, name);
  const plan = await unstick.plan(`application ${name} -n argocd`);
  const { attempt } = await unstick.run(approvalOf(plan, ['delete']));
  expect(attempt.outcome, said(attempt)).toBe('done');
  expect(doomedBy(plan)).toContain(`Deployment ${name}/web`);
  await before.expectAsPlanned(plan);
});
