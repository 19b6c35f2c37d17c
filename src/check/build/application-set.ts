import { posix } from 'node:path';
import { flatMapAsync, unique } from '../../collections.ts';
import { type Manifest, selects } from '../../kube/objects.ts';
import { matchesGlob } from '../../text/glob.ts';
import { dig, digList, digText } from '../../text/json.ts';
import { t } from '../../text/text.ts';
import { directoriesAbove, fileOf, isUnder, textOf } from '../files/tree.ts';
import { valuesFile } from './helm.ts';
import { documentsIn, mapping, overlaid } from './manifests.ts';
import type { Output, Side } from './types.ts';

// The Applications that an ApplicationSet makes. Source: argoproj/argo-cd applicationset/generators.

type Parameters = Record<string, unknown>;

/** Fills in each of some templates with its own parameters. */
type Fill = (jobs: { template: unknown; parameters: Parameters }[]) => Promise<unknown[]>;

const MOST_APPLICATIONS = 5000;

export async function renderApplicationSet(side: Side, { apiVersion, metadata, spec }: Manifest): Promise<Output> {
  const fill = dig(spec, 'goTemplate') ? goTemplates(side) : plainTemplates;
  const jobs = await flatMapAsync(digList(spec, 'generators'), async (generator) => {
    const own = Object.values(mapping(generator)).map((one) => dig(one, 'template'));
    const template = [own.reduce(overlaid, dig(spec, 'template')), digText(spec, 'templatePatch') ?? ''];
    return (await generate(side, fill, generator)).map((parameters) => ({ template, parameters }));
  });
  const objects = (await fill(jobs)).map((filled): Manifest => {
    const [application, patch] = filled as [unknown, string];
    const patches = documentsIn(patch) ?? side.refuse(t`its patch is not well-formed YAML`) ?? [];
    const whole = mapping(overlaid(application, patches[0] ?? undefined));
    const name = digText(whole, 'metadata', 'name') ?? '';
    return { ...whole, apiVersion, kind: 'Application', metadata: { name, namespace: metadata.namespace } };
  });
  return { objects };
}

async function generate(side: Side, fill: Fill, generator: unknown): Promise<Parameters[]> {
  const { selector, ...rest } = mapping(generator);
  const [[kind = '', options] = []] = Object.entries(rest);
  // Even under a generator that unstick does not know, these tell which files it depends on.
  const inner = await Promise.all(digList(options, 'generators').map((one) => generate(side, fill, one)));
  const [first = [], second = []] = inner;
  let all: Parameters[] = [];
  if (kind === 'list' && !dig(options, 'elementsYaml')) all = digList(options, 'elements').map(mapping);
  else if (kind === 'git') all = await fromGit(side, fill, options);
  else if (kind === 'matrix' && first.length * second.length <= MOST_APPLICATIONS) {
    all = first.flatMap((one) => second.map((other) => mapping(overlaid(other, one))));
  } else side.refuse(t`unstick cannot work out its ${kind} generator`);
  return all.filter((parameters) => !selector || selects(mapping(selector), flattened(parameters)));
}

