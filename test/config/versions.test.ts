import { readFileSync } from 'node:fs';
import { satisfies } from 'semver';
import { expect, test } from 'vitest';
import { parse } from 'yaml';

const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
const { packages } = JSON.parse(read('package-lock.json'));

// Vite and knip ask for 20.19, although the product runs on 20.18.1.
test.each(['20.19.0', '24.0.0'])('npm ci has no engine to warn of on Node %s', (node) => {
  const asking = Object.entries(packages).filter(([, { engines }]) => engines?.node);
  expect(asking.length).toBeGreaterThan(100);
  const unmet = asking.filter(([, { engines, optional }]) => !optional && !satisfies(node, engines.node));
  expect(unmet.map(([path, { engines }]) => `${path} wants ${engines.node}`)).toEqual([]);
});

test('the package, its lock, the chart and the changelog have one version', () => {
  const chart = parse(read('deploy/chart/Chart.yaml'));
  const [, newest] = /^## (\d+\.\d+\.\d+\S*)$/m.exec(read('CHANGELOG.md'));
  const { version } = JSON.parse(read('package.json'));
  expect([packages[''].version, chart.version, chart.appVersion, newest]).toEqual(Array(4).fill(version));
});
