import { cachedOn } from '../../collections.ts';
import { Crds, Namespaces } from '../../kube/builtins.ts';
import { type Item, is, type Manifest, type Ref } from '../../kube/objects.ts';
import { matchesGlob } from '../../text/glob.ts';
import { dig, digList, digText } from '../../text/json.ts';
import { redactIdentifier } from '../../text/redact.ts';
import { type Text, t } from '../../text/text.ts';
import {
  argoResource,
  combined,
  DELETION_APPROVED,
  type Deployed,
  type Fate,
  type Inventoried,
  inventoryKey,
  isSince,
  kept,
  keyInInventory,
  PRUNED,
  TRACKING_ID,
  trackedBy,
  unknown,
  type Version,
} from './deployers.ts';

// What Argo CD deletes with an Application, and what it brings back.
// Source: argoproj/argo-cd controller/appcontroller.go (shouldBeDeleted, finalizeApplicationDeletion, autoSync).

/** An Application, with what could be read of the Argo CD that serves it. */
export interface Application {
  item: Item;
  body: Manifest;
  project: Project;
  version?: Version;
}

const syncOptionsOf = (body: Manifest) => digList(body, 'spec', 'syncPolicy', 'syncOptions').map(String);
const syncOptionsOn = ({ annotations = {} }: { annotations?: Record<string, string> }) =>
  String(annotations['argocd.argoproj.io/sync-options'] ?? '')
    .split(',')
    .map((one) => one.trim());
const deleteOption = (options: string[]) => options.find((one) => one.startsWith('Delete='));

/** An object's own options, and then its Application's. */
export const syncOptionsIn = (application: Manifest, annotations?: Record<string, string>): string[] => [
  ...syncOptionsOn({ annotations }),
  ...syncOptionsOf(application),
];

export const isNeverPrunedByArgo = (item: Item): boolean => syncOptionsOn(item).includes('Prune=false');

export function argoFate(application: Application, item: Item): Fate {
  if (is(item, Crds)) return kept(t`Argo CD never deletes a CRD with its Application`);
  if (item.owners.length) return kept(t`Argo CD leaves an object that has an owner to that owner`);
  return combined(
    trackingFate(application.item, item),
    optionFate(application, item),
    projectFate(application.project, application.body, item),
  );
}

/** What a sync with pruning does to an object that has left Git. `Delete=false` does not count there. */
export function syncFate({ item: application, body, project }: Application, item: Item): Fate {
  if (item.owners.length) return kept(t`Argo CD leaves an object that has an owner to that owner`);
  if (isNeverPrunedByArgo(item)) return kept(t`the annotation ${'Prune=false'} says so`);
  if (is(item, Crds) && !trackedBy(item)) return kept(t`Argo CD does not track it`);
  const option = syncOptionsIn(body, item.annotations).find((one) => one.startsWith('Prune='));
  return combined(
    trackingFate(application, item),
    option === 'Prune=confirm' ? unknown(t`Argo CD waits for a person to confirm`) : PRUNED,
    option === 'Prune=false' ? unknown(t`only newer versions of Argo CD obey an Application's ${option}`) : PRUNED,
    projectFate(project, body, item),
  );
}

/** Why an Application does not prune by itself. `isEmpty`: nothing of it is left in Git. */
export function whyNoAutomaticPruning(body: Manifest, isEmpty: boolean): Text | undefined {
  const automated = dig(body, 'spec', 'syncPolicy', 'automated');
  if (!dig(automated, 'prune') || dig(automated, 'enabled') === false) return t`it prunes only when a person asks`;
  return isEmpty && !dig(automated, 'allowEmpty') ? t`it does not prune everything without ${'allowEmpty'}` : undefined;
}

/** Argo CD goes by the mark on an object, whatever the Application's status lists. Which mark is a setting. */
function trackingFate({ name, namespace }: Item, item: Item): Fate {
  const isOwn = (mark?: string) => mark === name || mark === `${namespace}_${name}`;
  const annotated = item.annotations[TRACKING_ID]?.split(':')[0];
  const isLabelled = Object.values(item.labels).some(isOwn);
  if (annotated ? isOwn(annotated) : isLabelled) return PRUNED;
  if (annotated && !isLabelled) return kept(t`Application ${annotated} has taken over`);
  const other = annotated ?? trackedBy(item);
  return unknown(
    other
      ? t`Application ${other} may have taken over`
      : t`Argo CD deletes only what has its tracking mark, and unstick sees none`,
  );
}

