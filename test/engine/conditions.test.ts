import { expect, test } from 'vitest';
import { waitFor } from '../../src/engine/run/conditions.ts';
import { ConfigMaps } from '../../src/kube/builtins.ts';
import { toItem } from '../../src/kube/objects.ts';
import { configMap, namespace, uniqueName } from '../support/manifests.ts';
import { createAll, sharedPlane } from '../support/scenario.ts';

const plane = sharedPlane();

test('a wait for a deletion to begin is not met while the object is live', async () => {
  const name = uniqueName();
  const [, held] = await createAll(
    plane,
    namespace(name),
    configMap(name, 'held', { finalizers: ['example.test/hold'] }),
  );
  const marked = [[{ kind: 'marked', items: [toItem(ConfigMaps, held)] }]];
  await plane.unstick.using(async ({ kube }) => {
    const wait = (milliseconds) => waitFor(kube, marked, milliseconds, new AbortController().signal);
    expect(await wait(1000)).toBe(false);
    await plane.admin.delete(held);
    expect(await wait(60_000)).toBe(true);
  });
});
