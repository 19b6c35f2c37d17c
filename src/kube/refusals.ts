import { z } from 'zod';
import { trueConditions } from './builtins.ts';
import type { Manifest } from './objects.ts';

/** A webhook or policy that stopped a request, as the API server's error names it. */
export const Interception = z.object({
  name: z.string(),
  /** `unconfigured`: a policy's parameters cannot be found. If only one binding's cannot, that is named. */
  failure: z.enum(['unreachable', 'denies', 'unconfigured']),
  binding: z.string().optional(),
});
export type Interception = z.infer<typeof Interception>;

/** Whether an error says that an object is more than etcd takes, or than the API server will send it. */
export const saysTooLarge = (message: string): boolean =>
  /etcdserver: request is too large|message larger than max/.test(message);

/** Why the namespace controller could not delete a namespace's content at its last try. */
export const contentFailure = (namespace: Manifest | undefined): string | undefined =>
  trueConditions(namespace).find(({ type }) => type === 'NamespaceDeletionContentFailure')?.message;

/** The namespace in which the authorizer refused a request, unless that was for the whole cluster. */
export const forbiddenIn = (message: string): string | undefined =>
  / cannot \w+ resource .* in the namespace "([a-z0-9-]+)"/.exec(message)?.[1];
