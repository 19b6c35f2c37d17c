import { z } from 'zod';
import { ClusterJson, fleetOf, heading, IncidentLinkJson, time, UnreadableRecordsJson } from './common.ts';
import { RunJson } from './run.ts';

export const IncidentJson = z.object({
  ...heading('incident'),
  ...IncidentLinkJson.shape,
  open: z.boolean(),
  stage: z.enum(['stuck', 'planned', 'running', 'unfinished', 'cancelled', 'resolved']),
  cluster: z.string().describe("The name in the operator's configuration."),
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
