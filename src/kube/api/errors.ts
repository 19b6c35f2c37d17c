import type { V1Status } from '@kubernetes/client-node';
import { unique } from '../../collections.ts';
import { excerpt } from '../../text/redact.ts';
import { Problem, type Text, t } from '../../text/text.ts';
import type { Interception } from '../refusals.ts';

/** A failed request. `status` is 0 when no answer came. */
export class ApiError extends Problem {
  readonly status: number;
  /** As the server sent it. It can hold secrets: show `summary`. */
  readonly raw: V1Status & { message: string };
  readonly summary: string;

  /** `read`: the path, if the request was a read. */
  constructor(status: number, raw: V1Status, read?: string) {
    const message = raw.message ?? '';
    const summary = summarise(raw, message);
    const isOwnFault = read !== undefined && status !== 0 && status !== 401;
    const text = explain(status, summary);
    super(isOwnFault ? t`${read} could not be read. ${text}` : text, isOwnFault ? 'unreadable' : 'failure');
    this.status = status;
    this.raw = { ...raw, message };
    this.summary = summary;
  }

  /** The webhook or policy that stopped the request. The one that limits unstick is part of its rights, and no obstacle. */
  get interceptor(): Interception | undefined {
    if (isOutsideLimit(this)) return undefined;
    const { message } = this.raw;
    const webhook = /admission webhook "([^"]+)" denied/.exec(message)?.[1];
    if (webhook) return { name: webhook, failure: 'denies' };
    const [, policy, binding, unconfigured] = policyDenial.exec(message) ?? [];
    if (policy)
      return unconfigured ? { name: policy, failure: 'unconfigured', binding } : { name: policy, failure: 'denies' };
    const unreachable = /failed calling (?:admission )?webhook "([^"]+)"/.exec(message)?.[1];
    return unreachable ? { name: unreachable, failure: 'unreachable' } : undefined;
  }

  /**
   * The keys that the server itself calls corrupt. Only one that would delete such a value on request does that. An
   * error about a single object leaves the prefix off its key.
   */
  get corruptKeys(): string[] {
    return (this.raw.details?.causes ?? []).flatMap(({ message = '' }) => {
      const [, key, why = ''] =
        /^StorageError: corrupt object, Code: \d+, Key: (.+?), ResourceVersion(.*)/s.exec(message) ?? [];
      return key && !isPassing(why) ? key : [];
    });
  }

  /** What is wrong with a stored value, if that is why the request failed. */
  get stored(): 'conversion' | 'storage' | undefined {
    const { message } = this.raw;
    if (this.interceptor || (this.status < 500 && this.status !== 429)) return undefined;
    if (/conversion webhook for/.test(message)) return 'conversion';
    return this.corruptKeys.length || (undecodable.test(message) && !isPassing(message)) ? 'storage' : undefined;
  }

  /** It tells of the server or its storage as a whole, such as a timeout or an election, and not of one object. */
  get mayPass(): boolean {
    return isPassing(this.raw.message) || /etcdserver:|context canceled|shutting down/.test(this.raw.message);
  }

  /** The server knows the type and has no such object. Any other 404 says nothing about the object. */
  get notFound(): boolean {
    const { reason, message } = this.raw;
    return this.status === 404 && reason === 'NotFound' && !message.includes('could not find the requested resource');
  }

  /** A 404 can also be about the object's namespace, while the object itself is still there. */
  isMissing(resource: string): boolean {
    return this.status === 404 && (resource === 'namespaces' || this.raw.details?.kind !== 'namespaces');
  }
}

const undecodable =
  /unable to transform|transformer tried|no matching (prefix|key)|no key was (found|provided)|invalid padding|message authentication failed|corrupt object|not decodable|undecodable|unable to decode|json parse error|invalid character '|unexpected end of JSON|illegal base64|couldn't get version\/kind|illegal wireType|proto: |does not appear to be a protobuf|Object 'Kind' is missing/i;

/** A KMS that is only down makes every Secret unreadable for a while. That must never read as corruption. */
const isPassing = (message: string) =>
  /rpc error|deadline exceeded|connection (refused|reset)|timed? ?out|unavailable|\bkms/i.test(
    message.replace(/"[^"]*"/g, ''),
  );

const policyDenial =
  /[Pp]olicy ['"]([^'"]+)['"](?: with binding '([^']+)')? denied request(: failed to configure (?:policy|binding))?/;

/** The messages of deploy/chart/rules/namespaces-policy.yaml. */
const limitDenial = /ValidatingAdmissionPolicy '[^']+' with binding '[^']+' denied request: (unstick is limited to .*)/;

/** A validation error quotes the object's values, so only its field names are kept. */
function summarise(raw: V1Status, message: string): string {
  const fields = raw.details?.causes?.flatMap(({ field }) => (field && field !== '<nil>' ? [field] : []));
  const limit = limitDenial.exec(message)?.[1];
  if (limit) return excerpt(limit);
  if (raw.reason === 'StorageReadError') return excerpt(raw.details?.causes?.[0]?.message ?? message);
  if (raw.reason === 'Invalid' && fields?.length) return excerpt(`invalid: ${unique(fields).join(', ')}`);
  return excerpt(message.replace(/^Internal error occurred: /, ''));
}

function explain(status: number, summary: string): Text {
  if (status === 0) {
    return t`The cluster cannot be reached: ${summary}. Check the kubeconfig's server address and the network, then try again.`;
  }
  if (status === 401) {
    return t`The cluster rejected the credentials: they have expired, were revoked or are unknown to it. Renew them in the kubeconfig, or on EKS give the role an access entry, then try again.`;
  }
  if (status === 403 && deniedByPlatform.test(summary)) {
    return t`The cluster's provider forbids this, and no permission changes that: ${summary}. Leave that object to the provider.`;
  }
  if (isOutsideLimit({ status, summary })) return t`The cluster refuses this: ${summary}. It takes full rights.`;
  if (lacksPermission({ status, summary })) {
    return t`A permission is missing: ${summary}. Grant it (${'unstick init'} prints the RBAC that unstick needs), then try again.`;
  }
  return t`The API server answered ${status}: ${summary}`;
}

/** Turns a failed request into a value, and lets every other error through. */
export function asApiError(error: unknown): ApiError {
  if (error instanceof ApiError) return error;
  throw error;
}

/** For `catch`: these statuses become undefined. */
export const tolerate =
  (...statuses: number[]) =>
  (error: unknown): undefined => {
    if (!statuses.includes(asApiError(error).status)) throw error;
  };

/** GKE Autopilot guards its own namespaces with an authorizer, whose refusal begins like RBAC's. */
const deniedByPlatform = /Warden authz|\[denied by /;

/** The refusal of the policy that `init --namespaces` prints. */
export const isOutsideLimit = ({ status, summary }: Pick<ApiError, 'status' | 'summary'>): boolean =>
  status === 403 && summary.startsWith('unstick is limited to ');

/** That, or RBAC's refusal, as opposed to other admission's or a provider's, which can be a 403 too. */
export function lacksPermission({ status, summary }: Pick<ApiError, 'status' | 'summary'>): boolean {
  if (isOutsideLimit({ status, summary })) return true;
  return status === 403 && / cannot \w+ /.test(summary) && !deniedByPlatform.test(summary);
}
