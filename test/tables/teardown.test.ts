import { describe, expect, test } from 'vitest';
import { defaultRules } from '../../src/config/rules.ts';
import { controllerKey } from '../../src/controllers/types.ts';
import { approvedSteps } from '../../src/engine/approval/steps.ts';
import { waitsFor } from '../../src/engine/graph/graph.ts';
import {
  Claims,
  ClusterRoles,
  ConfigMaps,
  Crds,
  Deployments,
  marks,
  Namespaces,
  Pods,
  Secrets,
  ServiceAccounts,
} from '../../src/kube/builtins.ts';
import { plan } from '../../src/targets/kinds.ts';
import { NOW, object, planFor, release, snapshot, target } from '../support/snapshots.ts';
import { simulate } from './simulate.ts';
import { approve, DRAIN, held, Kettles, liveNamespace, nameOf, settings } from './situations.ts';

const Kitchens = { ...Kettles, resource: 'kitchens', kind: 'Kitchen' };
const Kustomizations = {
  ...Kettles,
  group: 'kustomize.toolkit.fluxcd.io',
  resource: 'kustomizations',
  kind: 'Kustomization',
};
const ownedBy = ({ uid }) => ({ owners: [{ uid, controller: true }] });
const kettle = object(Kettles, 'one', held);
const kitchen = object(Kitchens, 'top');
const flux = object(Kustomizations, 'apps');
const fromGit = { labels: { [`${Kustomizations.group}/name`]: 'apps', [`${Kustomizations.group}/namespace`]: 'shop' } };

/** Evidence that this Deployment clears the finalizer from Kettles. */
function runBy(deployment) {
  const account = object(ServiceAccounts, 'operator', { namespace: deployment.namespace });
  const workload = { ...deployment, wanted: 1, ready: 1 };
  const candidate = { account, workload, rights: 'status', mayWriteIn: ['*'], signs: ['field manager'] };
  const evidence = { candidates: [candidate], outsiders: [], leases: [], unboundRoles: [], managers: [], unread: [] };
  return new Map([Kettles, Kitchens, Namespaces].map((type) => [controllerKey(DRAIN, type), evidence]));
}
const operator = object(Deployments, 'operator');
const remote = object(Deployments, 'operator', { namespace: 'ops' });
const ops = target(object(Namespaces, 'ops', { content: [remote] }));

const deletions = ({ batches }) =>
  batches.filter(([{ action }]) => action.kind === 'delete').map((batch) => nameOf(batch).replace('delete ', ''));
const RECORD = 'sh.helm.release.v1.web.v1';

describe('promise 10: the order of deletions', () => {
  const claim = object(Claims, 'data', held);
  const mounting = object(Pods, 'web', {
    body: { spec: { volumes: [{ persistentVolumeClaim: { claimName: 'data' } }] } },
  });
  const guarded = object(Kitchens, 'guarded', held);
  const user = object(ConfigMaps, 'user');
  test.for([
    ['what a controller holds', { targets: [liveNamespace(settings, kettle)] }, ['one', 'shop']],
    ['what nobody is left to clean up', { targets: [liveNamespace(kettle)], running: [] }, ['shop']],
    ['an owner', { targets: [liveNamespace({ ...kettle, ...ownedBy(kitchen) }, kitchen)] }, ['top', 'one', 'shop']],
    ['what deployed it', { targets: [liveNamespace({ ...kettle, ...fromGit }, flux)] }, ['apps', 'one', 'shop']],
    [
      'an owner that also owns the controller',
      {
        targets: [
          liveNamespace(
            { ...kitchen, ...held },
            { ...kettle, ...ownedBy(kitchen) },
            { ...operator, ...ownedBy(kitchen) },
          ),
        ],
        controllers: runBy(operator),
      },
      ['one', 'top', 'shop'],
    ],
    ['held credentials', { targets: [liveNamespace(object(Secrets, 'key', held), kettle)] }, ['one', 'key', 'shop']],
    [
      'what a spec refers to',
      {
        targets: [
          liveNamespace({ ...kitchen, ...held }, { ...kettle, body: { spec: { kitchenRef: { name: 'top' } } } }),
        ],
      },
      ['one', 'top', 'shop'],
    ],
    ['a mounted claim', { targets: [liveNamespace(claim, mounting)] }, ['web', 'data', 'shop']],
    [
      'a guard',
      { targets: [liveNamespace(guarded, user)], edges: waitsFor(guarded, [user], { as: 'guard', finalizer: DRAIN }) },
      ['user', 'guarded', 'shop'],
    ],
    [
      'a CRD',
      { targets: [target(object(Crds, 'kettles.example.com', { content: [kettle] }))] },
      ['one', 'kettles.example.com'],
    ],
    ['a release', { targets: [release('web', [operator, object(Secrets, 'key', held)])] }, ['key', 'operator', RECORD]],
    [
      "a namespace's own finalizer",
      { targets: [ops, target(object(Namespaces, 'shop', held))], controllers: runBy(remote) },
      ['shop', 'ops'],
    ],
    ['two objects', { targets: [target(operator), target(kettle)], controllers: runBy(operator) }, ['one', 'operator']],
  ])('%s', ([, situation, expected]) => {
    expect(deletions(planFor({ running: [DRAIN], ...situation }))).toEqual(expected);
  });
});

