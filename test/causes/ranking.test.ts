import fc from 'fast-check';
import { expect, test } from 'vitest';
import { candidatesOf } from '../../src/controllers/candidates.ts';
import { cluesFor } from '../../src/controllers/clues.ts';
import { accountsIn, relevantAccounts } from '../../src/controllers/holders.ts';
import { judge } from '../../src/controllers/judge.ts';
import { runnersOf } from '../../src/controllers/workloads.ts';
import { ClusterRoles, Deployments, Pods, Services } from '../../src/kube/builtins.ts';
import { toItem } from '../../src/kube/objects.ts';

const Kettles = { group: 'brew.acme.io', version: 'v1', resource: 'kettles', kind: 'Kettle', namespaced: true };

const rule = (group, ...resources) => ({ apiGroups: [group], resources, verbs: ['*'] });
const everything = [rule('*', '*')];
const wholeGroup = [rule(Kettles.group, '*')];
const edits = [rule(Kettles.group, 'kettles')];
const reconciles = [rule(Kettles.group, 'kettles', 'kettles/status')];
const otherTypes = rule('mills.example.org', 'mills', 'mills/status');

/** A running Deployment with its account and cluster-wide rules. With `absent`, only the last two. */
const app = (name, rules, rest = {}) => ({
  name,
  rules,
  namespace: 'ops',
  account: name,
  replicas: 1,
  image: name,
  ...rest,
});

/** The verdict on plain data, as `verdict: workload, workload`. */
function verdictOn(
  apps,
  { type = Kettles, finalizer = 'brew.acme.io/drain', manager = 'manager', wrote = {}, row, rows = [] } = {},
) {
  const found = (kind, metadata, rest) => ({ item: toItem(kind, { metadata }), body: { metadata, ...rest } });
  const fieldsV1 = { 'f:metadata': { 'f:finalizers': { [`v:"${finalizer}"`]: {} } }, ...wrote };
  const held = found(type, {
    name: 'one',
    namespace: 'tenant',
    finalizers: [finalizer],
    managedFields: [{ manager, fieldsV1 }],
  }).item;
  const grants = apps.map(({ name, namespace, account, rules, boundIn = '*' }) => ({
    subject: { kind: 'ServiceAccount', name: account, namespace },
    role: { item: found(ClusterRoles, { name }).item, rules },
    namespace: boundIn,
  }));
  const runners = apps.flatMap(({ name, namespace, account, replicas, image, absent }) => {
    const spec = { serviceAccountName: account, containers: [{ name: 'manager', image }] };
    const ownerReferences = [{ kind: 'ReplicaSet', name: `${name}-5c`, controller: true }];
    const status = { conditions: [{ type: 'Ready', status: 'True' }] };
    const pod = found(
      Pods,
      { name: `${name}-5c-x`, namespace, labels: { 'pod-template-hash': '5c' }, ownerReferences },
      { spec, status },
    );
    const deployment = found(Deployments, { name, namespace }, { spec: { replicas, template: { spec } } });
    return absent ? [] : runnersOf([deployment], replicas ? [pod] : [], 0);
  });
  const clues = cluesFor(finalizer, [held], row);
  const all = accountsIn(grants, clues);
  const around = {
    operators: [...rows, ...(row ? [row] : [])],
    products: ['acme', 'mills'],
    runners,
    driversOf: () => [],
  };
  const candidates = candidatesOf(clues, { all, ...relevantAccounts(all, clues, [held]) }, [], around);
  const controller = { candidates, outsiders: [], leases: [], unboundRoles: [], managers: clues.managers, unread: [] };
  const { verdict, workloads } = judge(controller, held, row);
  return [verdict, workloads.map(({ workload }) => workload.name).join(', ')].filter(Boolean).join(': ');
}

const stopped = { replicas: 0 };
const absent = { absent: true };
const onService = { type: Services, finalizer: 'acme.io/drain' };
const gitOps = { rows: [{ workloads: ['sync-controller'] }] };

