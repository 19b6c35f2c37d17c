import { z } from 'zod';
import { unique } from '../../collections.ts';
import type { Person } from '../../engine/approval/types.ts';
import { Target } from '../../syntax/target.ts';
import { asRequest, overlap } from '../../syntax/words.ts';
import { authorOf } from '../people.ts';
import type { IssueJson } from '../repository.ts';
import { INCIDENT_LABEL, LABEL_PREFIX } from '../repository.ts';
import { pack, unpack } from '../state.ts';

/**
 * What an incident's unsigned line may say of a target. An object's UID and where it is served only tell a later look
 * whether it has gone. They never enter a ticket, and nothing else that the engine noted is kept.
 */
export function asIncidentTarget(target: Target): Target {
  if (target.kind !== 'object') return asRequest(target) as Target;
  const { kind, type, name, namespace, uid, aggregated } = target;
  return { kind, type, name, namespace, uid, aggregated };
}

/**
 * Hidden in the issue's body. It is not signed, because a scheduled scan has no key and people edit the body. So it
 * is a record and never authority: it holds no sentences, and a plan that it points to is checked where it stands.
 */
export const IncidentState = z.object({
  cluster: z.object({ name: z.string(), uid: z.string() }),
  stage: z.enum(['stuck', 'planned', 'running', 'unfinished', 'cancelled', 'resolved']),
  targets: z.array(Target.transform(asIncidentTarget)),
  /** There are more targets than an issue can hold. */
  partial: z.boolean(),
  /** `stuck`: it held a deletion up, and was not only foreseen in the plan that began one. */
  causes: z.array(z.object({ kind: z.string(), key: z.string(), stuck: z.boolean().optional() })),
  /** Where its plans were posted. */
  threads: z.array(z.int().positive()),
  /** Digests of the entries and checklist items that were written, so that none is written twice. */
  written: z.array(z.string()),
  resolvedAt: z.string().optional(),
});
export type IncidentState = z.infer<typeof IncidentState>;

export interface Incident {
  number: number;
  url: string;
  open: boolean;
  openedAt: string;
  author?: Person;
  body: string;
  state: IncidentState;
}

export const MOST_TARGETS = 200;

export const isAbout = ({ state }: Incident, clusterUid: string, targets: Target[]): boolean =>
  state.cluster.uid === clusterUid && overlap(state.targets, targets);

/** The cause that says that nobody had asked for the deletion. */
export const isLive = ({ kind, key }: { kind: string; key: string }): boolean => kind === 'live' || key === 'helm live';

/** Whether a cause has really held a deletion up. Where that was not noted, it has if unstick did not begin one. */
export const hasStuck = (causes: IncidentState['causes'], key: string): boolean =>
  causes.some((cause) => cause.key === key && (cause.stuck ?? !causes.some(isLive)));

const marker = /<!-- unstick incident v1 ([\w-]+) -->\s*/g;

export const labelsOf = ({ labels = [] }: IssueJson): string[] =>
  labels.map((label) => (typeof label === 'string' ? label : (label.name ?? '')));

/** Anyone can write the marker into an issue of their own, but the label takes triage access. */
export function incidentIn(issue: IssueJson): Incident | undefined {
  if (issue.pull_request || !labelsOf(issue).includes(INCIDENT_LABEL)) return undefined;
  const body = issue.body ?? '';
  const [match] = body.matchAll(marker);
  const state = unpack(match?.[1] ?? '', IncidentState);
  const { number, html_url: url, created_at: openedAt } = issue;
  return state && { number, url, open: issue.state === 'open', openedAt, author: authorOf(issue), body, state };
}

export const withoutState = (body: string): string => body.replace(marker, '');

export const withState = (text: string, state: IncidentState): string =>
  `<!-- unstick incident v1 ${pack(state)} -->\n\n${text}`;

/** Replaces unstick's labels and keeps everybody else's. */
export function labelsFor({ stage, cluster, causes }: IncidentState, present: string[]): string[] {
  const ours = [stage, `cluster/${cluster.name}`, ...causes.map(({ kind }) => `cause/${kind}`)];
  const labels = ours.slice(0, 10).map((name) => `${LABEL_PREFIX}${name}`.slice(0, 50));
  return unique([...present.filter((name) => !name.startsWith(LABEL_PREFIX)), INCIDENT_LABEL, ...labels]);
}
