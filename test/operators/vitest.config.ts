import { defineConfig } from 'vitest/config';

// Started by main.ts, in a network namespace.
export default defineConfig({
  test: {
    include: ['test/operators/*.check.ts'],
    setupFiles: ['test/support/loopback-only.ts', 'test/support/no-cloud.ts'],
    chaiConfig: { truncateThreshold: 2000 },
    env: { GOGC: '400' },
    testTimeout: 240_000,
    hookTimeout: 180_000,
    // Each file has an Argo CD of its own, on the same ports.
    fileParallelism: false,
    maxConcurrency: 6,
  },
});
