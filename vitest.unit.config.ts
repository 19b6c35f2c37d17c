import { readdirSync, readFileSync } from 'node:fs';
import { defineConfig } from 'vitest/config';

// A test reaches a program, the build or a server through test/support or through these modules of Node. So one that
// imports neither is a unit test. The three helpers named here only make values.
const reachesOut = /from '(.*\/support\/(?!(manifests|plans|snapshots)\.ts).*|node:(child_process|https?|http2|net))'/;

const tests = readdirSync('test', { recursive: true })
  .map((name) => `test/${name}`)
  .filter((path) => path.endsWith('.test.ts'));

export default defineConfig({
  test: {
    include: tests.filter((path) => !reachesOut.test(readFileSync(path, 'utf8'))),
    // These are pure too, but spend seconds each on random or enormous inputs.
    exclude: ['**/limits.test.ts', '**/properties.test.ts', '**/render.test.ts'],
    setupFiles: ['test/support/loopback-only.ts', 'test/support/no-cloud.ts'],
    chaiConfig: { truncateThreshold: 2000 },
    testTimeout: 60_000,
    // Loading the source again for every file would take longer than the tests do.
    isolate: false,
  },
});
