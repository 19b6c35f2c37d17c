import { stripVTControlCharacters } from 'node:util';
import { flatMapAsync, memoize, uniqueBy } from '../../collections.ts';
import { asApiError } from '../../kube/api/errors.ts';
import { objectPath } from '../../kube/api/requests.ts';
import type { Ref } from '../../kube/objects.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import type { ControllerPod, Workload } from '../types.ts';
import type { Tone } from './types.ts';

// A controller's recent log. Its lines are raw text, which can hold anything.

/** The bounds of what is read of one workload. The time is in milliseconds. */
const MOST = { pods: 2, containers: 6, lines: 2000, bytes: 2 * 2 ** 20, time: 3000, lineLength: 8000 };

export interface LogLine {
  at: number;
  text: string;
}

/** The kubelet puts the time before each line. */
export const parseLog = (log: string): LogLine[] =>
  log.split(/\r?\n/).flatMap((line) => {
    const [stamp = '', time = ''] = /^(\d{4}-\d\d-\d\dT\S+) /.exec(line) ?? [];
    // A colour code between a key and its value would hide a secret from every pattern.
    const text = stripVTControlCharacters(line.slice(stamp.length));
    // A cut could leave half of a secret, which no pattern would match.
    return text.trim() && text.length <= MOST.lineLength ? { at: Date.parse(time), text } : [];
  });

/** Gives a workload's lines, oldest first, or undefined if none of its logs could be read. Use it through `reader.once`. */
export const logReader = ({ cluster }: Reader) =>
  memoize(
    async ({ pods = [] }: Workload): Promise<LogLine[] | undefined> => {
      const kube = cluster.kube.with({ patience: 0, signal: AbortSignal.timeout(MOST.time) });
      const tails = await flatMapAsync(pods.filter(({ isScheduled }) => isScheduled).slice(0, MOST.pods), (pod) =>
        Promise.all(pod.containers.slice(0, MOST.containers).map((container) => tail(pod, container))),
      );
      async function tail({ item }: ControllerPod, { name, hasCrashed }: ControllerPod['containers'][number]) {
        const query = { container: name, tailLines: MOST.lines, limitBytes: MOST.bytes, timestamps: 'true' };
        const call = { path: `${objectPath(item)}/log`, accept: '*/*', timeout: MOST.time };
        const log = await kube
          .text({ ...call, query: { ...query, previous: hasCrashed ? 'true' : undefined } })
          .catch((error) => (error?.name === 'TimeoutError' ? undefined : void asApiError(error)));
        return log === undefined ? undefined : parseLog(log);
      }
      const read = tails.filter((lines) => lines !== undefined);
      return read.length ? read.flat().sort((a, b) => a.at - b.at || 0) : undefined;
    },
    ({ type, name, namespace }) => `${type.kind} ${namespace}/${name}`,
  );

/** Whether a line is about this object, and not about a namesake of another kind or in another namespace. */
export function isAbout(line: string, { type, name, namespace }: Ref): boolean {
  if (!line.includes(name)) return false;
  const paths = line.split(/[^A-Za-z\d./_-]+/).map((path) => path.replace(/\.+$/, '').split('/'));
  const naming = paths.filter((path) => path.at(-1) === name || path.at(-1) === `${name}.${namespace}`);
  if (!naming.length) return false;
  const text = line.toLowerCase();
  const placed = [
    ...naming.flatMap((path) => (path.at(-1) === name ? path.at(-2) || [] : namespace)),
    ...[...line.matchAll(/namespace\\?"?\s?[:=]\s?\\?"?([a-z\d-]+)/gi)].map(([, found]) => found),
  ];
  // A path can also begin with a type.
  const isOwnPlace = (place = '') =>
    [namespace, type.kind.toLowerCase(), type.resource].includes(place.toLowerCase().split('.')[0]);
  if (namespace && placed.length && !placed.some(isOwnPlace)) return false;
  const controllerKind = /controllerKind\\?"?\s?[:=]\s?\\?"?(\w+)/.exec(line)?.[1];
  const hasKind = text.includes(type.kind.toLowerCase()) || text.includes(type.resource);
  return hasKind || (!controllerKind && (placed.includes(namespace) || /[\d.-]/.test(name)));
}

/** Encoders also escape `=`, `&` and `<`, by which a secret is recognised. */
const decoded = (text: string) =>
  stripVTControlCharacters(
    text.replace(/\\(u[\da-fA-F]{4}|x[\da-fA-F]{2})/g, (_, code) =>
      String.fromCharCode(Number.parseInt(code.slice(1), 16)),
    ),
  );

/** The gist of a structured line: its message and its error. Its other fields can be whole objects. */
export function gistOf(line: string): string {
  const field = (names: string) => {
    const quoted = new RegExp(String.raw`(?:^|[\s{,])"?(?:${names})"?\s?[:=]\s?"((?:[^"\\]|\\.)*)"`).exec(line)?.[1];
    return (
      quoted &&
      decoded(quoted)
        .replace(/\\[nrt]/g, ' ')
        .replace(/\\(.)/g, '$1')
    );
  };
  const plain = decoded(line)
    .replace(/^[IWEF]\d{4} [\d:.]+ +\d+ \S+\] /, '')
    .replace(/^\d[\d:.TZe+-]{9,40}\s+/, '')
    .replace(/\s*\{".*/, '');
  const error = field('error|err');
  const message = field('msg|message') ?? /^(?:\S+ )?"((?:[^"\\]|\\.)*)"/.exec(plain)?.[1];
  return [message ?? plain, error]
    .filter((part) => part && (part !== error || message || !plain.includes(part)))
    .join(': ');
}

/** From the most telling to the least. A controller that waits often logs that as an error. */
const TONES = [
  ['waits', /\b(waiting|still|blocked|in use|used by|dependents?|referenced|remaining|not empty)\b/i],
  [
    'trouble',
    /^[EWF]\d{4} |\b(error|err|fatal|panic|warn|warning|fail\w*|unable|cannot|forbidden|denied|exception)\b/i,
  ],
  ['skips', /\b(skip\w*|ignor\w+|paused|suspended|unmanaged|not managed|will not)\b/i],
] as const;

export const toneOf = (line: string): Tone => TONES.find(([, pattern]) => pattern.test(line))?.[0] ?? 'chatter';

/** The latest few distinct gists, with the most telling first. Chatter counts only if there is nothing else. */
export function mostTelling(lines: LogLine[]): (LogLine & { tone: Tone })[] {
  const toned = lines.toReversed().map(({ at, text }) => ({ at, text: gistOf(text), tone: toneOf(text) }));
  const telling = TONES.flatMap(([tone]) => toned.filter((line) => line.tone === tone));
  const distinct = uniqueBy(
    (telling.length ? telling : toned.slice(0, 1)).filter(({ text }) => text),
    ({ text }) => text.replace(/\b[\da-f-]*\d[\da-f-]*\b/g, ''),
  );
  // Many lines of one tone must not crowd out the latest of another.
  const chosen = [...new Set([...uniqueBy(distinct, ({ tone }) => tone), ...distinct])].slice(0, 3);
  return distinct.filter((line) => chosen.includes(line));
}

/** A program's dying words, if they come right after a line about the object. */
export function crashAfter(all: LogLine[], about: LogLine[]): LogLine | undefined {
  const at = all.findLastIndex(({ text }) =>
    /^(panic:|fatal error:|Traceback |thread '.*' panicked)|Observed a panic/.test(text),
  );
  return at > 0 && all.slice(Math.max(0, at - 3), at + 1).some((line) => about.includes(line)) ? all[at] : undefined;
}