async function fromGit(side: Side, fill: Fill, options: unknown): Promise<Parameters[]> {
  const [url = '', revision, prefix] = ['repoURL', 'revision', 'pathParamPrefix'].map((key) => digText(options, key));
  const files = await side.repository({ url, revision });
  function chosen(setting: string, matches: (pattern: string, path: string) => boolean) {
    const rules = digList(options, setting).map((one) => ({
      pattern: digText(one, 'path') ?? '',
      excludes: dig(one, 'exclude'),
    }));
    const odd = rules.find(({ pattern }) => /[?[{]/.test(pattern));
    if (odd) side.refuseUnbounded(t`unstick cannot work out the pattern ${odd.pattern}`);
    return (path: string) => {
      const hits = rules.filter(({ pattern }) => matches(pattern, path));
      return hits.length > 0 && !hits.some(({ excludes }) => excludes);
    };
  }
  const depth = (path: string) => path.split('/').length;
  const isDirectory = chosen(
    'directories',
    (pattern, path) => depth(pattern) === depth(path) && isUnder(pattern, path),
  );
  const directories = files.list('.', (all) =>
    unique(all.flatMap(directoriesAbove)).filter((path) => !/(^|\/)\./.test(path) && isDirectory(path)),
  );
  // Git reads these patterns, and its `*` spans directories.
  const isFile = chosen('files', (pattern, path) => matchesGlob(pattern.replaceAll('**/', '*'), path));

  function about(directory: string, filename?: string): Parameters {
    const names = Object.entries({ basename: posix.basename(directory), ...(filename && { filename }) });
    const normalized = names.map(([key, name]) => [
      `${key}Normalized`,
      name
        .toLowerCase()
        .replace(/[^a-z0-9.-]/g, '-')
        .replace(/^[.-]+|[.-]+$/g, ''),
    ]);
    const path = { path: directory, segments: directory.split('/'), ...Object.fromEntries([...names, ...normalized]) };
    return prefix ? { [prefix]: { path } } : { path };
  }
  const all = [
    ...directories.map((directory) => about(directory)),
    ...files
      .list('.', (paths) => paths.filter(isFile))
      .flatMap((path) => {
        const [content] = documentsIn(textOf(files.get(path))) ?? side.refuse(t`${path} is not well-formed YAML`) ?? [];
        return [content]
          .flat()
          .map((one) => ({ ...mapping(one), ...about(posix.dirname(path), posix.basename(path)) }));
      }),
  ];
  const template = dig(options, 'values');
  const values = template ? await fill(all.map((parameters) => ({ template, parameters }))) : [];
  return all.map((parameters, at) => (template ? { ...parameters, values: values[at] } : parameters));
}

/** The names that parameters have without Go templates, such as `path.basename` and `path[0]`. */
function flattened(parameters: Parameters): Record<string, string> {
  const entries = (value: unknown, name: string): [string, string][] =>
    value && typeof value === 'object'
      ? Object.entries(value).flatMap(([key, inner]) => entries(inner, name ? `${name}.${key}` : key))
      : [[name.replace(/\bpath\.path$/, 'path').replace(/\bpath\.segments\.(\d+)$/, 'path[$1]'), String(value)]];
  return Object.fromEntries(entries(parameters, ''));
}

/** Changes each key and string of a value that has a placeholder. */
function mapTexts(value: unknown, change: (text: string) => string): unknown {
  if (typeof value === 'string') return value.includes('{{') ? change(value) : value;
  if (Array.isArray(value)) return value.map((inner) => mapTexts(inner, change));
  if (mapping(value) !== value) return value;
  return Object.fromEntries(
    Object.entries(mapping(value)).map((entry) => mapTexts(entry, change) as [string, unknown]),
  );
}

const plainTemplates: Fill = async (jobs) =>
  jobs.map(({ template, parameters }) => {
    const known = new Map(Object.entries(flattened(parameters)));
    return mapTexts(template, (text) =>
      text.replace(/\{\{([^{}]*)\}\}/g, (whole, name: string) => known.get(name.trim()) ?? whole),
    );
  });

/** Helm has the same template language and functions, so one small chart fills in all the strings. */
const goTemplates =
  (side: Side): Fill =>
  async (jobs) => {
    const texts = new Map<string, string>();
    const calls: { name: string; job: number }[] = [];
    for (const [job, { template }] of jobs.entries()) {
      mapTexts(template, (text) => {
        const name = texts.get(text) ?? `text${texts.size}`;
        texts.set(text, name);
        calls.push({ name, job });
        return text;
      });
    }
    const definitions = [...texts].map(([text, name]) => `{{ define "${name}" }}${text}{{ end }}`).join('');
    const results =
      'results: [{{ range .Values.calls }}{{ include .name (index $.Values.jobs (int .job)) | toJson }},{{ end }}]';
    const chart = new Map([
      ['Chart.yaml', valuesFile({ apiVersion: 'v2', name: 'texts', version: '1.0.0' })],
      ['values.yaml', valuesFile({ calls, jobs: jobs.map(({ parameters }) => parameters) })],
      ['templates/_texts.tpl', fileOf(definitions)],
      ['templates/results.yaml', fileOf(results)],
    ]);
    const output = calls.length ? await side.run('helm', ['template', '.'], chart) : '';
    const filled = digList(documentsIn(output)?.at(-1), 'results').values();
    return jobs.map(({ template }) => mapTexts(template, () => String(filled.next().value ?? '')));
  };