function optionFate({ body, version }: Application, item: Item): Fate {
  const own = deleteOption(syncOptionsOn(item));
  const isKeptByPolicy = item.annotations['helm.sh/resource-policy'] === 'keep';
  if (own === 'Delete=false' || isKeptByPolicy) {
    if (version && !isSince(version, [2, 7])) return PRUNED;
    return kept(t`the annotation ${isKeptByPolicy ? 'helm.sh/resource-policy: keep' : 'Delete=false'} says so`);
  }
  if (own || deleteOption(syncOptionsOf(body)) !== 'Delete=false') return PRUNED;
  const why = t`its sync options have ${'Delete=false'}`;
  if (!version) return unknown(t`${why}, which counts from Argo CD 3.4 on, and unstick cannot tell the version`);
  return isSince(version, [3, 4]) ? kept(why) : PRUNED;
}

/** The resources that wait for a person. An approval counts only if it is dated after the Application's deletion. */
export function unconfirmedIn({ annotations, deletedAt = Infinity }: Item, body: Manifest): Inventoried[] {
  if (Date.parse(annotations[DELETION_APPROVED] ?? '') >= deletedAt) return [];
  return digList(body, 'status', 'resources')
    .filter((entry) => dig(entry, 'requiresDeletionConfirmation') === true)
    .map(argoResource);
}

const conditionsOf = (body: Manifest, type: string) =>
  digList(body, 'status', 'conditions').filter((one) => digText(one, 'type') === type);

export const reportsUnknownCluster = (body: Manifest): boolean =>
  conditionsOf(body, 'InvalidSpecError').some((one) =>
    /no clusters with this name|cluster .*(not found|has not been configured)/.test(digText(one, 'message') ?? ''),
  );

/** What a sync would create. The status also lists hooks, and what has left Git. */
const wantedBy = cachedOn((body: Manifest) => {
  const wanted = digList(body, 'status', 'resources')
    .filter((entry) => !dig(entry, 'hook') && !dig(entry, 'requiresPruning'))
    .map(argoResource);
  return { keys: new Set(wanted.map(inventoryKey)), namespaces: new Set(wanted.map(({ namespace }) => namespace)) };
});

/** Whether an Application makes this namespace when it finds its objects missing. It puts no tracking mark on it. */
export const createsNamespace = (body: Manifest, name: string): boolean =>
  digText(body, 'spec', 'destination', 'namespace') === name &&
  syncOptionsOf(body).includes('CreateNamespace=true') &&
  wantedBy(body).namespaces.has(name);

/** Whether a sync would create this object. With no list in the status, the mark has to do. */
export function isWantedBy(application: Item, body: Manifest, item: Item): boolean {
  if (is(item, Namespaces) && createsNamespace(body, item.name)) return true;
  if (trackedBy(item) !== application.name) return false;
  return !digList(body, 'status', 'resources').length || wantedBy(body).keys.has(keyInInventory(item));
}

/** Whether Argo CD syncs as soon as an object is missing. Otherwise it waits for the next commit, or for a person. */
export function healsItself({ annotations }: Item, body: Manifest): boolean {
  const automated = dig(body, 'spec', 'syncPolicy', 'automated');
  return (
    dig(automated, 'selfHeal') === true &&
    dig(automated, 'enabled') !== false &&
    annotations['argocd.argoproj.io/skip-reconcile'] !== 'true' &&
    // It does not try a commit again whose sync has failed.
    !['Failed', 'Error'].includes(digText(body, 'status', 'operationState', 'phase') ?? '') &&
    !conditionsOf(body, 'InvalidSpecError').length
  );
}

// Argo CD deletes only what an Application's project permits at that moment.
// Source: argoproj/argo-cd pkg/apis/application/v1alpha1/app_project_types.go (IsResourcePermitted).

/** `absent`: Argo CD waits until it is back, and then prunes. `mayInherit`: a global project may permit more. */
export type Project =
  { state: 'absent'; ref?: Ref } | { state: 'unread' } | { state: 'read'; spec: unknown; mayInherit: boolean };

