import type { V1Lease } from '@kubernetes/client-node';
import { Attachments } from '../kube/builtins.ts';
import { is, type Manifest, type Ref } from '../kube/objects.ts';
import type { Found } from '../kube/reader/listing.ts';
import { standsForData } from '../kube/storage.ts';
import { digText } from '../text/json.ts';
import { holderOf, isLeaseOf } from './holders.ts';
import { distinctive, mentions } from './names.ts';
import type { Runner } from './workloads.ts';

// Every storage driver brings its own copy of the same sidecars, so an object's driver tells which copy is its controller.

export const CSI_DRIVERS = 'csidrivers.storage.k8s.io';

/** The driver of a volume, an attachment or a snapshot content. */
export const driverOf = (body: Manifest | undefined): string | undefined =>
  digText(body, 'spec', 'csi', 'driver') ??
  digText(body, 'spec', 'driver') ??
  digText(body, 'spec', 'attacher') ??
  body?.metadata.annotations?.['pv.kubernetes.io/migrated-to'] ??
  body?.metadata.annotations?.['pv.kubernetes.io/provisioned-by'];

/** Any other type may have a field of that name for something else. */
export const storageDriverOf = (ref: Ref, body: Manifest | undefined): string | undefined =>
  standsForData(ref) || is(ref, Attachments) ? driverOf(body) : undefined;

export const isProvisioner = ({ name, programs }: Runner): boolean =>
  [name, ...programs].some((one) => mentions(one, 'provisioner') || mentions(one, 'snapshotter'));

/** A driver's name is in its arguments or its socket's path, in its Lease, or in part in its own name. */
export function evidentlyServing(driver: string, candidates: Runner[], leases: Found<V1Lease>[]): Runner[] {
  const holders = leases
    .filter(({ item }) => isLeaseOf(driver, item.name))
    .map(({ body }) => holderOf({ holder: body.spec?.holderIdentity ?? '' }, candidates));
  const named = candidates.filter((one) => holders.includes(one) || one.settings.some((text) => text.includes(driver)));
  const [word = ''] = distinctive(driver.replace(/^.*\//, '')).filter((one) => one !== 'csi');
  const byWord = candidates.filter((one) => isProvisioner(one) && mentions(one.name, word));
  // A node plugin has the driver's name in its paths, and does none of a sidecar's work.
  return named.some(isProvisioner) ? named : [...named, ...byWord];
}
