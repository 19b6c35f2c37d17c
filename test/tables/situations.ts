import { ticketFor } from '../../src/engine/approval/steps.ts';
import { ConfigMaps, Namespaces, Pods, Services } from '../../src/kube/builtins.ts';
import { LONG_AGO, object, release, target } from '../support/snapshots.ts';

const custom = (group, resource, kind) => ({ group, version: 'v1', resource, kind, namespaced: true });
export const Kettles = custom('example.com', 'kettles', 'Kettle');
const HelmReleases = custom('helm.toolkit.fluxcd.io', 'helmreleases', 'HelmRelease');

export const DRAIN = 'example.com/drain';
export const held = { finalizers: [DRAIN] };
export const stuck = { ...held, deletedAt: LONG_AGO };

export const settings = object(ConfigMaps, 'settings');
export const stuckKettle = object(Kettles, 'one', stuck);
export const runningPod = (name, fields = {}) =>
  object(Pods, name, { body: { status: { phase: 'Running' } }, ...fields });
export const loadBalancer = object(Services, 'front', { body: { spec: { type: 'LoadBalancer' } } });

export const liveNamespace = (...content) => target(object(Namespaces, 'shop', { content }));
export const stuckNamespace = (...content) => target(object(Namespaces, 'shop', { content, deletedAt: LONG_AGO }));

/** A release that is being uninstalled, and its deleted Flux HelmRelease. */
export function fluxRelease(name) {
  const manager = object(HelmReleases, name, { finalizers: ['finalizers.fluxcd.io'], deletedAt: LONG_AGO });
  return [release(name, [object(ConfigMaps, name)], { status: 'uninstalling', managers: [manager] }), target(manager)];
}

export const approve = ({ plan }, consent = [], skip = []) => ({
  id: 'approval',
  ticket: ticketFor('7f3a9c21', plan),
  consent,
  skip,
  requestedBy: ['alice'],
  approvedBy: ['alice'],
  source: 'terminal',
});

/** Such as "delete one, two". Tables name steps by their actions, so that rewording a plan leaves them alone. */
export const nameOf = (nodes) => `${nodes[0].action.kind} ${nodes.map(({ action }) => action.subject.name).join(', ')}`;
