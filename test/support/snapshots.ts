import { memoize } from '../../src/collections.ts';
import { defaultRules } from '../../src/config/rules.ts';
import { shipped } from '../../src/controllers/catalogue/read.ts';
import { labelledRevision } from '../../src/controllers/helm/record.ts';
import { controllerKey } from '../../src/controllers/types.ts';
import { noHistory } from '../../src/controllers/waits/types.ts';
import { edgesAmong } from '../../src/engine/graph/edges/order.ts';
import { graphOf } from '../../src/engine/graph/graph.ts';
import { neededWrites } from '../../src/engine/interceptors.ts';
import { deletionAt, emptyScope } from '../../src/engine/scope.ts';
import { Leases, Namespaces, Secrets, ValidatingWebhooks } from '../../src/kube/builtins.ts';
import { is, toItem } from '../../src/kube/objects.ts';
import { targetOf } from '../../src/syntax/target.ts';
import { kindOf, plan } from '../../src/targets/kinds.ts';
import { words } from '../../src/text/text.ts';

export const NOW = Date.parse('2026-03-04T11:00:00Z');
export const LONG_AGO = NOW - 3_600_000;

/** An object. Besides an item's fields it takes a `body`, and the `content` that goes with it. */
export function object(type, name, fields = {}) {
  const namespace = type.namespaced ? (fields.namespace ?? 'shop') : undefined;
  const metadata = { name, namespace, uid: `${type.kind} ${name}`, creationTimestamp: '2026-01-01T00:00:00Z' };
  const body = type === Namespaces ? { spec: { finalizers: ['kubernetes'] } } : {};
  return { ...toItem(type, { metadata }), body, content: [], ...fields };
}

/** A target that is one object. `fields` are those of its scope. */
export const target = (root, fields = {}) => ({ tops: [root], fields });

/** A target that is a Helm release in `shop`. */
export function release(name, objects, { status = 'deployed', managers = [], ...fields } = {}) {
  const record = object(Secrets, `sh.helm.release.v1.${name}.v1`, { labels: { status, version: '1' } });
  return { name, record, managers, tops: objects, fields };
}

function objectScope(index, { tops: [asked] }, current) {
  const root = current(asked);
  const noun = words(asked.type.kind.toLowerCase());
  return { ...emptyScope(index, targetOf(asked), noun), root, deletion: deletionAt(root?.deletedAt) };
}

function releaseScope(index, { name, record, managers }, current) {
  const asked = { kind: 'release', name, namespace: 'shop', noHooks: false, keepHistory: false, unlock: false };
  const latest = current(record) && labelledRevision(current(record));
  const isBegun = !latest || latest.status === 'uninstalling';
  return {
    ...emptyScope(index, asked, words('release')),
    isBundle: true,
    deletion: deletionAt(isBegun ? (latest?.changedAt ?? NOW) : undefined),
    release: {
      revisions: latest ? [latest] : [],
      latest,
      migrated: false,
      installedIn: 'shop',
      hooks: [],
      managers: managers.flatMap((item) => current(item) ?? []),
      unproven: new Set(),
      kept: [],
      badDocuments: 0,
      vanishedKinds: [],
      movedKinds: [],
    },
  };
}

function scopeOf(asked, index, current) {
  const scope = { ...(asked.record ? releaseScope : objectScope)(index, asked, current), ...asked.fields };
  function add(given, role, parent) {
    const item = current(given);
    if (!item) return;
    const member = { item, role, parent, scope };
    scope.members.push(member);
    for (const inner of item.content) add(inner, 'content', member);
  }
  if (asked.record) add(asked.record, 'record');
  for (const top of asked.tops) add(top, 'target');
  scope.state = kindOf(scope.target).stateOf(scope);
  return scope;
}

/** Evidence of no controller, or of one that renews its Lease. */
function controller(isRunning) {
  const lease = { ...object(Leases, 'kettle-operator'), holder: 'one', renewedAt: NOW, fresh: true, certain: true };
  return {
    candidates: [],
    outsiders: [],
    leases: isRunning ? [lease] : [],
    unboundRoles: [],
    managers: [],
    unread: [],
  };
}

function blocksOf(failure, writes) {
  const item = object(ValidatingWebhooks, 'gate');
  const interceptor = { item, name: 'gate.example.com', kind: 'webhook', index: 0, backend: 'gate/gate' };
  return failure && writes.length ? [{ interceptor, failure, writes }] : [];
}

/**
 * A snapshot of `targets`. Any of a snapshot's own fields can be given too.
 * - `running`: the finalizers that have a controller.
 * - `webhook`: how a webhook fails, and `intercepts`: on which writes. The default is all but unstick's own.
 * - `edges`: those of the graph.
 * - `current`: what has become of an object, or nothing if it has gone.
 */
export function snapshot({
  targets,
  running = [],
  edges = [],
  webhook = undefined,
  intercepts = (write) => write.target !== undefined,
  current = (item) => item,
  ...fields
}) {
  // Planning compares items by identity, so each is made once.
  const once = memoize(current);
  const scopes = targets.map((asked, index) => scopeOf(asked, index, once));
  const items = scopes.flatMap(({ members }) => members.map(({ item }) => item));
  const homes = items.flatMap(({ namespace }) => (namespace ? object(Namespaces, namespace) : []));
  const given = items.filter((item) => is(item, Namespaces));
  const namespaces = new Map([...homes, ...given].map((item) => [item.name, item]));
  const blocks = blocksOf(webhook, neededWrites({ scopes, apiServices: [], namespaces }).filter(intercepts));
  const controllers = items.flatMap(({ finalizers, type }) =>
    finalizers.map((name) => [controllerKey(name, type), controller(running.includes(name))]),
  );
  const bodies = new Map(items.map(({ uid, name, body }) => [uid, { metadata: { name }, ...body }]));
  return {
    cluster: { name: 'staging', uid: 'cluster', version: 'v1.34.3' },
    now: NOW,
    scopes,
    namespaces,
    bodies,
    complaints: new Map(),
    controllers: new Map(controllers),
    catalogue: { operators: shipped },
    graph: graphOf([...edges, ...edgesAmong({ scopes, bodies })]),
    history: noHistory,
    admission: { blocks, invalid: [], unconverted: [], unread: [], onLoan: [] },
    apiServices: [],
    nodes: new Map(),
    etcd: { state: 'absent' },
    etcdPrefix: '/registry',
    ...fields,
  };
}

export const planFor = (situation, borrowed = []) => plan(snapshot(situation), defaultRules, borrowed);
