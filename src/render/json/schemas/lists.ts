import { z } from 'zod';
import { hazardKinds } from '../../../scan/types.ts';
import { kindsInCluster, leftoverKinds } from '../../../syntax/leftovers.ts';
import {
  AdviceJson,
  CauseJson,
  ClusterJson,
  fleetOf,
  heading,
  IncidentLinkJson,
  objects,
  sentences,
  TargetJson,
  time,
  UnreadableRecordsJson,
  UnreadJson,
} from './common.ts';
import { RunJson } from './plan.ts';

export const IncidentJson = z.object({
  ...heading('incident'),
  ...IncidentLinkJson.shape,
  open: z.boolean(),
  stage: z.enum(['stuck', 'planned', 'running', 'unfinished', 'cancelled', 'resolved']),
  cluster: z.string().describe("The name in unstick's configuration."),
  targets: z.array(z.string()).describe('The words of each target.'),
  causes: z.array(z.string()).describe('The key of each cause.'),
  requestedBy: z.array(z.string()),
  approvedBy: z.array(z.string()).describe("Whoever approved a run that has ended, as the issue's text has it."),
  openedAt: time('When the issue was opened.'),
  resolvedAt: time('When its targets were verified gone.').nullable(),
  secondsToResolve: z.int().nullable(),
});

const FleetHistoryJson = fleetOf(
  'fleet-history',
  z.object({ cluster: ClusterJson, runs: z.array(RunJson), unreadable: UnreadableRecordsJson }),
);

export const HistoryJson = z.union([
  z.array(RunJson).describe("One cluster's runs, newest first."),
  z.array(IncidentJson).describe('With --repo: the incidents, newest first.'),
  FleetHistoryJson,
]);

const EntryJson = z.object({
  id: z.string().describe('As --tick takes it.'),
  kind: z.enum(leftoverKinds),
  identifier: z.string().describe("An object's name, a disk's handle, or whatever names a thing at its provider."),
  state: z
    .enum(['unused', 'kept', 'shared', 'unknown', 'outside'])
    .describe(
      'kept: its date has not passed. shared: something may need it. unknown: it could not be read. outside: only a person can check it.',
    ),
  size: z.string().optional().describe('Of a volume or disk, as a Kubernetes quantity.'),
  handle: z.string().optional().describe('What the storage system calls a volume, disk or snapshot.'),
  claim: z.string().optional().describe('Of what is kept: the claim or snapshot that it had, as namespace/name.'),
  keptUntil: time('Of what is kept: when it may be released.').optional(),
  since: time('When it was left behind.'),
  ageSeconds: z.int(),
  run: z.string().describe('The id of the plan whose run left it.'),
  incident: IncidentLinkJson.optional(),
  ...AdviceJson.shape,
  note: z.string().optional().describe("What today's check has to add."),
});

const FoundJson = EntryJson.pick({
  id: true,
  kind: true,
  identifier: true,
  state: true,
  size: true,
  handle: true,
  note: true,
}).extend({
  since: time('When a volume was released, or else when the newest of the objects was created.').optional(),
  ageSeconds: z.int().optional(),
  objects: objects('What is left in the cluster.'),
  evidence: z.string().describe('What shows that a deletion has left it.'),
});

const ClearJson = z.array(z.object({ kind: z.enum(kindsInCluster), count: z.int(), command: z.string() }));

export const LeftoversJson = z
  .object({
    ...heading('leftovers'),
    cluster: ClusterJson,
    at: time("The cluster's time at the check."),
    leftovers: z.array(EntryJson).describe('What runs of unstick have left, oldest first.'),
    unreadable: UnreadableRecordsJson,
    clear: ClearJson.describe(
      'For each kind with unused objects, the command that deletes them all. --since does not narrow it.',
    ),
    found: z.array(FoundJson).describe('What the cluster shows to be left behind, and no run has recorded.'),
    unchecked: z.array(UnreadJson).describe('The types that could not be read, so that more may be left behind.'),
    clearFound: ClearJson.describe('As clear, for the commands that also take what was found.'),
  })
  .meta({ id: 'leftovers' });

export const FleetLeftoversJson = fleetOf('fleet-leftovers', LeftoversJson);

const HazardJson = z.object({
  kind: z.enum(hazardKinds),
  key: z.string().describe('The key of the cause that it would become.'),
  summary: z.string(),
  objects: objects('What is broken, or the live objects that carry the finalizer.'),
  advice: AdviceJson,
});

const IncidentsJson = z.object({
  opened: z.array(z.int()),
  known: z.array(z.int()).describe('Those that were open already.'),
  resolved: z.array(z.int()),
  deferred: z.int().describe('How many more the next scan opens.'),
});

export const ScanJson = z
  .object({
    ...heading('scan'),
    cluster: ClusterJson,
    at: time("The cluster's time at the scan."),
    complete: z.boolean().describe('If false, something may be stuck in a type that could not be read.'),
    findings: z
      .array(z.object({ cause: CauseJson, targets: z.array(TargetJson) }))
      .describe('What is stuck, by root cause.'),
    hazards: z.array(HazardJson).describe('What will make the next deletion hang.'),
    borrowed: sentences('Exemptions and temporary edits that a run which died did not put back.'),
    unread: z.array(UnreadJson),
    notes: z.array(z.string()),
    incidents: IncidentsJson.optional().describe('With --open-issues, as are the next two: the numbers of the issues.'),
    previews: sentences('What was done about the previews of closed pull requests.').optional(),
    finished: sentences('What was approved automatically.').optional(),
  })
  .meta({ id: 'scan' });

export const FleetScanJson = fleetOf('fleet-scan', ScanJson);
