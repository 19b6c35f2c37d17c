import { defineConfig } from 'vitest/config';

// These checks install packages from the registry, so they are kept out of `npm test`, which reaches loopback only.
export default defineConfig({
  test: {
    include: ['test/release/*.check.ts'],
    globalSetup: ['test/support/global-setup.ts'],
    setupFiles: ['test/support/no-cloud.ts'],
    testTimeout: 600_000,
    hookTimeout: 600_000,
  },
});
