import { expect, test } from 'vitest';
import { exec } from '../support/processes.ts';

test('the demo finishes each of its deletions through GitHub', async () => {
  const { code, stdout, stderr } = await exec(process.execPath, ['--import', 'tsx', 'test/demo/main.ts']);
  expect(code, stdout + stderr).toBe(0);
  expect(stdout).toContain('No resources found in payments namespace');
  expect(stdout.match(/✓ etcd holds no key/g)).toHaveLength(6);
  expect(stdout).toMatch(/✓ Namespace orders is back.*order 1: two kettles/);
});
