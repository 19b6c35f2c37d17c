import { includesAll, unique } from '../collections.ts';
import type { Catalogue } from '../controllers/catalogue/types.ts';
import type { Controller } from '../controllers/types.ts';
import type { Cause, CauseKind, ObjectName, Plan, TargetStatus } from '../engine/plan/types.ts';
import type { Interceptor, UnavailableApi } from '../engine/snapshot.ts';
import type { Item, Ref } from '../kube/objects.ts';
import { isServedToNobody, type Unreadable } from '../kube/reading.ts';
import type { Advice } from '../syntax/stored-text.ts';
import { targetsIn } from '../syntax/target.ts';
import { targetWords } from '../syntax/words.ts';
import type { Text } from '../text/text.ts';

/** Everything stuck in a cluster, by root cause, and what will make the next deletion hang. */
export interface Scan {
  cluster: Plan['cluster'];
  at: string;
  findings: {
    cause: Omit<Cause, 'targets'>;
    targets: TargetStatus[];
    /** Where the cause is told differently for different targets: how, for each of them in turn. */
    told?: Omit<Cause, 'targets'>[];
  }[];
  hazards: Hazard[];
  /** Exemptions and temporary edits that a run which died did not put back. */
  borrowed: Text[];
  /** The types in which something may be stuck unseen. */
  unread: Pick<Unreadable, 'type' | 'reason'>[];
  notes: Text[];
}

export const hazardKinds = ['apiservice', 'webhook', 'conversion', 'finalizer'] as const satisfies CauseKind[];

/** Something that is broken now, and that a deletion would run into. */
export interface Hazard {
  kind: (typeof hazardKinds)[number];
  /** The key of the cause that it would become, such as `webhook gate.example.com`. Cluster text. */
  key: string;
  summary: Text;
  /** The APIService, the webhook's configuration, the CRD, or the live objects that carry the finalizer. */
  objects: ObjectName[];
  advice: Advice;
}

/** The different deletions that are stuck. One can have several causes. */
export const stuckIn = ({ findings }: Pick<Scan, 'findings'>): string[] =>
  unique(findings.flatMap(targetsIn).map(targetWords));

/** Whether types went unread that no finding or hazard accounts for, so that finding nothing proves nothing. */
export const isPartial = ({ unread }: Scan): boolean => unread.some(({ reason }) => !isServedToNobody(reason));

/** Whether one scan of a cluster found all that another did, and could read all that it could. */
export function coversScan(one: Scan, other: Scan): boolean {
  const foundIn = (scan: Scan) => [...stuckIn(scan), ...scan.hazards.map(({ key }) => key)];
  const unreadIn = ({ unread }: Scan) => unread.map(({ type }) => type);
  return includesAll(foundIn(one), foundIn(other)) && includesAll(unreadIn(other), unreadIn(one));
}

/** Why the API server cannot call a webhook. `failing`: a call was made, and this is its error. */
export type Outage = { kind: 'no service' | 'no pods'; service: Ref } | { kind: 'failing'; message: string };

export interface DeadWebhook {
  webhook: Interceptor;
  outage: Outage;
  /** Its configuration has another webhook that may work. */
  hasLiveSibling: boolean;
}

export interface DeadConversion {
  crd: Item;
  outage: Outage;
}

/** The live objects of one type that carry one third party's finalizer. */
export interface Finalized {
  finalizer: string;
  items: [Item, ...Item[]];
  controller: Controller;
}

/** What a scan reads in order to find hazards. */
export interface Breakage {
  apis: UnavailableApi[];
  webhooks: DeadWebhook[];
  conversions: DeadConversion[];
  finalized: Finalized[];
  catalogue: Catalogue;
  /** The webhooks that a dry run would have tried, had it been permitted. */
  untried: string[];
}

/** One line of `doctor`. */
export interface Check {
  ok: boolean;
  text: Text;
}
