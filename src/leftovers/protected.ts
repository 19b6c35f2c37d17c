import { protection } from '../engine/plan/effects/protection.ts';
import { Namespaces } from '../kube/builtins.ts';
import type { Reader } from '../kube/reader/reader.ts';
import { seenIn } from '../kube/reading.ts';

/** What a plan would refuse is not offered for deletion. */
export async function readProtection(reader: Reader) {
  const namespaces = new Map(seenIn(await reader.list(Namespaces)).map((item) => [item.name, item]));
  return protection({ rules: reader.cluster.rules, namespaces, scopes: [] });
}
