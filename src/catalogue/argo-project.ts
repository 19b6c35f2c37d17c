import { dig, digList, digText } from '../data/dig.ts';
import { matchesGlob } from '../data/glob.ts';
import type { Item, Manifest } from '../kubernetes/objects.ts';
import { type Fate, kept, PRUNED, unknown } from '../model/pruning.ts';
import { t } from '../text/text.ts';

// Argo CD deletes only what an Application's project permits at that moment.
// Source: argoproj/argo-cd pkg/apis/application/v1alpha1/app_project_types.go (IsResourcePermitted).

/** `absent`: Argo CD waits until it is back, and then prunes. `mayInherit`: a global project may permit more. */
export type Project = { state: 'absent' } | { state: 'unread' } | { state: 'read'; spec: unknown; mayInherit: boolean };

/** Undefined where unstick cannot tell. */
type Answer = boolean | undefined;

const all = (...answers: Answer[]): Answer =>
  answers.includes(false) ? false : answers.includes(undefined) ? undefined : true;
const not = (answer: Answer): Answer => (answer === undefined ? undefined : !answer);
const any = (...answers: Answer[]): Answer => not(all(...answers.map(not)));

export const projectNameOf = (application: Manifest): string => digText(application, 'spec', 'project') ?? 'default';

export function projectFate(project: Project, application: Manifest, item: Item): Fate {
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
