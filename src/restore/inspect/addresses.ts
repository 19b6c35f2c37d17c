import { unique } from '../../data/collections.ts';
import { dig, digList } from '../../data/dig.ts';
import type { Reader } from '../../inspect/reads/reader.ts';
import { Services } from '../../kubernetes/builtins.ts';
import { is, type Manifest, refKey } from '../../kubernetes/objects.ts';
import { itemsOrThrow } from '../../model/reading.ts';
import { isDue, type Wanted } from '../restore.ts';
import { without, withoutIps } from '../saved/manifest.ts';

const ipsOf = (service: Manifest) =>
  unique([dig(service, 'spec', 'clusterIP'), ...digList(service, 'spec', 'clusterIPs')]).filter(
    (ip) => ip && ip !== 'None',
  );

const nodePortPaths = (service: Manifest) => [
  ['spec', 'healthCheckNodePort'],
  ...digList(service, 'spec', 'ports').map((_, index) => ['spec', 'ports', String(index), 'nodePort']),
];

const addressesOf = (service: Manifest) => [
  ...ipsOf(service),
  ...nodePortPaths(service).flatMap((path) => dig(service, ...path) ?? []),
];

/** A Service keeps its IPs and node ports, except those that another has been given since. */
export async function withAddresses(reader: Reader, wanted: Wanted[]): Promise<Wanted[]> {
  const isService = (one: Wanted) => is(one.ref, Services) && isDue(one);
  if (!wanted.some(isService)) return wanted;
  const services = itemsOrThrow(await reader.whole(Services));
  const holders = new Map(
    services.flatMap(({ item, body }) => addressesOf(body).map((address) => [address, refKey(item)])),
  );
  return wanted.map((one) => {
    if (!isService(one)) return one;
    const isTaken = (address: unknown) => holders.has(address) && holders.get(address) !== refKey(one.ref);
    const ports = nodePortPaths(one.manifest).filter((path) => isTaken(dig(one.manifest, ...path)));
    const manifest = without(ipsOf(one.manifest).some(isTaken) ? withoutIps(one.manifest) : one.manifest, ports);
    return { ...one, manifest, taken: addressesOf(one.manifest).filter(isTaken).map(String) };
  });
}
