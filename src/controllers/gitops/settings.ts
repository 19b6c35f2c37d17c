import { memoize, uniqueBy } from '../../collections.ts';
import { ConfigMaps, Deployments, Secrets, StatefulSets } from '../../kube/builtins.ts';
import { type Manifest, NAMESPACE_NAME } from '../../kube/objects.ts';
import { type Found, getWhole, listAs } from '../../kube/reader/listing.ts';
import type { Reader } from '../../kube/reader/reader.ts';
import { merge, seenIn } from '../../kube/reading.ts';
import { digList, digText } from '../../text/json.ts';
import { type Application, type Project, projectNameOf, reportsUnknownCluster } from './argo-cd.ts';
import type { Pruning, Version } from './deployers.ts';

// How Argo CD and Flux are installed. These reads can only show that less is pruned, so one that fails is no gap.

/** The namespace of the Argo CD that serves an Application. Its projects and settings are there. */
function homeOf({ item, body }: Found): string {
  const reported = digText(body, 'status', 'controllerNamespace') ?? '';
  return NAMESPACE_NAME.test(reported) ? reported : (item.namespace ?? '');
}

export async function readApplication(reader: Reader, application: Found): Promise<Application> {
  const home = homeOf(application);
  const [project, version] = await Promise.all([
    readProject(reader, home, projectNameOf(application.body)),
    readVersion(reader, home, 'application-controller', 'argocd'),
  ]);
  return { ...application, project, version };
}

export const readKustomizeVersion = (reader: Reader): Promise<Version | undefined> =>
  readVersion(reader, 'flux-system', 'kustomize-controller', 'kustomize-controller');

const argoSettings = (reader: Reader) =>
  memoize((namespace: string) => getWhole(reader.cluster, { type: ConfigMaps, name: 'argocd-cm', namespace }));

async function readProject(reader: Reader, namespace: string, name: string): Promise<Project> {
  const type = reader.served('appprojects.argoproj.io');
  if (!type) return { state: 'absent' };
  const [projects, settings] = await Promise.all([
    reader.whole(type, { namespace }),
    reader.once(argoSettings)(namespace),
  ]);
  const found = seenIn(projects).find(({ item }) => item.name === name);
  if (!found) return projects.complete ? { state: 'absent', ref: { type, name, namespace } } : { state: 'unread' };
  const [configMap] = seenIn(settings);
  const mayInherit = !configMap || !!digText(configMap.body, 'data', 'globalProjects');
  return { state: 'read', spec: found.body.spec, mayInherit };
}

/** A workload pulls `latest` when it starts, so one that was made after this day has at least this version. */
const LATEST: Record<string, { after: number; version: Version } | undefined> = {
  argocd: { after: Date.parse('2026-05-06'), version: [3, 4] },
};

/** The version in a controller's image tag. A vendor's image has another name, and may have its own numbers. */
async function readVersion(reader: Reader, namespace: string, workload: string, image: string) {
  const reading = merge(
    await Promise.all([Deployments, StatefulSets].map((type) => reader.whole(type, { namespace }))),
  );
  const versionOf = ({ item, body }: Found): Version | undefined => {
    const tag = digList(body, 'spec', 'template', 'spec', 'containers')
      .map((container) => /([^/:]+):([^/@]+)(@.*)?$/.exec(digText(container, 'image') ?? ''))
      .find((parts) => parts?.[1] === image);
    const latest = tag?.[2] === 'latest' && !tag[3] ? LATEST[image] : undefined;
    if (latest && item.createdAt > latest.after) return latest.version;
    const [, major, minor] = /^v?(\d+)\.(\d+)/.exec(tag?.[2] ?? '') ?? [];
    return major ? [Number(major), Number(minor)] : undefined;
  };
  const controllers = reading.complete ? reading.items.filter(({ item }) => item.name.includes(workload)) : [];
  const versions = uniqueBy(controllers.map(versionOf), String);
  return versions.length === 1 ? versions[0] : undefined;
}

/** The names and addresses of the clusters that an Argo CD knows. Their credentials are not kept. */
const argoClusters = (reader: Reader) =>
  memoize((namespace: string) => {
    const options = { namespace, labelSelector: 'argocd.argoproj.io/secret-type=cluster', whole: true };
    const field = (secret: Manifest, key: string) =>
      Buffer.from(digText(secret, 'data', key) ?? '', 'base64').toString();
    return listAs(reader.cluster, Secrets, options, (secret) => [field(secret, 'name'), field(secret, 'server')]);
  });

/** Argo CD has to say so itself, and since that can be old news, the cluster must still not be registered. */
export async function targetsUnknownCluster(
  reader: Reader,
  application: Found,
  { cluster }: NonNullable<Pruning['remote']>,
): Promise<boolean> {
  if (!reportsUnknownCluster(application.body)) return false;
  const known = await reader.once(argoClusters)(homeOf(application));
  const tidy = (name: string) => name.trim().replace(/\/$/, '');
  return known.complete && !known.items.flat().map(tidy).includes(tidy(cluster));
}
