import { flatMapAsync, memoize } from '../../collections.ts';
import { type Inventoried, inventoryKey } from '../../controllers/gitops/deployers.ts';
import { typeOfKind } from '../../kube/api/discovery.ts';
import { apiVersionOf, groupOf, type Manifest, NAMESPACE_NAME } from '../../kube/objects.ts';
import { unservedIn } from '../../kube/reader/extensions.ts';
import { type Found, getWhole } from '../../kube/reader/listing.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { itemsOrThrow, seenIn } from '../../kube/reading.ts';
import { dig, digText } from '../../text/json.ts';
import { Problem, type Text, t } from '../../text/text.ts';
import { type Files, fileOf, filesOf, isDirectory, NO_FILES, withoutLinks } from '../files/tree.ts';
import type { Change, Sides, Workspace } from '../types.ts';
import { SOURCES } from './flux-sources.ts';
import { manifestParser, mapping } from './manifests.ts';
import { rendererIn } from './programs.ts';
import { addressOf, publisherOf, remotesIn, repositoryKey } from './remote.ts';
import type { Side } from './types.ts';

/** Objects that a render can depend on, as Git has them, by `inventoryKey`. */
export interface Declared {
  /** Those that the merge adds, changes or removes. They count in place of the live ones. */
  edited: Map<string, Partial<Sides<Manifest>>>;
  /** The others count only where the cluster lacks them. */
  unedited: Map<string, Manifest>;
}

/** What a render has read. */
export interface Trace {
  paths: Set<string>;
  /** It reads this repository, at the branch that is merged into. */
  follows?: boolean;
  /** It was only taken to, since its path exists here: its source may be a mirror, or what a pipeline makes of this repository. */
  guess?: 'mirror' | 'artifact';
  /** Something that it read differs between the sides. */
  isTouched?: boolean;
  /** It may read more than `paths`. */
  isUnbounded?: boolean;
}

export interface View {
  on: keyof Sides<unknown>;
  declared: Declared;
  trace: Trace;
  isTrial: boolean;
  mayGuess: boolean;
}

export const inventoried = ({ apiVersion = '', kind = '', metadata: { name, namespace } }: Manifest): Inventoried => ({
  group: groupOf(apiVersion),
  kind,
  name,
  namespace,
});

/** All the objects of a kind. It throws unless they could be read. */
export async function liveObjects(reader: Reader, group: string, kind: string): Promise<Found[]> {
  const type = typeOfKind(reader.discovery, group, kind);
  if (!type) return itemsOrThrow(unservedIn(reader.discovery, group)).flatMap(() => []);
  const typed = { apiVersion: apiVersionOf(type), kind };
  return itemsOrThrow(await reader.whole(type)).map(({ item, body }) => ({ item, body: { ...body, ...typed } }));
}

/** A commit, a version or a range of versions. */
const isPinned = (revision: string) => /^([0-9a-f]{7,64}$|refs\/tags\/|v?\d+\.|[<>=~^*])/.test(revision);

function capabilitiesOf({ cluster, discovery }: Reader): string[] {
  const served = discovery.types.flatMap(({ group, versions, kind }) =>
    versions.map((version) => apiVersionOf({ group, version })).flatMap((one) => [one, `${one}/${kind}`]),
  );
  return [`--kube-version=${cluster.version}`, `--api-versions=${[...new Set(served)].join()}`];
}

function dataIn(object: Manifest): Record<string, string> {
  const decoded = Object.entries(mapping(object.data)).map(([key, value]) => [
    key,
    object.kind === 'Secret' ? Buffer.from(String(value), 'base64').toString() : value,
  ]);
  const all = [...decoded, ...Object.entries(mapping(object.stringData))];
  return Object.fromEntries(all.map(([key, value]) => [key, String(value)]));
}