test.each([
  [
    'rights on the status outrank plain ones',
    [app('brewer', reconciles, stopped), app('tuner', edits)],
    {},
    'scaled to zero: brewer',
  ],
  [
    'the field manager tells siblings with one role apart',
    [app('boil-controller', wholeGroup, stopped), app('pour-controller', wholeGroup)],
    { manager: 'acme-boil-controller' },
    'scaled to zero: boil-controller',
  ],
  [
    'a sibling does not stand in for a removed controller',
    [app('boil-controller', wholeGroup, absent), app('pour-controller', wholeGroup)],
    { manager: 'boil-controller' },
    'not visible',
  ],
  ['nor does its webhook', [app('brew', reconciles, absent), app('brew-webhook', edits)], {}, 'gone'],
  [
    'nor a sibling under its account',
    [app('brew-extras', reconciles, { account: 'brew-controller' })],
    {},
    'not visible',
  ],
  [
    "nor one that runs its image with an admin's rights",
    [app('agent', everything, { account: 'brew', image: 'acme/brew' })],
    { manager: 'brew' },
    'not visible',
  ],
  [
    'the controller of the Kind outranks the server that added the finalizer',
    [app('brew-server', edits), app('brew-kettle-controller', edits, stopped)],
    { manager: 'brew-server' },
    'scaled to zero: brew-kettle-controller',
  ],
  [
    "an old installation's account does not make its successor gone",
    [app('kettle-operator', reconciles, absent), app('worker', reconciles)],
    {},
    'not visible',
  ],
  [
    "a pipeline's account shows no removal",
    [app('acme-deployer', everything, absent), app('worker', everything)],
    {},
    'not visible',
  ],
  [
    "the maker's image is not ruled out by a binary of another name",
    [app('worker', everything, { image: 'acme/worker' })],
    { manager: 'boild' },
    'not visible',
  ],
  ['an admin with types of its own is another product', [app('grinder', [...everything, otherTypes])], {}, 'gone'],
  [
    'a GitOps tool that applied the finalizer is not its controller',
    [app('sync-controller', everything)],
    { ...gitOps, manager: 'sync-controller', wrote: { 'f:spec': {} } },
    'gone',
  ],
  [
    'an operator that only uses the type is not its controller',
    [app('grinder', [...edits, otherTypes])],
    { manager: 'brewer' },
    'gone',
  ],
  [
    "the type's own operator is not named for a third party's finalizer",
    [app('brew-operator', reconciles)],
    { finalizer: 'vaults.io/archive', manager: 'archiver' },
    'not visible',
  ],
  [
    'on a built-in type, the owner of the domain outranks others with more rights',
    [app('worker', [rule('', 'services'), ...reconciles]), app('balancer', [rule('', 'services', 'services/status')])],
    onService,
    'running: worker',
  ],
  [
    'an unknown operator for a built-in type may be it',
    [app('worker', [rule('', 'services')])],
    onService,
    'not visible',
  ],
  [
    'an operator with other work is not named for plain rights',
    [app('grinder', [...edits, otherTypes])],
    {},
    'not visible',
  ],
  [
    'plain rights are not enough when the field manager has another name',
    [app('tuner', edits)],
    { manager: 'brewer' },
    'not visible',
  ],
  [
    'an account that outranks a workload does not make it gone',
    [app('kettle-operator', reconciles, absent), app('tuner', edits)],
    {},
    'not visible',
  ],
  [
    "another vendor's admin in another namespace is not named for the Kind",
    [app('kettle-operator', everything, { boundIn: 'else' })],
    {},
    'gone',
  ],
  [
    'the copies that serve other namespaces are not it',
    ['east', 'west'].map((namespace) => app('kettle-operator', reconciles, { namespace, boundIn: namespace })),
    {},
    'gone',
  ],
  [
    'the catalogue settles a tie',
    [app('prod-boiler', wholeGroup), app('prod-pourer', wholeGroup)],
    { row: { workloads: ['pourer'] } },
    'running: prod-pourer',
  ],
  [
    'an absent catalogued workload shows a removal',
    [app('worker', everything)],
    { row: { workloads: ['pourer'] } },
    'gone',
  ],
  ['what can run outside is never gone', [], { row: { workloads: ['pourer'], outside: true } }, 'not visible'],
])('%s', (_, apps, held, expected) => expect(verdictOn(apps, held)).toBe(expected));

test('whatever the names, a controller is not gone while a workload that reconciles the type runs', () => {
  const word = fc.constantFrom(
    'brew',
    'kettle',
    'acme',
    'mills',
    'sync',
    'controller',
    'operator',
    'webhook',
    'api',
    'x',
  );
  const name = fc.array(word, { minLength: 1, maxLength: 3 }).map((words) => words.join('-'));
  const others = fc.array(fc.tuple(name, fc.constantFrom(everything, edits, [otherTypes])), { maxLength: 3 });
  fc.assert(
    fc.property(name, fc.oneof(name, fc.string()), others, (own, manager, rest) => {
      const apps = [
        app(own, [...reconciles, otherTypes]),
        ...rest.map(([other, rules]) => app(other, rules, { namespace: 'else' })),
      ];
      expect(verdictOn(apps, { ...gitOps, manager })).not.toBe('gone');
    }),
    { seed: 12, numRuns: 300 },
  );
});
