import { cachedOn, unique } from '../collections.ts';
import { isCustom } from '../kube/builtins.ts';
import type { Item, ResourceType } from '../kube/objects.ts';
import { isWorkloadOf } from './catalogue/lookup.ts';
import type { Operator } from './catalogue/types.ts';
import { appliesManifests, isGitOpsFinalizer } from './gitops/deployers.ts';
import { distinctive, domainWords, isAlike, isControllerOf, squash } from './names.ts';
import type { Controller } from './types.ts';

/** What the held objects themselves say about their controller's name. */
export interface Clues {
  type: ResourceType;
  operator?: Operator;
  /** What comes before the finalizer's slash. */
  domain: string;
  /** The product's words in that domain, and in the API group of a custom type. */
  words: string[];
  /** A custom type's Kind and plural, unless they are as common as `Cluster`. */
  kinds: string[];
  /** Field managers that added the finalizer to an object that somebody else made. */
  managers: string[];
  /** Those that made the object with its finalizer, as a pipeline does. */
  authors: string[];
  statusWriters: string[];
  /** The storage drivers of the held objects. */
  drivers: string[];
}

const isKubernetes = /^(kube-(controller-manager|apiserver|scheduler)|kubelet|kubectl.*|unstick|before-first-apply)$/;

/** Field managers that name a client library or a person's tool, and so no workload. */
const isClient =
  /^(|helm|unknown|node|node-fetch|undici|curl|go-http-client|openapi-generator|swagger-codegen|python.*|kopf|okhttp|fabric8.*|kubernetes.*client|terraform.*|hashicorp|pulumi.*|mozilla|k9s|oc)$/i;

/** Argo CD and Flux write whatever finalizer a manifest has, and never take it off. That says nothing of its controller. */
const writersOf = (finalizer: string, item: Item) =>
  item.writers.filter(
    ({ manager }) => !isKubernetes.test(manager) && (isGitOpsFinalizer(finalizer) || !appliesManifests(manager, item)),
  );

export function cluesFor(
  finalizer: string,
  held: [Item, ...Item[]],
  operator?: Operator,
  drivers: string[] = [],
): Clues {
  const { type } = held[0];
  const [domain = ''] = finalizer.toLowerCase().split('/');
  const writers = held.flatMap((item) => writersOf(finalizer, item)).filter(({ manager }) => !isClient.test(manager));
  const who = (wrote: (writer: Item['writers'][number]) => boolean) =>
    unique(writers.filter(wrote).map(({ manager }) => manager));
  const statusWriters = who(({ fields }) => fields.includes('status'));
  const adders = who(({ finalizers }) => finalizers.includes(finalizer));
  const authors = who(
    ({ manager, fields }) =>
      adders.includes(manager) && !statusWriters.includes(manager) && fields.some((field) => field !== 'metadata'),
  );
  const groupWords = isCustom(type) ? domainWords(type.group) : [];
  return {
    type,
    operator,
    drivers,
    domain,
    words: unique([...domainWords(domain), ...groupWords]),
    kinds: isCustom(type) ? [type.kind.toLowerCase(), type.resource].filter((word) => distinctive(word).length) : [],
    managers: adders.filter((manager) => !authors.includes(manager)),
    authors,
    // The status of a Pod or a Service says nothing about a third party's finalizer on it.
    statusWriters: isCustom(type) ? statusWriters : [],
  };
}

const tellingWords = cachedOn(({ words, kinds }: Clues) =>
  [...words, ...kinds].filter((word) => distinctive(word).length),
);

/** Whether a name is the controller's own, as opposed to one that merely has a word in common with it. */
export function isNamesake(clues: Clues, name: string): boolean {
  // Every account in the cluster is asked about, and few have the word at all.
  const letters = squash(name);
  return (
    (!!clues.operator && isWorkloadOf(clues.operator, name)) ||
    tellingWords(clues).some((word) => letters.includes(word) && isControllerOf(name, word)) ||
    (clues.managers.some((manager) => isAlike(name, manager)) && distinctive(name).length > 0)
  );
}

/** The last write, not before `since`, that something other than Kubernetes or a person made to a deleted object. */
export function lastWriteTo(finalizer: string, held: Item[], since: number): Controller['lastWrite'] {
  const [last] = held
    .flatMap((item) => writersOf(finalizer, item).filter(({ at }) => at > (item.deletedAt ?? Infinity) && at >= since))
    .sort((a, b) => b.at - a.at);
  return last && { manager: last.manager, at: last.at };
}