describe('promise 10: a teardown', () => {
  function performed(situation, consent, skip = []) {
    const names = [];
    const onPerform = ({ node }) => names.push(nameOf([node]));
    const { outcome } = simulate(situation, approve(planFor(situation), consent, skip), { onPerform });
    return { outcome, names };
  }
  const twoNamespaces = { targets: [ops, liveNamespace(kettle)], controllers: runBy(remote) };

  test('keeps the controller and both namespaces while a cleanup lasts, even with --force', () => {
    expect(performed(twoNamespaces, ['delete', 'force'])).toEqual({ outcome: 'timed-out', names: ['delete one'] });
  });

  test('does not hold back a target that the cleanup does not need', () => {
    const situation = { ...twoNamespaces, controllers: runBy(object(Deployments, 'operator', { namespace: 'far' })) };
    expect(performed(situation, ['delete']).names.toSorted()).toEqual(['delete one', 'delete ops']);
  });

  test('keeps the controller if the target with the cleanup is refused', () => {
    const ledger = object(ConfigMaps, 'ledger', { annotations: { [marks.protected]: 'true' } });
    const situation = { ...twoNamespaces, targets: [ops, liveNamespace(kettle, ledger)] };
    expect(performed(situation, ['delete'])).toEqual({ outcome: 'blocked', names: [] });
  });

  test('runs whole or not at all', () => {
    const definition = target(object(Crds, 'kettles.example.com', { content: [kettle] }));
    const { steps } = planFor({ targets: [definition], running: [DRAIN] }).plan;
    expect(approvedSteps(steps, ['delete', 'force'])).toHaveLength(2);
    expect(approvedSteps(steps, ['delete'])).toEqual([]);
    for (const skip of [1, 2]) expect(approvedSteps(steps, ['delete', 'force'], [skip])).toEqual([]);
  });

  test('of a release is not begun if it could not get past the cleanups', () => {
    const definition = object(Crds, 'kettles.example.com', { content: [kettle] });
    const situation = { targets: [release('web', [operator, definition])], controllers: runBy(operator) };
    expect(performed(situation, ['delete']).names).toEqual([]);
    expect(performed(situation, ['delete', 'force']).names).toEqual([`set-status ${RECORD}`, 'delete one']);
  });

  test('deletes the parts of an aggregating ClusterRole after it', () => {
    const whole = object(ClusterRoles, 'whole', { writers: [{ manager: 'clusterrole-aggregation-controller' }] });
    const { names } = performed({ targets: [release('web', [object(ClusterRoles, 'part'), whole])] }, ['delete']);
    expect(names.slice(1, 3)).toEqual(['delete whole', 'delete part']);
  });

  test('can be forced past a cleanup that is overdue, and only then deletes the namespace', () => {
    const situation = { targets: [liveNamespace({ ...kettle, deletedAt: 0 })], running: [DRAIN] };
    expect(performed(situation, ['delete', 'force'])).toEqual({
      outcome: 'done',
      names: ['remove-finalizer one', 'delete shop'],
    });
  });

  test('of many namespaces has two steps', () => {
    const targets = ['a', 'b', 'c'].map((name) =>
      target(object(Namespaces, name, { content: [object(Kettles, `in-${name}`, { ...held, namespace: name })] })),
    );
    expect(deletions(planFor({ targets, running: [DRAIN] }))).toEqual(['in-a, in-b, in-c', 'a, b, c']);
  });

  test.for([
    ['stays', remote, ['shop'], []],
    ['goes', operator, ['one', 'shop'], ['force']],
  ])('meets an object that has come back, and whose controller %s', ([, controller, expected, more]) => {
    const given = snapshot({
      targets: [liveNamespace({ ...kettle, createdAt: NOW }, operator)],
      controllers: runBy(controller),
    });
    given.scopes[0].memory.plannedAt = NOW - 1000;
    const planned = plan(given, defaultRules);
    expect(deletions(planned)).toEqual(expected);
    expect(planned.plan.steps[0].needs).toEqual(['delete', ...more]);
  });

  test('does not blame a healthy controller', () => {
    const { causes } = planFor({ targets: [liveNamespace(kettle, operator)], controllers: runBy(operator) }).plan;
    expect(causes.map(({ kind }) => kind)).toEqual(['live']);
  });
});
