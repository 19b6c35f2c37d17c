import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseDocument } from 'yaml';
import { buildAction, fail, run } from './action-commit.js';

// Makes the files of a release, and publishes nothing. The source names no home, so this writes it into each of them.

const [repository = '', image = '', destination] = process.argv.slice(2);
const [, imageName, digest] = /^([a-z0-9][a-z0-9._:/-]*)@(sha256:[0-9a-f]{64})$/.exec(image) ?? [];
if (!/^[\w-]+\/[\w.-]+$/.test(repository) || !digest || !destination)
  fail('Run it as: npm run release -- OWNER/NAME IMAGE@sha256:DIGEST DIRECTORY');
const out = resolve(destination);
if (existsSync(out) && readdirSync(out).length) fail(`${out} is not empty. Name a new directory.`);

const { directory, commit, tag } = buildAction();
const read = (path) => readFileSync(join(directory, path), 'utf8');
const write = (path, text) => writeFileSync(join(directory, path), text);
const json = (value) => `${JSON.stringify(value, null, 2)}\n`;
const { scripts, devDependencies, overrides, ...manifest } = JSON.parse(read('package.json'));
const { name, version } = manifest;
const assets = join(out, 'assets');
mkdirSync(assets, { recursive: true });

/** To npm every library is a development tool. The notices say which of them the bundle holds. */
function writeSbom() {
  const args = ['sbom', '--sbom-format', 'cyclonedx', '--sbom-type', 'application', '--include=dev'];
  const all = JSON.parse(run('npm', args, { cwd: directory, maxBuffer: 2 ** 26 }));
  const notices = read('dist/THIRD-PARTY-NOTICES.txt');
  const components = all.components
    .filter((one) => notices.includes(`\n${one.name} ${one.version} (`))
    .map(({ properties, ...one }) => ({ ...one, scope: 'required' }));
  const component = { ...all.metadata.component, name };
  const dependencies = [{ ref: component['bom-ref'], dependsOn: components.map((one) => one['bom-ref']) }];
  const sbom = { ...all, metadata: { ...all.metadata, component }, components, dependencies };
  writeFileSync(join(assets, `${name}-${version}.cdx.json`), json(sbom));
}

/** The digest is part of the tag, so that whoever sets another tag gets that one. */
function packChart() {
  const values = parseDocument(read('deploy/chart/values.yaml'));
  values.get('image').commentBefore = ' The image of this release.';
  values.setIn(['image', 'repository'], imageName);
  values.setIn(['image', 'tag'], `${version}@${digest}`);
  write('deploy/chart/values.yaml', values.toString({ lineWidth: 0 }));
  run('helm', ['package', 'deploy/chart', '--destination', '.'], { cwd: directory });
  // Helm and npm give their files the same name.
  writeFileSync(join(assets, `${name}-chart-${version}.tgz`), readFileSync(join(directory, `unstick-${version}.tgz`)));
}

/** It is built already, so it needs no scripts. npm accepts provenance only from the repository that it names. */
function packCommand() {
  const url = `git+${process.env.GITHUB_SERVER_URL ?? 'https://github.com'}/${repository}.git`;
  write('package.json', json({ ...manifest, repository: { type: 'git', url } }));
  write('dist/action.json', json({ repository, commit }));
  run('npm', ['pack', '--silent', '--pack-destination', assets], { cwd: directory });
}

writeSbom();
packChart();
packCommand();
const pins = `action: ${repository}@${commit}\nimage: ${imageName}:${version}@${digest}\n`;
writeFileSync(join(assets, 'pins.yaml'), pins);
const checksum = (file) =>
  createHash('sha256')
    .update(readFileSync(join(assets, file)))
    .digest('hex');
const sums = readdirSync(assets).map((file) => `${checksum(file)}  ${file}\n`);
writeFileSync(join(assets, 'SHA256SUMS'), sums.join(''));

// A release's page is not in the repository's tree, where the changelog's links start.
const section =
  read('CHANGELOG.md')
    .split(/^## /m)
    .find((one) => one.startsWith(`${version}\n`)) ?? '';
const changes = section.slice(version.length).replace(/\]\((?!https?:)/g, `](/${repository}/blob/v${version}/`);
writeFileSync(join(out, 'notes.md'), `\`\`\`yaml\n${pins}\`\`\`${changes}`);
writeFileSync(join(out, 'action-tag'), `${tag}\n`);
console.log(`Release ${version} is in ${out}. The Action's commit has the tag ${tag}. Nothing was published.`);
