import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: ['test/support/global-setup.ts'],
    setupFiles: ['test/support/loopback-only.ts', 'test/support/no-cloud.ts'],
    chaiConfig: { truncateThreshold: 2000 },
    // The control planes spend a sixth less processor time with more room between collections.
    env: { GOGC: '400' },
    testTimeout: 300_000,
    hookTimeout: 180_000,
    // Scenarios spend their time waiting for Kubernetes' controllers, so more run at once than there are cores.
    maxWorkers: 3,
    maxConcurrency: 8,
  },
});