/** Undefined where unstick cannot tell. */
type Answer = boolean | undefined;

const all = (...answers: Answer[]): Answer =>
  answers.includes(false) ? false : answers.includes(undefined) ? undefined : true;
const not = (answer: Answer): Answer => (answer === undefined ? undefined : !answer);
const any = (...answers: Answer[]): Answer => not(all(...answers.map(not)));

export const projectNameOf = (application: Manifest): string => digText(application, 'spec', 'project') ?? 'default';

export function absentProjectOf({ project, body }: Application): Deployed['absentProject'] {
  const field = (key: string) => digText(body, 'spec', 'destination', key);
  const destination = `${redactIdentifier(field('server') ?? '*')},${field('namespace') ?? '*'}`;
  return project.state === 'absent' && project.ref ? { ref: project.ref, destination } : undefined;
}

function projectFate(project: Project, application: Manifest, item: Item): Fate {
  if (project.state === 'absent') return PRUNED;
  const name = t`AppProject ${projectNameOf(application)}`;
  if (project.state === 'unread') return unknown(t`${name} could not be read, and may not permit the deletion`);
  const { spec, mayInherit } = project;
  const destination = dig(application, 'spec', 'destination');
  const isPermitted = all(
    permitsKind(spec, item),
    !item.namespace || permitsNamespace(spec, destination, item.namespace),
  );
  if (isPermitted) return PRUNED;
  return isPermitted === false && !mayInherit
    ? kept(t`${name} does not permit the deletion`)
    : unknown(t`unstick cannot tell whether ${name} permits the deletion`);
}

/** Argo CD's patterns can do more than `*`. */
function matches(pattern: string, value: string | undefined): Answer {
  if (pattern === '*') return true;
  if (value === undefined) return pattern ? undefined : false;
  return /[?[{\\]/.test(pattern) ? undefined : matchesGlob(pattern, value);
}

function permitsKind(spec: unknown, { type, name, namespace }: Item): Answer {
  const isIn = (list: string) =>
    any(
      ...digList(spec, list).map((rule) =>
        all(
          matches(digText(rule, 'group') ?? '', type.group),
          matches(digText(rule, 'kind') ?? '', type.kind),
          // Older versions ignore a rule's name.
          matches(digText(rule, 'name') ?? '*', name) || undefined,
        ),
      ),
    );
  if (!namespace) return all(isIn('clusterResourceWhitelist'), not(isIn('clusterResourceBlacklist')));
  const whitelist = dig(spec, 'namespaceResourceWhitelist');
  // An empty list permits nothing, until Argo CD copies the project and drops it.
  const isListed = !Array.isArray(whitelist) || (whitelist.length ? isIn('namespaceResourceWhitelist') : undefined);
  return all(isListed, not(isIn('namespaceResourceBlacklist')));
}

function permitsNamespace(spec: unknown, destination: unknown, namespace: string): Answer {
  // An Application gives its cluster's name or its address. Only Argo CD knows the other.
  const name = digText(destination, 'name');
  const server =
    digText(destination, 'server') ?? (name === 'in-cluster' ? 'https://kubernetes.default.svc' : undefined);
  const wanted = { name, server, namespace };
  const rules = digList(spec, 'destinations').map((rule) => {
    const field = (key: keyof typeof wanted) => {
      const pattern = digText(rule, key) ?? '';
      const isDenial = pattern.startsWith('!');
      const isHit = matches(isDenial ? pattern.slice(1) : pattern, wanted[key]);
      return { permits: isDenial ? not(isHit) : isHit, denies: isDenial && isHit };
    };
    const [byName, byServer, byNamespace] = [field('name'), field('server'), field('namespace')];
    return {
      permits: all(any(byName.permits, byServer.permits), byNamespace.permits),
      denies: any(byName.denies, byServer.denies, byNamespace.denies),
    };
  });
  // Versions differ in when one rule's `!` overrides another rule.
  const mayBeDenied = rules.some(({ denies }) => denies !== false) || !!dig(spec, 'permitOnlyProjectScopedClusters');
  return all(any(...rules.map(({ permits }) => permits)), mayBeDenied ? undefined : true);
}
