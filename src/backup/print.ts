import { type ScalarTag, stringify } from 'yaml';
import { flatMapAsync, unique, uniqueBy } from '../collections.ts';
import { shipped } from '../controllers/catalogue/read.ts';
import type { Cluster } from '../kube/api/cluster.ts';
import { discover, typeOfKind } from '../kube/api/discovery.ts';
import { getObject, METADATA } from '../kube/api/requests.ts';
import { Claims, Crds, Services, Volumes } from '../kube/builtins.ts';
import { groupOf, type Manifest } from '../kube/objects.ts';
import { readRecord } from '../records/records.ts';
import { dig, digText, stringifyExact } from '../text/json.ts';
import { sh } from '../text/text.ts';
import type { FileBackup } from './file.ts';
import { backupOf, noBackup } from './runs.ts';
import { type Backup, choose } from './saved/choose.ts';
import { inStages, isA, wasChosen } from './saved/kinds.ts';
import { keepsData, type LeftOut, leftOutAmong } from './saved/left-out.ts';
import { creatable, reserved, unbound, withoutIps } from './saved/manifest.ts';
import type { Entry } from './types.ts';

/** A plan's backup in the cluster, as YAML that `kubectl apply` restores. */
export async function backupYaml(cluster: Cluster, id: string): Promise<string> {
  const record = await readRecord(cluster, id);
  const backup = await backupOf(cluster, id, record);
  if (!backup.entries.length) throw noBackup(cluster, id, record, 'backup');
  return backupPieces([backup], await livingOwners(cluster, outsideOwners(backup.entries))).join('');
}

/** The same for a file, in pieces, since it can be larger than a string. The cluster is opened only to look for owners. */
export async function fileYaml(batches: FileBackup['batches'], open: () => Promise<Cluster | undefined>) {
  const outside = outsideOwners(batches.flatMap((batch) => batch.entries));
  const cluster = outside.length ? await open() : undefined;
  const owners = cluster && (await livingOwners(cluster, outside).finally(() => cluster.close()));
  return backupPieces(
    batches.map(({ plan, entries }) => ({ id: plan, entries })),
    owners ?? new Set(),
  );
}

function outsideOwners(entries: Entry[]) {
  const objects = entries.flatMap((entry) => ('object' in entry ? [entry.object] : []));
  const saved = new Set(objects.map(({ metadata }) => metadata.uid));
  const references = objects.flatMap(({ metadata }) =>
    (metadata.ownerReferences ?? []).map((owner) => ({ ...owner, namespace: metadata.namespace })),
  );
  return uniqueBy(references, ({ uid }) => uid).filter(({ uid }) => !saved.has(uid));
}

/** A reference to an owner that has gone would have the restored object collected at once. */
async function livingOwners({ kube }: Cluster, outside: ReturnType<typeof outsideOwners>): Promise<Set<string>> {
  if (!outside.length) return new Set();
  const discovery = await discover(kube);
  return new Set(
    await flatMapAsync(outside, async ({ apiVersion, kind, name, namespace, uid }) => {
      const type = typeOfKind(discovery, groupOf(apiVersion), kind);
      const live = type && (await getObject(kube, { type, name, namespace }, METADATA));
      return live && live.metadata.uid === uid && !live.metadata.deletionTimestamp ? [uid] : [];
    }),
  );
}

const headings: Record<LeftOut, string> = {
  remade: 'Kubernetes or a controller makes this again by itself',
  finished: 'This had finished, and would run again',
  hook: 'This is a hook, and would run again',
  destroyed: "This volume's data was destroyed",
  snapshot: 'This would take a new snapshot',
  token: 'This token is no longer valid',
};

/** kubectl apply copies each manifest into an annotation, and annotations hold this many bytes. */
const APPLY_LIMIT = 256 * 1024;

/** A file is printed without a cluster, and so without the users' rows. */
const catalogue = { operators: shipped };

