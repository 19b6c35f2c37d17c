import { flatMapAsync } from '../../collections.ts';
import { digList, digText } from '../../text/json.ts';
import { t } from '../../text/text.ts';
import { type File, type Files, fileOf, pathOf, subtree, type Tree } from '../files/tree.ts';
import { settingsIn } from './manifests.ts';
import type { Side } from './types.ts';

/** One release of the chart in a `directory`. */
export interface Release {
  files: Files;
  directory: string;
  name: string;
  namespace?: string;
  /** Later ones win. */
  values: File[];
  /** Single values, which win over the others. A string is as `--set` takes it. */
  settings?: { flag: 'set' | 'set-string' | 'set-file'; path: string; value: string | File }[];
  flags?: string[];
  /** The chart's own `values.yaml` does not count. */
  hasNoDefaults?: boolean;
}

export const valuesFile = (values: unknown): File => fileOf(JSON.stringify(values ?? {}));

export const chartIn = (files: Files, directory: string) =>
  settingsIn(files.get(pathOf(directory, 'Chart.yaml')), pathOf(directory, 'Chart.yaml'));

/** What `helm template` prints, without hooks. */
export async function template(side: Side, release: Release): Promise<string> {
  const { files, directory, name, namespace = 'default', values, settings = [], flags = [] } = release;
  const input = await withDependencies(side, files, directory, 'chart');
  if (!input.has('chart/Chart.yaml')) side.refuse(t`there is no chart in ${directory}`);
  if (release.hasNoDefaults) input.delete('chart/values.yaml');
  function add(file: File): string {
    const path = `values-${input.size}`;
    input.set(path, file);
    return path;
  }
  const args = [
    ...values.map((file) => `--values=${add(file)}`),
    ...settings.map(({ flag, path, value }) => {
      // After a comma, Helm would read the name of another file.
      if (flag === 'set-file' && /[,=]/.test(path)) side.refuse(t`${path} is not the path of one value`);
      return `--${flag}=${path}=${typeof value === 'string' ? value : add(value)}`;
    }),
    // Helm would fetch whatever a schema refers to.
    '--skip-schema-validation',
    '--no-hooks',
    `--namespace=${namespace}`,
  ];
  return side.run('helm', ['template', ...args, ...flags, ...side.capabilities, '--', name, './chart'], input);
}

const DEEPEST = 5;

/** A chart under `root`, with what `helm dependency build` would add. */
async function withDependencies(side: Side, files: Files, directory: string, root: string, depth = 0): Promise<Tree> {
  const chart = subtree(files, directory, root);
  const listedIn = (...names: string[]) =>
    names.flatMap((name) => digList(settingsIn(chart.get(`${root}/${name}`), pathOf(directory, name)), 'dependencies'));
  const locked = listedIn('Chart.lock', 'requirements.lock');
  const added = await flatMapAsync(listedIn('Chart.yaml', 'requirements.yaml'), async (dependency) => {
    const [name = '', url = ''] = ['name', 'repository'].map((key) => digText(dependency, key));
    const home = `${root}/charts/${name}`;
    const isPacked = (path: string) => path.startsWith(`${home}-`) && /^v?\d.*\.tgz$/.test(path.slice(home.length + 1));
    if (!url || chart.has(`${home}/Chart.yaml`) || [...chart.keys()].some(isPacked)) return [];
    if (!/^\w[\w.-]*$/.test(name) || depth > DEEPEST) return side.refuse(t`the dependency ${name} is not valid`) ?? [];
    if (url.startsWith('file://')) {
      return [
        ...(await withDependencies(side, files, pathOf(directory, url.slice('file://'.length)), home, depth + 1)),
      ];
    }
    const version = digText(locked.find((one) => digText(one, 'name') === name) ?? dependency, 'version');
    return [...subtree(await side.chart({ url, name, version }), '.', home)];
  });
  return new Map([...chart, ...added]);
}
