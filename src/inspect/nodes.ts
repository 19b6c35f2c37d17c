import { Pods } from '../model/builtins.ts';
import type { Item } from '../model/objects.ts';
import { type Reading, refine } from '../model/reading.ts';
import type { Reader } from './reader.ts';

/** The pods that Kubernetes deletes once their Node has gone. Its own agents are on every node, and are left out. */
export const podsOn = async (reader: Reader, node: Item): Promise<Reading> =>
  refine(await reader.whole(Pods, { fieldSelector: `spec.nodeName=${node.name}` }), (pods) =>
    pods.map(({ item }) => item).filter(({ namespace, owners }) => namespace !== 'kube-system' || !owners.length),
  );