/** What all the renders of one check share. */
export function sidesOf(reader: Reader, change: Change, workspace: Workspace) {
  const files = { before: filesOf(change.before), after: filesOf(change.after) };
  const [run, remotes, parse] = [rendererIn(workspace), remotesIn(workspace), manifestParser()];
  const capabilities = capabilitiesOf(reader);
  const ownKeys = change.urls.flatMap((url) => repositoryKey(url) ?? []);
  const filesAt = memoize(async (revision: string) => filesOf(withoutLinks(await change.treeAt(revision))));
  const live = memoize(
    (group: string, kind: string) => liveObjects(reader, group, kind),
    (group, kind) => `${group}/${kind}`,
  );
  const liveData = memoize(async (wanted: Inventoried) => {
    const type = typeOfKind(reader.discovery, '', wanted.kind);
    const isValid = type && NAMESPACE_NAME.test(wanted.namespace ?? '') && /^\w[\w.-]*$/.test(wanted.name);
    const [found] = isValid ? itemsOrThrow(await getWhole(reader.cluster, { ...wanted, type })) : [];
    return found && { ...found.body, kind: wanted.kind };
  }, inventoryKey);

  /** The publishers and Secrets that the base branch or the cluster uses. A pull request gets no others. */
  const used = new Set<string | undefined>();
  const registered = memoize(async () => {
    const types = reader.discovery.types.filter(({ group, kind }) => group === SOURCES && kind.endsWith('Repository'));
    const sources = await flatMapAsync(types, async (type) => seenIn(await reader.whole(type)));
    return sources.map(({ body }) => publisherOf(digText(body, 'spec', 'url') ?? ''));
  });
  let hasReadValues = false;

  function isBase(revision = 'HEAD'): boolean {
    const name = revision.replace(/^refs\/heads\//, '');
    return name === 'HEAD' || (change.branch ? name === change.branch : !isPinned(name));
  }

  function sideOf({ on, declared, trace, isTrial, mayGuess }: View): Side {
    const [own, other] = on === 'before' ? [files.before, files.after] : [files.after, files.before];
    const watched: Files = {
      get(path) {
        trace.paths.add(path);
        trace.isTouched ||= own.get(path)?.id !== other.get(path)?.id;
        return own.get(path);
      },
      list(directory, pick) {
        const paths = own.list(directory, pick);
        trace.isTouched ||= paths.join('\0') !== other.list(directory, pick).join('\0');
        return paths;
      },
    };
    function refuse(reason: Text): undefined {
      if (!isTrial) throw new Problem(reason);
    }
    async function fetched<T>(url: string, inTrial: T, fetch: () => Promise<T>): Promise<T> {
      const publisher = publisherOf(url);
      if (on === 'before') used.add(publisher);
      if (isTrial) return inTrial;
      if (!publisher || !addressOf(url)) refuse(t`${url} is not an address that unstick can fetch`);
      if (!used.has(publisher) && !(await registered()).includes(publisher)) {
        refuse(t`neither the base branch nor the cluster uses ${url} yet, so unstick does not fetch it`);
      }
      return fetch();
    }
    let isSourceEdited = false;

    return {
      capabilities,
      files: watched,
      async repository({ url, revision, path = '.' }) {
        const isOwn = ownKeys.includes(repositoryKey(url ?? '') ?? '');
        const isGuess = !isOwn && mayGuess && !isSourceEdited && path !== '.' && isDirectory(files.before, path);
        if (isGuess || (isOwn && isBase(revision))) {
          trace.follows = true;
          if (isGuess) trace.guess = url ? 'mirror' : 'artifact';
          return watched;
        }
        if (isOwn) return isTrial ? NO_FILES : filesAt(revision ?? '');
        if (!url) return refuse(t`its source is an artifact that unstick cannot fetch`) ?? NO_FILES;
        return fetched(url, NO_FILES, () => remotes.repository(url, revision));
      },
      chart: (chart) =>
        fetched(`${chart.url}${chart.url.startsWith('oci:') ? `/${chart.name}` : ''}`, NO_FILES, () =>
          remotes.chart(chart),
        ),
      file: (url) => fetched(url, fileOf(''), () => remotes.file(url)),
      async objects({ group, kind, namespace, name }) {
        const isWanted = ({ metadata }: Manifest) =>
          metadata.namespace === namespace && (name === undefined || metadata.name === name);
        const isOfKind = ([key]: [string, unknown]) => key.startsWith(`${group}/${kind}/`);
        const found = new Map<string, Manifest | undefined>([...declared.unedited].filter(isOfKind));
        for (const { body } of await live(group, kind)) {
          if (isWanted(body)) found.set(inventoryKey(inventoried(body)), body);
        }
        for (const [key, sides] of [...declared.edited].filter(isOfKind)) {
          if (!Object.values(sides).some((one) => one && isWanted(one))) continue;
          trace.isTouched = isSourceEdited = true;
          found.set(key, on === 'before' ? (sides.before ?? found.get(key)) : sides.after);
        }
        return [...found.values()].flatMap((one) => (one && isWanted(one) ? [one] : []));
      },
      async data(wanted) {
        const key = inventoryKey(wanted);
        const edit = declared.edited.get(key);
        trace.isTouched ||= !!edit;
        if (on === 'before') used.add(key);
        if (isTrial) return undefined;
        hasReadValues = true;
        const isSealed = (object?: Manifest) => !!dig(object, 'sops');
        if (edit && isSealed(edit.after)) refuse(t`${wanted.kind} ${wanted.name} changes, and is encrypted`);
        if (edit && (on === 'after' || (edit.before && !isSealed(edit.before)))) return edit[on] && dataIn(edit[on]);
        if (wanted.kind !== 'ConfigMap' && !used.has(key)) {
          refuse(t`nothing on the base branch uses ${wanted.kind} ${wanted.name} yet, so unstick does not read it`);
        }
        const object = (await liveData(wanted)) ?? declared.unedited.get(key);
        return object && !isSealed(object) ? dataIn(object) : undefined;
      },
      run: isTrial ? async () => '' : run,
      parse: isTrial ? () => [] : parse,
      refuse,
      refuseUnbounded(reason) {
        trace.isUnbounded = true;
        return refuse(reason);
      },
    };
  }
  return { sideOf, hasReadValues: () => hasReadValues };
}