/** Backups as pieces of YAML. What must not be applied comes as comments. It keeps references to the given owners only. */
function backupPieces(backups: Backup[], owners: Set<string>): string[] {
  const { deleted, obstacles, superseded, withdrawn } = choose(backups);
  const reasonFor = leftOutAmong(deleted);
  const applied = inStages(deleted.filter((object) => !reasonFor(object)));
  const volumes = new Map(deleted.filter((one) => isA(one, Volumes)).map((one) => [one.metadata.name, one]));
  const volumeOf = (object: Manifest) => (isA(object, Claims) ? digText(object, 'spec', 'volumeName') : undefined);

  function yaml(object: Manifest): string {
    const manifest = creatable(object, catalogue);
    const references = object.metadata.ownerReferences?.filter(({ uid }) => owners.has(uid));
    if (references?.length) manifest.metadata.ownerReferences = references;
    const volume = volumes.get(volumeOf(object) ?? '');
    if (volume && !keepsData(volume)) return kubectlYaml(unbound(manifest));
    if (isA(object, Volumes)) return kubectlYaml(reserved(manifest));
    const keepsIps = dig(object, 'spec', 'clusterIP') === 'None' || wasChosen(object, 'clusterIP');
    return kubectlYaml(isA(object, Services) && !keepsIps ? withoutIps(manifest) : manifest);
  }
  const aside = (heading: string, object: Manifest) => yamlComment(`${heading}:\n${yaml(object).trimEnd()}`);
  const ids = unique(backups.map(({ id }) => id)).join(', ');
  const remarks = [
    `Backup ${ids}: manifests only, Secrets included. They are for kubectl apply -f.`,
    'unstick restore does better: it also brings back owners, field managers, status and retained volumes.',
    ...(applied.some((object) => isA(object, Crds)) ? ['Apply it twice: instances need their CRD first.'] : []),
    ...(applied.some((object) => Buffer.byteLength(stringifyExact(creatable(object, catalogue))) > APPLY_LIMIT)
      ? ['Add --server-side: some objects are too large for kubectl apply without it.']
      : []),
    ...applied.flatMap((object) => volumeOf(object) ?? []).flatMap((name) => (volumes.has(name) ? [] : freeing(name))),
    ...backups.flatMap(({ entries }) => entries.flatMap((entry) => ('key' in entry ? rawValue(entry) : []))),
  ];
  return [
    ...remarks.map(yamlComment),
    ...applied.map((object) => `---\n${yaml(object)}`),
    ...deleted.flatMap((object) => {
      const reason = reasonFor(object);
      return reason ? aside(headings[reason], object) : [];
    }),
    ...obstacles.map((object) => aside("This was only in the deletion's way", object)),
    ...withdrawn.map((object) => aside('Something else removed this before the deletion got to it', object)),
    ...superseded.map((object) => aside('An earlier copy', object)),
  ];
}

const FREE = '{"spec":{"claimRef":{"uid":null,"resourceVersion":null}}}';
const freeing = (volume: string) =>
  `If the volume ${volume} is Released, this lets its claim bind again:\n  ${sh`kubectl patch pv ${volume} -p ${FREE}`}`;

const rawValue = ({ key, revision, value }: Extract<Entry, { key: string }>) =>
  `The raw value of ${key} at revision ${revision}. To put it back:\n  ${sh`printf %s ${value} | base64 -d | etcdctl put -- ${key}`}`;

const isPlain = (text: string) => /^[a-z][\w./-]*$/i.test(text) && !/^(y|n|yes|no|on|off|true|false|null)$/i.test(text);

/** kubectl's parser refuses these raw, or reads them as line breaks. */
const unprintable = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;
const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** kubectl reads its own dialect of YAML 1.1, so every string but a simple word is quoted, on one line. */
const strings: ScalarTag = {
  tag: 'tag:yaml.org,2002:str',
  default: true,
  identify: (value) => typeof value === 'string',
  resolve: (text) => text,
  stringify({ value }) {
    const text = String(value);
    return isPlain(text) ? text : JSON.stringify(text).replace(unprintable, escaped);
  },
};

/** YAML from which kubectl reads exactly these values. */
const kubectlYaml = (value: object): string =>
  stringify(value, { customTags: (tags) => [strings, ...tags], aliasDuplicateObjects: false });

/** YAML 1.1 has more line breaks than one, and text after any of them would be applied. */
const yamlComment = (text: string): string =>
  text
    .split(/[\r\n\u0085\u2028\u2029]/)
    .map((line) => `# ${line}\n`)
    .join('');
