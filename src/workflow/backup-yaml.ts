import { shipped } from '../catalogue/shipped.ts';
import { unique } from '../data/collections.ts';
import { dig, digText } from '../data/dig.ts';
import { stringifyExact } from '../data/exact-json.ts';
import { Claims, Crds, Services, Volumes } from '../kubernetes/builtins.ts';
import type { Manifest } from '../kubernetes/objects.ts';
import type { Entry } from '../model/backup.ts';
import { type Backup, choose } from '../restore/saved/choose.ts';
import { isA, wasChosen } from '../restore/saved/kinds.ts';
import { keepsData, type LeftOut, leftOutAmong } from '../restore/saved/left-out.ts';
import { creatable, reserved, unbound, withoutIps } from '../restore/saved/manifest.ts';
import { inStages } from '../restore/saved/stages.ts';
import { sh } from '../text/shell.ts';
import { kubectlYaml, yamlComment } from './kubectl-yaml.ts';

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
export function backupPieces(backups: Backup[], owners: Set<string>): string[] {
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
